"""How release 0.1 misread some text files. Experiments and links that it saved hold those tables' digests."""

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
    """What it may have made of a file that now reads as `today`, or not at all."""
    if today is not None:  # Among padded two-letter codes, it took NA for missing.
        texts = today.select_dtypes(["str", "category"])
        coded = {str(key): cells.mask(cells == "NA") for key, cells in texts.items() if cells.eq("NA").any()}
        if len(coded) > 1:
            yield today.assign(**coded)
        yield from (today.assign(**{column: cells}) for column, cells in coded.items())

    start = data[:_EXAMINED_BYTES]  # It could split `Price, EUR;Area, m²` at the commas.
    if not options.delimiter and b"," in start and (b";" in start or b"\t" in start):
        with suppress(InputError):
            yield read_file(data, name, replace(options, delimiter=",")).frame
