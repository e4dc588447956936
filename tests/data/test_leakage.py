import numpy as np

from tests.data.tables import dataset_of
from upslope import load_dataset
from upslope.data.leakage import find_giveaways
from upslope.data.roles import ColumnRole


def found(columns, *special, **options):
    return {one.feature for one in find_giveaways(dataset_of(columns, *special, repeat=1, **options))}


def test_a_rescaled_target_is_found_and_a_strong_honest_feature_is_not():
    size, noise = np.random.default_rng(0).normal(size=(2, 3000))
    price = np.exp(size + 0.3 * noise)
    assert found({"size": size, "tax": (price * 70).round(), "y": price}) == {"tax"}


def test_a_rare_outcome_is_given_away_by_a_level_an_amount_or_a_gap_but_not_by_an_identifier():
    random = np.random.default_rng(0)
    bad, amount = random.random(20_000) < 0.01, random.random(20_000)
    columns = {
        "status": np.where(bad, "written off", random.choice(["paid", "current"], 20_000)),
        "recovered": bad * amount,
        "closed": np.where(bad, np.nan, amount),
        "who": np.arange(20_000),
        "y": bad,
    }
    categories = ColumnRole("status", "category"), ColumnRole("who", "category")
    assert found(columns, *categories, positive="True") == {"status", "recovered", "closed"}


def test_king_county_has_none():
    assert find_giveaways(load_dataset("king_county")) == []
