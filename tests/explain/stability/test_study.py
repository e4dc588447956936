import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.export.loans import KINDS, pair_of
from upslope.charts.stability import stability_figure
from upslope.data.assigning import with_role
from upslope.data.split import Holdout
from upslope.errors import InputError
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.explain.stability import tables
from upslope.explain.stability.finding import worst_finding
from upslope.explain.stability.groups import group_columns, group_rows
from upslope.explain.stability.study import drift_of, study_by
from upslope.model.codes import Code


@pytest.fixture(scope="module")
def latest_sales():
    experiment, table = open_named("king_county")
    forest = experiment.forest.edit(n_estimators=20)
    return fit_pair(
        experiment.edit(model="forest", forest=forest, holdout=Holdout(by="date", column="date")), table
    )


def fitted(frame, **settings):
    experiment, table = open_file(frame.to_csv(index=False).encode(), "sales.csv")
    boosting = experiment.boosting.edit(n_estimators=100, max_leaf_nodes=4, cross_validate=False)
    return fit_pair(
        experiment.edit(model="boosting", boosting=boosting, signs={"area": 1}, **settings), table
    )


def sales(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": rng.uniform(50, 150, n_rows), "town": rng.choice(list("ABCDE"), n_rows)})
    frame["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1800, size=n_rows), "D")
    return frame.assign(price=frame["area"] * np.exp(rng.normal(7, 0.2, n_rows)))


def test_king_countys_months_are_those_of_pandas(latest_sales):
    pair, study = latest_sales, study_by(latest_sales, "date")
    sold = pair.test.table.frame["date"].take(pair.test.X.index)
    for label, model in pair.models.items():
        rows = pd.DataFrame({"actual": np.exp(pair.test.y), "predicted": np.exp(model.predict(pair.test.X))})
        months = rows.assign(ratio=rows.predicted / rows.actual).groupby(sold.dt.to_period("M"))
        assert study.grouping.names == tuple(month.strftime("%b %Y") for month, _ in months)
        for (_, month), found in zip(months, study.figures[label][1:], strict=True):
            median = month.ratio.median()
            assert found.rows == len(month)
            assert {name: each.value for name, each in found.estimates.items()} == pytest.approx(
                {
                    "gap": np.exp(np.log(month.ratio).mean()) - 1,
                    "error": np.sqrt((np.log(month.ratio) ** 2).mean()),
                    "median": median,
                    "cod": 100 * (month.ratio - median).abs().mean() / median,
                    "prd": month.ratio.mean() / (month.predicted.sum() / month.actual.sum()),
                }
            )


def test_king_countys_latest_sales_run_low_and_drift(latest_sales):
    found = worst_finding(latest_sales)
    overall, first, last = map(float, re.findall(r"([\d.]+)% too low", found.sentence))
    assert 2 < first < overall < last < 10
    assert found.sentence.endswith("in May 2015.")
    assert (found.column, found.measure) == ("date", "gap")


@pytest.mark.parametrize("high_is_good", [True, False])
def test_a_yes_no_targets_groups_are_those_of_pandas(high_is_good):
    pair = pair_of("yes/no boosting")
    decision = pair.experiment.decision.edit(high_is_good=high_is_good, cutoff=0.6)
    pair = fit_pair(pair.experiment.edit(decision=decision), pair.dataset.table)
    study = study_by(pair, "a:b")
    for label, model in pair.models.items():
        rows = pd.DataFrame({"actual": pair.test.y, "chance": model.predict_proba(pair.test.X)[:, 1]})
        groups = map(rows.groupby(pair.test.X["a:b"]).get_group, study.grouping.names)
        for group, found in zip(groups, study.figures[label][1:], strict=True):
            assert found.small
            assert {name: each.value for name, each in found.estimates.items()} == pytest.approx(
                {
                    "gap": group.chance.mean() - group.actual.mean(),
                    "auc": roc_auc_score(group.actual, group.chance),
                    "approval": (group.chance >= 0.6 if high_is_good else group.chance < 0.6).mean(),
                }
            )


@pytest.mark.parametrize("kind", KINDS)
def test_every_column_and_measure_can_be_shown(kind):
    pair = pair_of(kind)
    assert worst_finding(pair).sentence.endswith(".")
    for column in group_columns(pair.test):
        study = study_by(pair, column)
        overall, *groups = study.figures[CONSTRAINED]
        assert sum(each.rows for each in groups) + study.grouping.withheld == overall.rows == len(pair.test)
        cells = [cell for line in tables.groups_table(study, [*study.measures.titles]).lines for cell in line]
        assert not any(re.search("nan|inf", " ".join(cell)) for cell in cells)
    assert all(len(stability_figure(study, measure).data) == 2 for measure in study.measures.titles)
    assert len(tables.drift_table(drift_of(pair, "$x$"), pair.dataset).lines) == 2 + 6


def test_a_bands_name_is_true_of_its_rows():
    test = pair_of("forest").test
    bands = group_rows(test, "=1+1")
    edges = [float(name.split()[0]) for name in bands.names[1:]]
    assert bands.codes.tolist() == np.digitize(test.X["=1+1"], edges).tolist()


def test_an_uploads_groups_of_under_five_rows_are_withheld():
    frame = sales(0, 400).sort_values("sold")
    frame["town"] = ["Large"] * 391 + ["Five"] * 5 + ["Four"] * 4
    study = study_by(fitted(frame, holdout=Holdout(by="date", column="sold")), "town")
    assert tables.group_names(study) in (
        [tables.ALL_ROWS, "Five †", "Large"],
        [tables.ALL_ROWS, "Large", "Five †"],
    )
    assert "withheld (4 rows in all)" in tables.groups_note(study)


def test_a_planted_fault_is_the_finding():
    frame = sales(1)
    frame.loc[(frame["town"] == "C") & (frame["sold"] > "2023-12-01"), "price"] *= 0.8
    found = worst_finding(fitted(frame, holdout=Holdout(by="date", column="sold"), log_target=True))
    size = re.fullmatch(r"Predictions run (\d+)% too high where town is C\.", found.sentence)[1]
    assert int(size) == pytest.approx(25, abs=7)  # Three standard errors.


def test_a_column_that_is_left_out_is_searched_unless_it_gives_the_answer_away():
    frame = sales(1)
    frame.loc[frame["town"] == "B", "price"] *= 1.3
    frame.insert(0, "tax", (frame["price"] / 100).round())
    found = worst_finding(fitted(frame, left_out=["town", "tax"], log_target=True))
    assert found.sentence.endswith("too low where town is B.")
    assert "geometric mean" in found.detail and "average" not in found.detail


@pytest.mark.parametrize("role", ["number", "category", "ignored"])
def test_the_worst_of_many_places_come_first(role):
    frame = sales(5, 14_000)
    frame.insert(0, "zip", 98_000 + np.arange(len(frame)) % 70)
    worst = {98_003, 98_017, 98_031, 98_044, 98_058, 98_069}
    frame.loc[frame["zip"].isin(worst) & (frame["sold"] > "2023-12-01"), "price"] *= 1.4
    pair = fitted(frame, holdout=Holdout(by="date", column="sold"), log_target=True)
    table = pair.dataset.table
    pair = fit_pair(pair.experiment.with_roles(with_role(table, pair.experiment.roles, "zip", role)), table)
    study = study_by(pair, "zip")
    names = study.grouping.names
    assert set(map(int, names[:6])) == worst and names[39:] == ("31 other levels",)
    assert sum(each.rows for each in study.figures[CONSTRAINED][1:]) == len(pair.test)
    assert worst_finding(pair).sentence.endswith(f"too low where zip is {names[0]}.")


@pytest.mark.parametrize("scrambled", [False, True])
def test_a_level_ranks_worse_only_if_its_rows_differ_enough_to_be_ranked(scrambled):
    frame, random = sales(6, 10_000), np.random.default_rng(0)
    area = frame["area"].where(~(scrambled & (frame["town"] == "C")), random.uniform(50, 150, len(frame)))
    odds = (area - 100) / 10 if scrambled else (area - 100) / 60 + np.where(frame["town"] < "C", 2, -2)
    frame["price"] = np.where(random.random(len(frame)) < 1 / (1 + np.exp(-odds)), "yes", "no")
    said = worst_finding(fitted(frame, left_out=["town"] if scrambled else [])).sentence
    assert ("less well where town is C" if scrambled else "No group") in said


@pytest.mark.parametrize("teams", ["AB", "ABC", "ABCDE"])
def test_a_left_out_team_with_more_yeses_is_named(teams):
    frame, random = sales(7, 5000), np.random.default_rng(0)
    frame["town"] = random.choice(list(teams), len(frame))
    yes = random.random(len(frame)) < frame["area"] / 400
    frame["price"] = np.where(yes | ((frame["town"] == "B") & (random.random(len(frame)) < 0.3)), "yes", "no")
    assert "too low where town is B" in worst_finding(fitted(frame, left_out=["town"])).sentence


def test_changed_rows_are_the_finding_where_predictions_hold():
    frame = sales(2)
    frame.loc[frame["sold"] > "2024-01-10", "town"] = "A"
    frame.loc[frame.index[::3], "town"] = "B"
    found = worst_finding(fitted(frame, holdout=Holdout(by="date", column="sold"), log_target=True))
    assert found.sentence.startswith("The rows have changed: town ")


def test_a_period_that_training_has_seen_is_no_change():
    frame = sales(2)
    frame.loc[frame["sold"] < "2021-01-01", "town"] = "A"
    pair = fitted(frame, log_target=True)
    assert drift_of(pair, "sold").features["town"].marked.max() > 0.25
    assert worst_finding(pair).sentence.startswith("No group or period")


def test_special_codes_are_groups_of_their_own():
    frame = sales(0)
    frame.loc[:299, "area"], frame.loc[300:499, "area"] = -9, -7
    pair = fitted(frame)
    roles = pair.experiment.roles
    columns = tuple(
        replace(each, codes=(Code(-9, "no record"), Code(-7))) if each.name == "area" else each
        for each in roles.columns
    )
    test = fit_pair(pair.experiment.with_roles(replace(roles, columns=columns)), pair.dataset.table).test
    groups = group_rows(test, "area")
    assert groups.names[5:] == ("no record (code −9)", "code −7")
    assert ((groups.codes == 5) == (test.X["area"] == -9)).all()
    assert test.X["area"][groups.codes == 0].min() >= 50
    assert group_rows(test.take(np.flatnonzero(groups.codes == 6)), "area").names == ("code −7",)


def test_a_quantile_is_judged_by_the_share_of_outcomes_below_it():
    def ninetieth(frame):
        pair = fitted(frame, holdout=Holdout(by="date", column="sold"))
        boosting = pair.experiment.boosting.edit(loss="quantile", quantile=0.9)
        return fit_pair(pair.experiment.edit(boosting=boosting), pair.dataset.table)

    pair = ninetieth(frame := sales(4))
    assert worst_finding(pair).sentence.startswith("No group or period")
    study, share = study_by(pair, "town"), np.mean(pair.test.y <= pair.constrained.predict(pair.test.X))
    assert study.figures[CONSTRAINED][0].estimates["gap"].value == pytest.approx(share - 0.9)
    assert list(study.measures.titles) == ["gap", "error"]
    assert tables.groups_table(study, ["gap"]).lines[0][2].text.startswith(f"{100 * share:.3g}% (")

    frame.loc[frame["sold"] > "2023-12-01", "price"] *= 1.3
    said = worst_finding(ninetieth(frame)).sentence
    assert re.fullmatch(r"Predictions run too low on new rows: \d\d% of .* and 90% should be\.", said)


def test_chance_alone_is_rarely_a_finding():
    found = [worst_finding(fitted(sales(seed), log_target=True)).sentence for seed in range(10)]
    assert sum(each.startswith("No group or period") for each in found) >= 9


def test_too_many_periods_are_refused(latest_sales):
    with pytest.raises(InputError, match="Choose a longer period"):
        study_by(latest_sales, "date", "day")


def test_many_years_are_banded():
    frame = sales(3, 1000).assign(sold=pd.date_range("1900-01-01", "1999-12-31", 1000).floor("D"))
    test = fitted(frame).test
    bands = group_rows(test, "sold")
    edges = [int(name.split()[0]) for name in bands.names[1:]]
    assert bands.codes.tolist() == np.digitize(test.X["sold"].dt.year, edges).tolist()
