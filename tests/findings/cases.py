"""Awkward experiments, and what every surface must say of each. To cover a new premise, add a line."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tests.experiment.own_models import FEATURES, homes, lightgbm_of, xgboost_of

HOMES = homes()
_RANDOM = np.random.default_rng(0)
_BASEMENT = _RANDOM.integers(0, 40, len(HOMES))
_TAXED = HOMES.assign(tax=(HOMES.price / 100 * _RANDOM.normal(1, 0.005, len(HOMES))).round())
_LOT = np.random.default_rng(1).integers(200, 900, len(HOMES))
_TEAM = np.resize(["A", "B", "C"], len(HOMES))


class Case(NamedTuple):
    table: pd.DataFrame  # Its target is `price`.
    # Every caution that is due: its kind, its columns, and some of its words.
    cautions: list[tuple[str, tuple[str, ...], str]]
    signs: dict[str, int] = {"floor area": 1, "age": -1}  # noqa: RUF012
    model: Callable[[], Any] | None = None  # makes a booster of XGBoost or LightGBM, to review
    policy: str = ""  # as the text of a CSV file
    test: pd.DataFrame | None = None
    answers: dict[str, Any] = {}  # noqa: RUF012 (options that answer a question, which is due without them)
    pinned: dict[str, Any] | None = None  # what `review` is given for the experiment to pin


CASES = {
    "a clean table": Case(HOMES, []),
    "a clean table with test rows": Case(HOMES, [], test=homes(100, seed=1)),
    "a leak": Case(_TAXED, [("leak", ("tax",), "gives the answer away")]),
    "a change from a pinned forest that had a leak": Case(
        _TAXED,
        [("leak", ("tax",), "Only the pinned model uses 'tax'")],
        policy="column,rule\ntax,leave out\n",
        pinned={"signs": {"tax": 1}, "kind": "forest"},
    ),
    "a sum with a part that has no sign": Case(
        HOMES.assign(basement=_BASEMENT, upstairs=HOMES["floor area"] - _BASEMENT),
        [("linked", ("floor area", "upstairs", "basement"), "floor area = upstairs + basement")],
    ),
    "a ratio that has no sign": Case(
        HOMES.assign(lot=_LOT, cover=(HOMES["floor area"] / _LOT).round(3)),
        [("linked", ("floor area", "lot", "cover"), "cover = floor area ÷ lot")],
    ),
    "each row five times": Case(
        pd.concat([homes(300)] * 5), [("duplicates", (), "No copy of a training row is held out")]
    ),
    "test rows that are mostly training rows": Case(
        HOMES,
        [("duplicates", (), "make up 99 of the 100 held-out rows")],
        test=pd.concat([HOMES.head(99), homes(1, seed=1)]),
    ),
    "a group that only an unused column shows": Case(
        HOMES.assign(team=_TEAM, price=HOMES.price * np.where(_TEAM == "B", 1.5, 1)),
        [("group", ("team",), "too low where team is B")],
        policy="column,rule\nteam,leave out\n",
    ),
    "rows without a target": Case(
        HOMES.assign(price=HOMES.price.mask(HOMES.index < 9)), [("dropped", ("price",), "have no 'price'")]
    ),
    "a misspelt rule": Case(
        HOMES,
        [("unchecked", ("age",), "no column 'aeg'")],
        {},
        policy="column,rule\nfloor area,up\naeg,down\n",
    ),
    "a rule below an empty row, for a column with no order": Case(
        HOMES,
        [("unchecked", ("town",), "have no order")],
        {},
        policy="column,rule,turn,reason,codes,order,label,unit\nfloor area,up\n\ntown,down\n",
    ),
    "a model that takes a column that the policy leaves out": Case(
        HOMES,
        [("unchecked", ("town",), "your model takes that column")],
        model=lambda: xgboost_of(HOMES),
        policy="column,rule\ntown,leave out\n",
        test=homes(100, seed=1),
    ),
    "a model that uses a protected column": Case(
        HOMES,
        [("protected", ("town",), "uses the protected column 'town' directly")],
        model=lambda: xgboost_of(HOMES),
        policy="column,rule\ntown,protected\n",
        test=homes(100, seed=1),
    ),
    "a model of the logarithm": Case(
        HOMES,
        [],
        model=lambda: xgboost_of(HOMES, logged=True),
        test=homes(100, seed=1),
        answers={"logged": True},
    ),
    "a model of an array, with its own codes for the towns": Case(
        HOMES,
        [],
        model=lambda: lightgbm_of(HOMES, named=False, monotone_constraints=[0, 0, 0]),
        test=homes(100, seed=1),
        answers={"columns": FEATURES},
    ),
    "a model that is wrong in one town, on rows that it may have seen": Case(
        HOMES,
        [("overlap", (), "may have been trained"), ("group", ("town",), "too high where town is Birch")],
        model=lambda: xgboost_of(HOMES.assign(price=HOMES.price * np.where(HOMES.town == "Birch", 1.3, 1))),
    ),
}
