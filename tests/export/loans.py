"""A small untidy table with every kind of column, and experiments on it."""

from functools import cache

import numpy as np
import pandas as pd

from upslope.data.roles import ColumnRole, Roles
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair

GRADES = ("low", "medium", "high")
SIGNS = {"=1+1": 1, "<b>": -1, "rate, %": 1, "$x$": 1}
REASON = '</script><img src=x onerror="alert(1)"> {{ 7*7 }}\n\'""" import os'
KINDS = ("forest", "logged", "poisson", "yes/no forest", "yes/no boosting", "svm", "threshold", "smooth")


def loans(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    grade, late = rng.integers(3, size=n_rows), rng.integers(6, size=n_rows)
    frame = pd.DataFrame(
        {
            "=1+1": rng.normal(50, 10, n_rows).round(4),
            "<b>": np.where(rng.random(n_rows) < 0.1, -9, late),
            "rate, %": np.array(GRADES)[grade],
            "$x$": (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")),
            "âge": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "a:b": rng.choice(["North", "South", "@West", "1.0"], n_rows),
            "![](u)": rng.choice([10, 20, 30], n_rows),
            "years": rng.uniform(0.5, 2, n_rows).round(2),
        }
    )
    effect = frame["=1+1"] / 20 + grade / 3 - late / 6 + (frame["a:b"] == "North") + rng.normal(size=n_rows)
    return frame.assign(amount=np.exp(effect / 2).round(3), paid=np.where(effect > 2.6, "yes", "no"))


def loans_csv():
    return loans().to_csv(index=False).encode()


def roles_for(kind):
    yes_no = kind.startswith("yes/no") or kind == "svm"
    columns = (
        ColumnRole("=1+1"),
        ColumnRole("<b>", missing=("-9",)),
        ColumnRole("rate, %", "ordered", GRADES),
        ColumnRole("$x$", "date"),
        ColumnRole("âge"),
        ColumnRole("a:b", "category"),
        ColumnRole("![](u)", "category"),
        ColumnRole("years", "exposure" if kind == "poisson" else "ignored"),
        ColumnRole("amount", "ignored" if yes_no else "target"),
        ColumnRole("paid", "target" if yes_no else "ignored"),
    )
    return Roles(columns, "yes" if yes_no else None)


@cache
def pair_of(kind):
    opened, table = open_file(loans_csv(), "loans.csv")
    model = "forest" if "forest" in kind else "svm" if kind in ("svm", "threshold") else "boosting"
    model = "smooth" if kind == "smooth" else model
    loss = "poisson" if kind == "poisson" else "squared_error"
    experiment = opened.with_roles(roles_for(kind)).edit(
        model=model,
        log_target=kind == "logged",
        signs=SIGNS,
        reasons={"=1+1": REASON},
        forest=opened.forest.edit(n_estimators=8),
        boosting=opened.boosting.edit(n_estimators=25, cross_validate=False, loss=loss),
        svm=opened.svm.edit(order=("âge", "=1+1")),
    )
    return fit_pair(experiment, table)
