import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import upslope
from tests.export.loans import KINDS, loans, pair_of
from tests.export.portable.engines import run_onnx
from tests.export.portable.models import assert_equal
from upslope import InputError, contributions, ice, load_model, read_table, save_model, verify
from upslope.explain.reasons import reason_codes
from upslope.export.portable.exporting import exported
from upslope.export.table_model import table_model
from upslope.svm.pipeline import StandardisedSVC
from upslope.trees.format import SPLIT, STEP

SAMPLES = Path(__file__).parent / "samples"
ESTIMATORS = {
    "forest": upslope.ForestRegressor(5, monotonic_cst={"=1+1": 1, "rate, %": 1}, random_state=0),
    "bounded forest": upslope.ForestRegressor(
        3, monotonic_cst={0: 1}, monotone_rule="bounds", random_state=0
    ),
    "yes/no forest": upslope.ForestClassifier(5, monotonic_cst={"=1+1": 1}, random_state=0),
    "gamma": upslope.BoostedRegressor(30, loss="gamma", early_stopping="cv", monotonic_cst={"=1+1": 1}),
    "yes/no boosting": upslope.BoostedClassifier(20, monotonic_cst=np.array([1, 0, 0, 0, 0, 0, 0])),
    "smooth": upslope.SmoothClassifier(
        monotonic_cst={0: {"sign": 1, "shape": "concave"}}, trees=False, trend=[3]
    ),
    "smooth with trees": upslope.SmoothClassifier(monotonic_cst={0: 1, 4: "peak"}, trees=True),
    "svm": upslope.MonotoneSVC(0.1, monotonic_cst=[1, 0], order=["<b>", "=1+1"]),
    "standardised svm": StandardisedSVC(monotonic_cst={"=1+1": 1}, order="decreasing"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def fitted(name):
    model, train = clone(ESTIMATORS[name]), pair_of("forest").train
    X = train.X[["=1+1", "<b>"]].fillna(0) if name == "svm" else train.X
    y = train.y if name in ("forest", "bounded forest", "gamma") else np.where(train.y > 4, "yes", "no")
    return model.fit(X, y), X


def reloaded(model, path, **options):
    save_model(model, path, **options)
    return load_model(path)


def rewrite(path, name, change):
    """Change one member, and keep the checksums right."""
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_predicts_and_explains_identically(name, path):
    model, X = fitted(name)
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X), strict=True)
    np.testing.assert_array_equal(ice(loaded, X, "=1+1").individual, ice(model, X, "=1+1").individual)
    np.testing.assert_array_equal(contributions(loaded, X[:9]).values, contributions(model, X[:9]).values)
    assert verify(loaded, "=1+1", 1).status == "proved"
    np.testing.assert_equal(clone(loaded).get_params(), model.get_params())
    first = path.read_bytes()
    save_model(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "labels", [[False, True], np.int8([-1, 1]), [2.0, 7.0], np.array(["b", "é"], object)]
)
def test_labels_and_levels_keep_their_types(labels, path):
    levels = {"whole": [1, 2, 3], "flag": [False, True], "real": [0.5, np.inf], "mixed": ["1", 1, "a", "A"]}
    X = pd.DataFrame({name: pd.Categorical(values * (120 // len(values))) for name, values in levels.items()})
    y = np.array(labels)[np.arange(120) % 2]
    model = upslope.BoostedClassifier(5, random_state=np.random.RandomState(0)).fit(X, y)
    loaded = reloaded(model, path)
    assert repr(loaded.schema_) == repr(model.schema_)
    np.testing.assert_array_equal(loaded.predict(X), y, strict=True)


@pytest.mark.parametrize("scale", [0, 1e-300, 1e-9, 1e9, 1e100])
@pytest.mark.parametrize("estimator", [upslope.ForestRegressor, upslope.BoostedRegressor])
def test_whatever_training_makes_of_odd_data_loads(estimator, scale, path):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"many": rng.normal(size=3000), "levels": pd.Categorical(rng.integers(300, size=3000))})
    X = X.assign(flag=np.where(X["many"] > 1, 1, np.nan), same=1.0, empty=np.nan, huge=X["many"] * 1e300)
    X = X.assign(no_levels=pd.Categorical([None] * 3000), gaps=X["many"].mask(X["many"].abs() > 1.5))
    y = scale * (X["many"] ** 2 + X["levels"].cat.codes % 2)
    model = estimator(4, monotonic_cst={"gaps": 1, "flag": -1}, random_state=0).fit(X, y)
    np.testing.assert_array_equal(reloaded(model, path).predict(X), model.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_the_dashboards_model_scores_a_raw_table_in_real_units(kind, path):
    pair = pair_of(kind)
    loaded = reloaded(table_model(pair), path)
    raw = loans().iloc[:, ::-1].drop(columns=["amount", "paid"])
    raw["rate, %"] = raw["rate, %"].str.upper()
    expected = pair.constrained.predict(pair.dataset.X)
    classes = pair.dataset.classes
    expected = np.array(classes)[expected.astype(int)] if classes else pair.real(expected)
    np.testing.assert_array_equal(loaded.predict(raw), expected)
    assert hasattr(loaded, "predict_proba") == kind.startswith("yes/no")

    curves = ice(loaded, raw[:5], "rate, %")
    assert list(curves.grid) == ["low", "medium", "high"]
    response = pair.constrained.response(loaded.encode(raw[:5].assign(**{"rate, %": "high"})))
    np.testing.assert_allclose(curves.individual[:, -1], pair.real(response))
    assert all(verify(loaded, name, sign).status == "proved" for name, sign in pair.signs.items())
    expected = contributions(pair.constrained, pair.dataset.X[:5]).values
    np.testing.assert_array_equal(contributions(loaded, raw[:5]).values, expected)


def test_a_loaded_models_counterexample_is_real(path):
    loaded = reloaded(table_model(pair_of("logged"), constrained=False), path)
    lower, higher = loaded.predict(verify(loaded, "âge", 1, loans()).example)
    assert higher < lower


@pytest.mark.parametrize("name", ["forest", "svm"])
def test_version_1_still_opens(name):
    model, table = (
        load_model(SAMPLES / f"version-1-{name}.upslope-model"),
        read_table(SAMPLES / "version-1.csv"),
    )
    predicted = model.decision_function(table) if name == "svm" else model.predict(table)
    np.testing.assert_allclose(predicted, table[name], rtol=1e-12)
    assert verify(model, "rate, %", 1).status == "proved"


@pytest.mark.parametrize("name", ["forest", "yes-no-forest", "tweedie", "floored", "svm", "imported"])
def test_version_2_still_opens(name):
    model = load_model(SAMPLES / f"version-2-{name}.upslope-model")
    table = read_table(SAMPLES / "version-2.csv")
    np.testing.assert_allclose(model.response(model.encode(table)), table[name], rtol=1e-12)
    assert all(verify(model, *rule).status == "proved" for rule in model.signs_.items())


def test_version_2_keeps_codes_turns_and_the_wording_of_reasons():
    model = load_model(SAMPLES / "version-2-tweedie.upslope-model")
    table = read_table(SAMPLES / "version-2.csv")
    assert model.signs_["<b>"].highest == (-9,)
    assert model.signs_["âge"].turn is not None
    assert model.form.inputs.table.roles["<b>"].codes[0].label == "Never borrowed"
    assert list(reason_codes(model, table)["reason_1"]) == list(table["reason"].fillna(""))
    assert table["reason"].str.fullmatch("Only .* saved").any()


@pytest.mark.parametrize("name", ["smooth", "ordered", "pipeline"])
def test_version_3_still_opens(name):
    model = load_model(SAMPLES / f"version-3-{name}.upslope-model")
    table = read_table(SAMPLES / "version-3.csv")
    np.testing.assert_allclose(model.response(model.encode(table)), table[name], rtol=1e-12)
    assert verify(model, "=1+1", 1).status == "proved"


# The pipeline is a linear model with folds, which `export_model` refuses.
EXPORTABLE = sorted(path for path in SAMPLES.glob("*.upslope-model") if "pipeline" not in path.name)


@pytest.mark.parametrize("sample", EXPORTABLE, ids=lambda path: path.stem)
def test_a_model_of_any_version_can_be_exported(sample):
    model, table = load_model(sample), read_table(SAMPLES / "version-2.csv")
    assert_equal(run_onnx(exported(model, ".onnx").content, table), model.response(model.encode(table)))


def test_a_cut_or_flipped_file_is_refused_or_unchanged(path):
    content = (SAMPLES / "version-1-forest.upslope-model").read_bytes()
    path.write_bytes(content)
    table = loans(20)
    expected = load_model(path).predict(table)
    for place in [*range(0, len(content), 197), *range(len(content) - 700, len(content), 3)]:
        path.write_bytes(content[:place])
        with pytest.raises(InputError):
            load_model(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        try:
            loaded = load_model(path)
        except InputError:
            continue
        np.testing.assert_array_equal(loaded.predict(table), expected)


@pytest.mark.parametrize(
    ("member", "dtype", "field", "place", "value"),
    [
        ("splits", SPLIT, "feature", 0, 7),
        ("splits", SPLIT, "kind", 0, 3),
        ("splits", SPLIT, "left", 0, 0),
        ("splits", SPLIT, "right", 0, 1),
        ("splits", SPLIT, "right", -1, 10**9),
        ("splits", SPLIT, "left", -1, -(10**9)),
        ("splits", SPLIT, "level_set", slice(None), -1),
        ("splits", SPLIT, "level_set", slice(None), 10**6),
        ("splits", SPLIT, "steps_end", 0, -1),
        ("splits", SPLIT, "steps_end", -1, 10**6),
        ("steps", STEP, "feature", 0, 65535),
        ("steps", STEP, "feature", 0, 5),
        ("steps", STEP, "feature", slice(1, None, 2), 1),
        ("steps", STEP, "kind", 0, 2),
        ("leaves", "<f8", ..., 0, np.nan),
        ("leaves", "<f8", ..., slice(None), 1e308),
        ("step_values", "<f8", ..., 0, 1e-30),
        ("base", "<f8", ..., 0, np.inf),
        ("starts", "<i8", ..., 0, 1),
        ("starts", "<i8", ..., 3, 0),
        ("starts", "<i8", ..., -3, 2**62),
        ("edges", "<f8", ..., 0, 1e9),
        ("edges", "<f8", ..., -1, 99),
        ("edge_counts", "<i8", ..., 0, 256),
        ("background", "<f8", ..., 5, 4),
        ("probability_range", "<f8", ..., 1, 2),
        ("weights", "<f8", ..., 0, np.nan),
        ("features", "<i8", ..., -1, 7),
        ("level_columns", "<i8", ..., 0, 99),
        ("factors", "<f8", ..., 0, -1),
    ],
)
def test_a_broken_invariant_is_refused_even_with_right_checksums(member, dtype, field, place, value, path):
    def change(content):
        array = np.frombuffer(bytearray(content), dtype)
        array[field][place] = value
        return array.tobytes()

    is_svm = member in ("weights", "features", "level_columns", "factors")
    name = "standardised svm" if is_svm else "yes/no forest" if member == "probability_range" else "forest"
    save_model(fitted(name)[0], path)
    rewrite(path, member, change)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize("name", ["forest", "svm"])
def test_any_wrong_value_in_the_header_is_refused_or_harmless(name, path):
    content, table = (SAMPLES / f"version-1-{name}.upslope-model").read_bytes(), loans(5)
    with zipfile.ZipFile(SAMPLES / f"version-1-{name}.upslope-model") as archive:
        text = archive.read("model.json")
    rng, refused = np.random.default_rng(0), 0
    for _ in range(250):
        header = parent = json.loads(text)
        while True:
            key = rng.choice(list(parent)) if isinstance(parent, dict) else rng.integers(len(parent))
            if not (parent[key] and isinstance(parent[key], dict | list)) or rng.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = [None, -1, 10**30, "x", [], {}, [[]], True, float("nan")][rng.integers(9)]
        path.write_bytes(content)
        rewrite(path, "model.json", lambda _, header=header: json.dumps(header))
        try:
            assert len(load_model(path).predict(table)) == 5
        except InputError:
            refused += 1
    assert refused > 150


def test_other_files_get_a_message_that_names_the_cause(path):
    save_model(fitted("svm")[0], path)
    rewrite(path, "model.json", lambda text: text.replace(b'"version": 3', b'"version": 4'))
    with pytest.raises(InputError, match="newer Upslope"):
        load_model(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", " " * 10**7)
    with pytest.raises(InputError, match="packed again"):
        load_model(path)
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(fitted("svm")[0])):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not an Upslope model"):
            load_model(path)
    with pytest.raises(InputError, match="No such file"):
        load_model(path.with_name("absent"))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="not fitted"):
        save_model(upslope.MonotoneSVC(), path)
    with pytest.raises(InputError, match="Pipeline cannot be saved"):
        save_model(make_pipeline(fitted("svm")[0]), path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save_model(fitted("svm")[0], path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]
