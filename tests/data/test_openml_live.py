"""Three real datasets, from the server that the OpenML client is set to use.

These need a network, so they run only with `UPSLOPE_LIVE_OPENML=1`. They refresh the caches of those ids.
"""

import os

import pandas as pd
import pytest

from upslope import load_dataset
from upslope.data.loading import SHIPPED, load_table
from upslope.data.presets import KING_COUNTY

pytestmark = pytest.mark.skipif(
    os.environ.get("UPSLOPE_LIVE_OPENML") != "1", reason="Set UPSLOPE_LIVE_OPENML=1 to ask the real server."
)


def test_31_is_german_credit():
    dataset = load_dataset(31, refresh=True)
    assert dataset.X.shape == (1000, 20)
    assert (dataset.classes, dataset.y.sum()) == (("good", "bad"), 300)


def test_537_is_california():
    dataset = load_dataset("california", refresh=True)
    assert dataset.X.shape == (20_640, 8)
    assert dataset.y.mean() == pytest.approx(2.0686, abs=1e-4)


def test_42092_is_the_shipped_king_county():
    shipped = KING_COUNTY.table(pd.read_parquet(SHIPPED))
    assert load_table("king_county", refresh=True).digest == shipped.digest
