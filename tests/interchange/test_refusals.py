import json
import pickle
import re
import tracemalloc
from contextlib import suppress

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from tests.interchange.sources import as_codes, table
from upslope import InputError, import_model
from upslope.explain.curves import trace
from upslope.explain.proof import verify
from upslope.explain.shapley import explain_rows
from upslope.export.container import pack, unpack
from upslope.export.model_file import model_bytes, open_model
from upslope.interchange import limits
from upslope.interchange.importing import read_model

X, y = table(n=200, gaps=0)
CODES, THREE = as_codes(X), np.arange(200) % 3
QUIET = {"n_estimators": 2, "verbose": -1}


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        (xgboost.XGBClassifier(n_estimators=2), THREE, "3 classes"),
        (xgboost.XGBRegressor(n_estimators=2), np.c_[y, y], "2 classes or outputs"),
        (xgboost.XGBRegressor(n_estimators=2, booster="gblinear"), y, "gblinear"),
        (xgboost.XGBClassifier(n_estimators=2, objective="binary:hinge"), y > 1, "binary:hinge"),
        (lightgbm.LGBMClassifier(**QUIET), THREE, "3 classes"),
        (lightgbm.LGBMRegressor(linear_tree=True, **QUIET), y, "leaves are linear"),
        (lightgbm.LGBMRegressor(reg_sqrt=True, **QUIET), y, "regression sqrt"),
        (RandomForestClassifier(2), THREE, "3 class"),
        (RandomForestRegressor(2), np.c_[y, y], "2 outputs"),
        (GradientBoostingRegressor(n_estimators=2, init=Ridge()), y, "starts from a Ridge"),
        (KNeighborsRegressor(), y, "KNeighborsRegressor is not a tree"),
    ],
)
def test_what_no_sum_of_trees_equals_is_refused_with_its_cause(source, target, cause):
    with pytest.raises(InputError, match=cause):
        import_model(source.fit(CODES, target))


@pytest.fixture(scope="module")
def files():
    booster = (
        xgboost.XGBRegressor(n_estimators=2, max_depth=3, enable_categorical=True).fit(X, y).get_booster()
    )
    light = lightgbm.LGBMRegressor(num_leaves=6, min_data_per_group=1, zero_as_missing=True, **QUIET).fit(
        X, y
    )
    text = light.booster_.model_to_string()
    return {
        "json": bytes(booster.save_raw("json")),
        "ubj": bytes(booster.save_raw("ubj")),
        "txt": re.sub(r"\[\w+: .*\]\n", "", text).encode(),
        "saved": model_bytes(import_model(light)),
    }


ODD = [b"-1", b"0", b"1", b"2", b"7", b"300", b"-9", b"2147483647", b"99999999999999999999", b"1e400", b"NaN"]
ODD += [b"nan", b"-inf", b"1e38", b"0.5", b"", b"[]", b"{}", b"null", b'"x"', b"[[1]]", b"true"]


def mutated(content, random):
    kind, place = random.integers(6), random.integers(len(content))
    if kind == 0:
        return content[:place] + content[place + random.choice([1, 9, 200, 10**6]) :]
    if kind == 1 or content.startswith(b"{L") or not content.isascii():
        return (
            content[:place]
            + bytes([random.choice([0, 1, 2, 127, 255, random.integers(256)])])
            + content[place + 1 :]
        )
    spans = [
        found.span()
        for found in re.finditer(rb"\[[^\[\]]*\]" if kind == 2 else rb"-?[\d.]+(E-?\d+)?", content)
    ]
    start, end = spans[random.integers(len(spans))] if spans else (0, 0)
    return content[:start] + ODD[random.integers(len(ODD))] + content[end:]


def repacked(content, random):
    """Damage behind the checksums."""
    contents = unpack(content)
    members = {name: contents._archive.read(name) for name in contents._archive.namelist()[1:]}
    name = random.choice([name for name in members if members[name]])
    members[name] = mutated(members[name] + b"\xff", random)[:-1]
    header = contents.header
    if random.random() < 0.3:
        with suppress(ValueError):
            header = dict(json.loads(mutated(json.dumps(header).encode(), random)))
    return pack(header, {name: np.frombuffer(data, np.uint8) for name, data in members.items()})


def use(model):
    rows = np.where(np.eye(3, len(model.schema_.columns)), np.nan, 0)
    with np.errstate(all="ignore"):
        raw = model.structure().raw(rows)
        found = explain_rows(model, rows, rows[:1])
        size = np.abs(model.structure().trees.joined.leaves).max() + abs(model.form.source.nodes.base)
        np.testing.assert_allclose(found.base + found.values.sum(axis=1), raw, atol=1e-9 * size)
        trace(model, rows, min(1, rows.shape[1] - 1))
        verify(model, 0, 1, budget=10_000)


@pytest.mark.parametrize("kind", ["json", "ubj", "txt", "saved"])
def test_a_damaged_file_is_refused_or_is_a_sound_model(files, kind, rounds=300):
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(rounds):
        try:
            use(open_model((repacked if kind == "saved" else mutated)(files[kind], random), "model"))
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def key(text):
    return b"L" + len(text).to_bytes(8) + text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "not a model file"),
        (lambda: pickle.dumps(Ridge()), "pickle"),
        (lambda: b'{"a": 1}', "not an XGBoost model"),
        (lambda: b'{"a":' * 200_000, "nested too deeply"),
        (lambda: b'{"a":' + b"[" * 5_000_000, "names and settings"),
        (lambda: b'{"a":[' + b"{}," * 7_000_000 + b"1]}", "names and settings"),
        (lambda: b'{"' + b'\\"' * 2_000_000, "cut short"),
        (lambda: b'{"a":[' + b"1.5," * 5_000_000 + b"1]}", "not an XGBoost model"),
        (lambda: b"{" + key(b"a") + b"[" * 100_000, "levels of nesting"),
        (lambda: b"{" + key(b"a") + b"[$d#L" + (2**60).to_bytes(8), "cut short"),
        (lambda: b"{" + key(b"a") + b"[$Z#L" + (2**60).to_bytes(8), "unknown type"),
        (lambda: b"tree\n" + b"a=1\n" * 1_000_000 + b"end of trees", "too many lines"),
        (
            lambda: b"tree\nnum_class=1\nTree=0\nleaf_value=" + b"1 " * 9_000_000 + b"\nend of trees",
            "the limit",
        ),
    ],
)
def test_huge_and_nested_files_are_refused_in_little_memory(content, cause):
    content = content()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read_model(content, "model")
        assert tracemalloc.get_traced_memory()[1] < 4 * len(content) + 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["json", "ubj", "txt", "saved"])
@pytest.mark.parametrize("what", ["trees", "nodes", "splits on one path", "columns", "category levels"])
def test_each_limit_is_stated(files, kind, what, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, what, 1)
    with pytest.raises(InputError, match=f"more than 1 {what}, which is the limit"):
        open_model(files[kind], "model")


def test_branches_that_loop_are_refused(files):
    with pytest.raises(InputError, match="do not join up"):
        read_model(files["json"].replace(b'"left_children":[1,', b'"left_children":[0,'), "model")
