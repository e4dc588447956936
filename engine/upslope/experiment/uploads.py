"""A user's file as a table, and how a saved experiment knows that table again.

The key is the file's bytes with its reading options. Another file with the same cells will do as well.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from upslope.data.reading import AmbiguousFile, ReadOptions, read_file
from upslope.data.table import FileKey, Table
from upslope.errors import InputError
from upslope.experiment.earlier_readings import earlier_frames
from upslope.experiment.settings import Experiment, Source
from upslope.experiment.transfer import transferred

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
    """The table that something saved `fits`. It can have been `misread` only if it has no file's key."""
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
    """Another file. What it and `options` leave open, such as the order of dates, is as in the source's."""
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
