"""Fixtures that several packages' tests share."""

import numpy as np
import pandas as pd
import pytest

AWKWARD_NAMES = ["a:b", "rate, %", "âge", "$x$", "![](u)", "<b>", "=1+1"]


@pytest.fixture(scope="session")
def awkward_csv():
    """A small file whose column names look like Markdown, HTML, maths and formulas."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, len(AWKWARD_NAMES))).round(2), columns=AWKWARD_NAMES)
    frame["clinic"] = rng.choice(["Secret North", "Secret South"], len(frame))
    frame["target"] = (frame["$x$"] - frame["<b>"] + rng.normal(size=len(frame))).round(2)
    return frame.to_csv(index=False).encode()
