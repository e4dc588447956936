"""A made-up credit table in the manner of a bureau's file: 23 columns, each with special codes."""

import numpy as np
import pandas as pd

NAMES = ["months_since_late", "age", *(f"trades_{number}" for number in range(21))]
POLICY = """Credit policy, third draft

Column;Rule;Turn;Reason;Codes;Best;Label;Unit
default;target = yes;;;;;;
*;;;;no record = -9 | no usable trades = -8;;;
Months Since Late;↓;;Time heals;never late = -7;-7;Time since last late;months
age;valley;45;;;;;years
""" + "".join(f"trades_{number};up;;;;;;\n" for number in range(8))


def credit(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 60, (n, len(NAMES))), columns=NAMES).assign(age=rng.integers(18, 80, n))
    risk = ((X.age - 45) / 20) ** 2 - X.months_since_late / 40 + X.iloc[:, 2:10].sum(axis=1) / 80 - 3.5
    never, no_record = rng.random(n) < 0.25, rng.random(n) < 0.06
    X = X.mask(rng.random(X.shape) < 0.02, -8)
    X.loc[never, "months_since_late"], X.loc[no_record] = -7, -9
    risk = np.where(no_record, 1.0, risk - 1.5 * never)
    return X.assign(default=np.where(rng.logistic(size=n) < risk, "yes", "no"))
