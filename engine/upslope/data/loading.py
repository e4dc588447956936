"""Loading a table by its preset's name or its OpenML id."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.guessing import guess_roles
from upslope.data.openml_download import TIMEOUT, cache_path, download, read_cached, write_cached
from upslope.data.presets import KING_COUNTY, PRESETS, Preset, preset_named
from upslope.data.table import Table
from upslope.errors import InputError, listed, suggestion
from upslope.files import app_folder

LARGEST_ID = 10**9
SHIPPED = app_folder() / "data_cache" / "king_county.parquet"


def load_dataset(source: str | int, *, refresh: bool = False, timeout: float = TIMEOUT) -> Dataset:
    """Load a preset or an OpenML dataset, ready for fitting.

    Parameters
    ----------
    source : str or int
        A preset ("king_county", "california", "simulated", "rents" or "loans"), or the id of an OpenML
        dataset, whose columns' roles are guessed.
    refresh : bool, default=False
        Download the table again, even if it is on this computer. A failure keeps the earlier copy.
    timeout : float, default=30
        The longest that OpenML may send nothing, in seconds.

    Returns
    -------
    Dataset
        The features as `X` and the target as `y`, with their units and the table that they came from.

    Raises
    ------
    InputError
        If there is no such dataset, or it cannot be downloaded or is too large.

    Examples
    --------
    >>> from upslope import load_dataset
    >>> houses = load_dataset("king_county")
    >>> houses.X.shape
    (21613, 13)
    """
    table, known = load_table(source, refresh=refresh, timeout=timeout), resolve(source)
    if isinstance(known, Preset):
        return Dataset.build(table, known.roles, known.log_target)
    return Dataset.build(table, guess_roles(table))


def load_table(source: str | int, *, refresh: bool = False, timeout: float = TIMEOUT) -> Table:
    """Like `load_dataset`, but gives the table before any column has a role."""
    known = resolve(source)
    if (openml_id := _openml_id(known)) is None:
        return _table(known, pd.DataFrame())
    if not refresh and (local := _local_copy(known, openml_id)):
        return local
    frame = download(openml_id, refresh, timeout)
    table = _table(known, frame)
    try:
        write_cached(openml_id, frame)
    except OSError as error:
        note = f"The download could not be kept for next time: {str(error.strerror).lower()}."
        return replace(table, notes=(*table.notes, note))
    return table


def is_offline(source: str | int) -> bool:
    """Whether a table opens without the network."""
    known = resolve(source)
    openml_id = _openml_id(known)
    return known is KING_COUNTY or openml_id is None or cache_path(openml_id).is_file()


def resolve(source: str | int) -> Preset | int:
    """The preset or OpenML id that a name or number stands for."""
    if preset := preset_named(str(source)):
        return preset
    digits = str(source).strip()
    if digits.isdecimal() and len(digits) < 12 and 0 < int(digits) <= LARGEST_ID:
        return int(digits)
    raise InputError(
        f"{str(source)!r} is neither a preset nor an OpenML id, which is a whole number such as 537. "
        + suggestion(str(source).lower(), PRESETS)
    )


def _openml_id(known: Preset | int) -> int | None:
    return known.openml_id if isinstance(known, Preset) else known


def _local_copy(known: Preset | int, openml_id: int) -> Table | None:
    if (frame := read_cached(openml_id)) is not None:
        with suppress(InputError):
            return _table(known, frame)
    return KING_COUNTY.table(pd.read_parquet(SHIPPED)) if known is KING_COUNTY else None


def _table(known: Preset | int, frame: pd.DataFrame) -> Table:
    if not isinstance(known, Preset):
        return _openml_table(frame)
    try:
        return known.table(frame)
    except KeyError as error:
        raise InputError(
            f"OpenML dataset {known.openml_id} does not have the columns of {known.title}. "
            "Check which server the OpenML client is set to use."
        ) from error


def _openml_table(frame: pd.DataFrame) -> Table:
    """OpenML lists several targets, or several columns to ignore, with commas between them."""

    def columns(names: str | None) -> list[str]:
        parts = [part.strip(" \"'") for part in (names or "").split(",")]
        return [str(names)] if names in frame.columns else [part for part in parts if part in frame.columns]

    about = frame.attrs
    targets, notes = columns(about["target"]), list(about["notes"])
    unfit = dict.fromkeys(columns(about.get("ignored")), "a column that OpenML advises leaving out")
    if others := targets[1:]:
        unfit |= dict.fromkeys(targets, "one of the dataset's targets")
        notes.append(f"Of the dataset's targets, the first is predicted, and not {listed(others)}.")
    target = targets[0] if targets else None
    return Table(frame, about["title"], about["credit"], notes=tuple(notes), target=target, unfit=unfit)
