"""MonotoneSVC and StandardisedSVC as their users meet them."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from upslope import InputError, MonotoneSVC
from upslope.svm.pipeline import MOST_PER_CATEGORY, StandardisedSVC

both = pytest.mark.parametrize("SVC", [MonotoneSVC, StandardisedSVC])


@parametrize_with_checks([MonotoneSVC(), StandardisedSVC()])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.fixture
def numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
    return X, 2 * X.a - X.b + 0.3 * X.c + rng.normal(size=600) > 0


@pytest.fixture
def mixed():
    rng = np.random.default_rng(1)
    grade, city = rng.integers(0, 3, 900), rng.choice(["Oslo", "Pisa", "Riga"], 900)
    income, days = rng.lognormal(10, 0.5, 900), rng.integers(0, 700, 900)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(900) < 0.1, np.nan, income),
            "city": np.where(rng.random(900) < 0.1, None, city),
            "grade": pd.Categorical.from_codes(grade, ["low", "medium", "high"], ordered=True),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "constant": 0.1,
            "empty": np.nan,
        }
    )
    return X, scale(income) + grade + 2 * (city == "Pisa") + rng.normal(size=900) > 1.7


@both
@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (-1.0, 1.0), (False, True)])
def test_any_two_labels_give_the_same_model(SVC, numbers, labels):
    X, y = numbers
    model = SVC().fit(X, np.where(y, labels[1], labels[0]))
    assert np.array_equal(model.coef_, SVC().fit(X, y).coef_)
    assert np.array_equal(model.predict(X), np.where(model.decision_function(X) > 0, labels[1], labels[0]))


@both
def test_signs_of_zero_change_nothing(SVC, numbers):
    assert np.array_equal(SVC(monotonic_cst=[0, 0, 0]).fit(*numbers).coef_, SVC().fit(*numbers).coef_)


@both
def test_a_listed_order_ranks_only_its_features(SVC, numbers):
    a, b, c = SVC(order=["c", "b"]).fit(*numbers).coef_[0]
    assert a > b == c
    assert np.array_equal(SVC(order=np.array([2, 1])).fit(*numbers).coef_[0], [a, b, c])


@both
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": [1, np.nan, 0]}, "'b' is nan"),
        ({"monotonic_cst": [2, 0, 0]}, "'a' is 2"),
        ({"monotonic_cst": [1]}, "1 sign.* for 3 columns"),
        ({"monotonic_cst": {"typo": 1}}, "'typo'"),
        ({"order": ["a", "typo"]}, "'typo'"),
        ({"order": ["a", "b", "a"]}, "'a' is in the order twice"),
        ({"order": "ascending"}, "'ascending'. Use 'increasing'"),
        ({"order": {"a", "b"}}, "a list of features"),
        ({"C": 0}, "C is 0"),
        ({"C": np.nan}, "C is nan"),
        ({"C": "1"}, "C is '1'"),
    ],
)
def test_a_bad_parameter_is_named(SVC, numbers, parameters, message):
    with pytest.raises(InputError, match=message):
        SVC(**parameters).fit(*numbers)


@both
def test_three_classes_get_an_offer_of_one_against_the_rest(SVC, numbers):
    with pytest.raises(InputError, match="one class against the rest"):
        SVC(monotonic_cst={"a": 1}).fit(numbers[0], np.arange(600) % 3)


@both
def test_a_class_with_no_weight_is_refused(SVC, numbers):
    with pytest.raises(InputError, match="Only one class has any weight"):
        SVC().fit(*numbers, sample_weight=numbers[1])


@both
def test_infinity_is_refused_by_name(SVC, numbers):
    X, y = numbers
    with pytest.raises(InputError, match="'b'"):
        SVC().fit(X.assign(b=np.inf), y)
    with pytest.raises(InputError, match="'b'"):
        SVC().fit(X, y).predict(X.assign(b=np.inf))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("shape", [(9, 3), (20_000, 9), (4, 700)])
def test_one_bad_cell_is_found_wherever_it_is(shape, bad):
    rng = np.random.default_rng(0)
    clean, weights = rng.normal(size=shape), np.ones(shape[0])
    y, weights[-1] = np.arange(shape[0]) % 2, 0
    for row in (0, 1, 2, -1):
        for order in (None, [0, 1, 2]):  # This order pins the column at zero.
            X = clean.copy()
            X[row, 1] = bad
            with pytest.raises(InputError, match="NaN, infinity or an unknown level in 'x1'"):
                MonotoneSVC(monotonic_cst={0: 1, 2: -1}, order=order).fit(X, y, weights)


@both
def test_the_structure_follows_edited_coefficients(SVC, numbers):
    model = SVC(monotonic_cst={"a": 1}).fit(*numbers)
    model.coef_[0, 0] = -1
    assert model.structure().slopes[0] < 0


@both
def test_scores_are_monotone_in_the_last_bit_wherever_a_row_stands(SVC, numbers):
    X, y = numbers
    model = SVC(monotonic_cst={"a": 1, "b": -1, "c": 1}).fit(X, y)
    for name, sign in model.monotonic_cst.items():
        nudged = X.assign(**{name: np.nextafter(X[name], sign * np.inf)})
        assert (model.decision_function(nudged[::-1][1:])[::-1] >= model.decision_function(X)[:-1]).all()


def test_the_plain_svm_sends_gaps_and_categories_to_the_pipeline(mixed):
    X, y = mixed
    for name in ("income", "city"):
        with pytest.raises(InputError, match=f"'{name}'.*StandardisedSVC"):
            MonotoneSVC().fit(X[[name]], y)


@pytest.mark.parametrize("names", list(permutations(["up", "city", "down"])))
def test_each_sign_stays_on_its_own_column(mixed, numbers, names):
    X = pd.DataFrame({"up": numbers[0].a, "city": mixed[0].city[:600], "down": numbers[0].c})[list(names)]
    model = StandardisedSVC(monotonic_cst={"up": 1, "down": -1}).fit(X, X.up + X.down > 0)
    slopes = dict(zip(names, model.structure().slopes, strict=True))
    assert slopes["up"] > 0 and slopes["down"] == 0


def test_an_unordered_category_takes_neither_sign_nor_rank(mixed):
    with pytest.raises(InputError, match="Order its levels"):
        StandardisedSVC(monotonic_cst={"city": 1}).fit(*mixed)
    with pytest.raises(InputError, match="'city' is an unordered category"):
        StandardisedSVC(order=["city", "income"]).fit(*mixed)
    model = StandardisedSVC(order="increasing").fit(*mixed)
    assert (np.diff(model.coef_[0, model.design_.features != 1]) >= 0).all()


def test_an_ordered_category_takes_a_sign_in_its_declared_order(mixed):
    X, y = mixed
    rows = X.iloc[[0, 0, 0]].assign(grade=["low", "medium", "high"])
    assert (np.diff(StandardisedSVC(monotonic_cst={"grade": 1}).fit(X, y).decision_function(rows)) > 0).all()
    assert not np.diff(StandardisedSVC(monotonic_cst={"grade": -1}).fit(X, y).decision_function(rows)).any()


def test_the_pipeline_equals_the_plain_svm_on_a_table_prepared_with_pandas(mixed):
    X, y = mixed
    numeric = pd.DataFrame({"income": X.income, "grade": X.grade.cat.codes, "date": X.date.astype("int64")})
    hot = pd.get_dummies(X.city, dtype=float).mask(X.city.isna(), axis=0)
    prepared = pd.concat([(numeric - numeric.mean()) / numeric.std(ddof=0), hot - hot.mean()], axis=1).fillna(
        0
    )
    parameters = {"monotonic_cst": {"date": 1}, "order": ["grade", "income"]}
    expected = MonotoneSVC(**parameters).fit(prepared, y).decision_function(prepared)
    assert StandardisedSVC(**parameters).fit(X, y).decision_function(X) == pytest.approx(expected, abs=1e-6)


def test_an_unseen_level_counts_as_missing_and_constants_count_for_nothing(mixed):
    X, y = mixed
    model = StandardisedSVC(order="decreasing").fit(
        X.astype({"city": "category"})[X.city != "Riga"], y[X.city != "Riga"]
    )
    rows = X.iloc[[0, 0, 0]].assign(city=[None, "Riga", "Turku"], constant=[0, 1, 2], empty=[0, 1, 2])
    assert np.ptp(model.decision_function(rows)) == 0


def test_weights_count_as_repeated_rows(mixed):
    X, y = mixed
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = StandardisedSVC().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    weighted = StandardisedSVC().fit(X, y, counts)
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-6)


@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter_to_the_pipeline(numbers, factor, offset):
    X, y = numbers
    moved = X * factor + offset
    expected = StandardisedSVC().fit(X, y).decision_function(X)
    assert StandardisedSVC().fit(moved, y).decision_function(moved) == pytest.approx(expected, abs=1e-4)


def test_rare_levels_share_a_column_and_common_ones_keep_their_own():
    rng = np.random.default_rng(0)
    shop = np.where(rng.random(6000) < 0.2, "zenith", rng.integers(0, 2000, 6000).astype(str))
    model = StandardisedSVC().fit(pd.DataFrame({"shop": shop}), shop == "zenith")
    assert model.coef_.shape == (1, MOST_PER_CATEGORY)
    assert model.score(pd.DataFrame({"shop": shop}), shop == "zenith") == 1
    many = pd.DataFrame(rng.integers(0, 200, (600, 40)).astype(str))
    assert StandardisedSVC().fit(many, np.arange(600) % 2).coef_.size <= 500


def test_a_table_with_nothing_in_it_predicts_the_majority():
    X = pd.DataFrame({"city": pd.Categorical([None] * 9, ["Oslo"])})
    assert StandardisedSVC().fit(X, np.arange(9) > 2).predict(X.assign(city="Oslo")).all()


def test_the_path_equals_one_fit_for_each_c(mixed):
    model, Cs = StandardisedSVC(monotonic_cst={"grade": -1}), [1e-3, 1.0, 1e3]
    path = model.path(*mixed, Cs)
    assert not hasattr(model, "schema_")
    assert np.array_equal(path, [model.set_params(C=C).fit(*mixed).coef_[0] for C in Cs])
