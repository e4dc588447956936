"""A user's file as a table, and how a saved experiment knows that table again.

The key is the file's bytes with its reading options. Another file with the same cells will do as well.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from upslope.data.reading import AmbiguousFile, ReadOptions, read_file
from upslope.data.roles import ColumnRole
from upslope.data.table import FileKey, Table
from upslope.errors import InputError, listed
from upslope.experiment.setting_groups import Source
from upslope.experiment.settings import Experiment


def lacking_columns(experiment: Experiment, table: Table) -> list[str]:
    """Those that the experiment uses and the table does not have."""
    used = (
        *experiment.features,
        *experiment.protected,
        *experiment.roles.named("target", "weight", "exposure"),
    )
    names = dict.fromkeys([*used, experiment.holdout.column])
    return [name for name in names if name is not None and name not in table.frame.columns]


def transferred(experiment: Experiment, table: Table, source: Source, note: str = "") -> Experiment:
    """The experiment's settings on another table with its columns. Its notes say what changed."""
    if absent := lacking_columns(experiment, table):
        raise InputError(
            f"The settings made on {experiment.source.name!r} need the column(s) {listed(absent)}, which "
            f"{table.title!r} lacks. Add or rename them, or start a new experiment on this table."
        )
    saved = {column.name: column for column in experiment.roles.columns}
    columns = {name: saved.get(name, ColumnRole(name, "ignored")) for name in table.frame.columns}
    note = note or f"The settings made on {experiment.source.name} now apply to {table.title}."
    notes = [*experiment.notes, note]
    if lost := [word for word in experiment.source.kept_levels if word not in source.kept_levels]:
        notes.append(f"{listed(lost)} was kept as a level before, and is now read as missing.")
    if added := [name for name in columns if name not in saved]:
        notes.append(f"The new column(s) {listed(added)} are ignored.")
    for name, column in columns.items():
        if column.order and (unplaced := column.unplaced(table.frame[name])):
            columns[name] = replace(column, missing=(*column.missing, *unplaced))
            notes.append(
                f"The order of {name!r} has no place for {listed(unplaced)}, so that is now one of its "
                "missing-value codes. You can change this on the Data page."
            )
    if experiment.test_file and experiment.test_file.holds(table):
        experiment = without_test_file(experiment)
        notes.append("This file held the test rows, so those are now drawn at random.")
    roles = replace(experiment.roles, columns=tuple(columns.values()))
    return experiment.with_roles(roles).edit(source=source, notes=notes)


_EXAMINED_BYTES = 20_000


def earlier_frames(
    data: bytes, name: str, options: ReadOptions, today: pd.DataFrame | None
) -> Iterator[pd.DataFrame]:
    """How releases 0.1 and 0.2 may have misread a file that now reads as `today`, or not at all.

    What they saved knows a table only by its cells' digest. Later experiments know their file by its bytes,
    so no fix to the reader needs an addition here.
    """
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


_MISREAD = (
    "This experiment was saved by a version that misread the file, and the file is read that way again. "
    "To read it correctly, upload it on the Data page, which offers to keep your settings."
)
_READ_ANEW = (
    "Some cells of this table are not read as they were when the experiment was saved. Its settings are "
    "kept, but its numbers can differ."
)


class DifferentTable(InputError):
    """Its argument is the name of the table that is wanted."""

    cause = "This is not the table that the experiment was made on: its cells or column names differ."

    def __str__(self) -> str:
        return (
            f"{self.cause} Give {self.args[0]!r} as it was then. Once the experiment is open, the Data page "
            "can apply its settings to another file."
        )


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_upload(data: bytes, name: str, options: ReadOptions | None = None) -> Table:
    name = PurePath(name).name[-255:] or "table"
    reading = read_file(data, name, options)
    unfit = dict.fromkeys(reading.row_labels, "the file's index")
    file = FileKey(sha256_of(data), reading.options)
    return Table(reading.frame, name, private=True, notes=reading.notes, unfit=unfit, file=file)


def source_of(table: Table, answers: ReadOptions | None = None) -> Source:
    """`answers` are the reading options that the user gave."""
    options = answers or ReadOptions()
    return Source(kind="upload", name=table.title, digest=table.digest, options=options, file=table.file)


def table_of(source: Source, data: bytes) -> Table:
    """Raises unless the file holds the table that the source names."""
    if source.file and source.file.sha256 == sha256_of(data):
        return replace(read_upload(data, source.name, source.file.options), file=source.file)
    return table_by_cells(data, source.name, source.options, source.holds, misread=source.file is None)


def table_by_cells(
    data: bytes, name: str, options: ReadOptions | None, fits: Callable[[Table], bool], misread: bool
) -> Table:
    """Read a file as a table that `fits`. If it may have been `misread`, try earlier readings too."""
    problem: InputError = DifferentTable(name)
    today = None
    try:
        if fits(table := read_upload(data, name, options)):
            return table
        today = table.frame
    except AmbiguousFile:
        pass  # The saved options answered every question about the right file.
    except InputError as error:
        problem = error
    for frame in earlier_frames(data, name, options or ReadOptions(), today) if misread else ():
        if fits(table := Table(frame, name, private=True, notes=(_MISREAD,))):
            return table
    raise problem


def reopened(experiment: Experiment, table: Table) -> Experiment:
    """A saved experiment on its table as that is read today. An OpenML id always names the same data."""
    source = experiment.source
    today = source.edit(digest=table.digest, file=table.file or source.file)
    if today.digest == source.digest:
        return experiment if today == source else experiment.edit(source=today)
    if source.holds(table) or source.kind == "openml":
        return transferred(experiment, table, today, _READ_ANEW)
    raise DifferentTable(source.name)


def read_like(
    source: Source, data: bytes, name: str, options: ReadOptions | None = None
) -> tuple[Source, Table]:
    """Read another file. Where it is ambiguous and `options` are silent, read it like the source's."""
    given = source.options or ReadOptions()
    earlier, answers = source.file.options if source.file else given, replace(given, sheet=None)
    if options:
        answers = replace(
            answers, **{key: value for key, value in vars(options).items() if value not in (None, ())}
        )
    while True:
        try:
            table = read_upload(data, name, answers)
        except AmbiguousFile as question:
            answer = getattr(earlier, question.option)
            if answer not in question.choices or answer == getattr(answers, question.option):
                raise
            answers = replace(answers, **{question.option: answer})
        else:
            return source_of(table, answers), table


def with_test_file(experiment: Experiment, test: Table, options: ReadOptions) -> Experiment:
    holdout = replace(experiment.holdout, by="file", column=None, mark=None)
    return experiment.edit(holdout=holdout, test_file=source_of(test, options))


def without_test_file(experiment: Experiment) -> Experiment:
    holdout = (
        replace(experiment.holdout, by="random") if experiment.holdout.by == "file" else experiment.holdout
    )
    return experiment.edit(holdout=holdout, test_file=None)


def with_marked_rows(experiment: Experiment, column: str, mark: str) -> Experiment:
    """Hold out the rows that have this mark. Its column is then no feature."""
    if column in experiment.features and len(experiment.features) > 1:
        experiment = experiment.edit(left_out=(*experiment.left_out, column))
    holdout = replace(experiment.holdout, by="mark", column=column, mark=mark)
    return experiment.edit(holdout=holdout, test_file=None)
