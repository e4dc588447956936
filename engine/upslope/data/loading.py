"""Tables by name or OpenML id."""

from importlib.resources import files
from pathlib import Path

import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.presets import KING_COUNTY, PRESETS
from upslope.data.table import Table


def load_table(source: str | int) -> Table:
    preset = PRESETS[str(source)]
    return preset.table(pd.read_parquet(_shipped()) if preset is KING_COUNTY else pd.DataFrame())


def load_dataset(source: str | int) -> Dataset:
    preset = PRESETS[str(source)]
    return Dataset.build(load_table(source), preset.roles, preset.log_target)


def _shipped() -> Path:
    """In a clone, `data_cache` is beside `engine`; once installed, it is in the `upslope_app` package."""
    clone = Path(__file__).parents[3] / "data_cache" / "king_county.parquet"
    if clone.exists():
        return clone
    return Path(str(files("upslope_app.pages"))).parent / "data_cache" / clone.name
