"""How releases 0.1 and 0.2 misread some files. What they saved knows a table only by its cells' digest.

Later experiments know their file by its bytes, so no fix to the reader needs an addition here.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from upslope.data.reading import ReadOptions, read_file
from upslope.errors import InputError

_EXAMINED_BYTES = 20_000


def earlier_frames(
    data: bytes, name: str, options: ReadOptions, today: pd.DataFrame | None
) -> Iterator[pd.DataFrame]:
    """What they may have made of a file that now reads as `today`, or not at all."""
    if today is not None:  # Among padded two-letter codes, 0.1 took NA for missing.
        texts = today.select_dtypes(["str", "category"])
        coded = {str(key): cells.mask(cells == "NA") for key, cells in texts.items() if cells.eq("NA").any()}
        if len(coded) > 1:
            yield today.assign(**coded)
        yield from (today.assign(**{column: cells}) for column, cells in coded.items())
        # With pyarrow before 26, they parted each accent from its letter.
        words = [name for name in today.columns if today[name].dtype == "str"]
        yield today.assign(**{name: today[name].str.normalize("NFD") for name in words})

    with suppress(InputError):  # They kept a spreadsheet's guards, and ignored Parquet's annotations.
        yield read_file(data, name, options, literal=True).frame

    # They could split `Price, EUR;Area, m²` (0.1), or spaced cells such as 1,5, at the commas.
    if not options.delimiter and b"," in data[:_EXAMINED_BYTES]:
        with suppress(InputError):
            yield read_file(data, name, replace(options, delimiter=","), literal=True).frame
