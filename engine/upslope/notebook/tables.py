"""The table that `review` is given."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from upslope.data import limits
from upslope.data.reading import AmbiguousFile, ReadOptions, read_bytes
from upslope.data.table import Table
from upslope.errors import InputError, listed
from upslope.experiment.uploads import read_upload
from upslope.model.frames import as_pandas


def path_of(given: Any) -> Path | None:
    return Path(given) if isinstance(given, str | PathLike) else None


def given_table(given: Any, name: str, options: ReadOptions) -> Table:
    """A file is read as an upload is. A DataFrame is taken as it is, as if from the file `name`.parquet."""
    if path_of(given):
        try:
            return read_upload(read_bytes(given), fspath(given), options)
        except AmbiguousFile as question:
            raise InputError(
                f"{question.cause} Read it with read_table, whose option {question.option} settles that, "
                "and give the DataFrame."
            ) from question
    frame = as_pandas(given)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} is a {type(given).__name__}. Give a DataFrame, or a file's path.")
    limits.check_shape(*frame.shape)
    names = pd.Index(map(str, frame.columns))
    if names.has_duplicates:
        raise InputError(f"More than one column is named {listed(names[names.duplicated()])}. Rename them.")
    return Table(frame.set_axis(names, axis=1).infer_objects(), f"{name}.parquet", private=True)
