"""All that one viewer has done, as one immutable value. Each step returns another, or raises `InputError`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from upslope.data.kinds import guess_column
from upslope.data.reading import ReadOptions
from upslope.data.roles import SINGLE_ROLES
from upslope.data.table import OwnModel, Table
from upslope.data.values import is_text
from upslope.experiment import remembered
from upslope.experiment.cautions import Caution
from upslope.experiment.given_files import with_files
from upslope.experiment.pair import Call, directly
from upslope.experiment.pin import pin_notes
from upslope.experiment.review.reviewing import Answers, with_own_model
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import lacking_columns, reopened, sha256_of, transferred

_MOST_STEPS, _MOST_LESSONS = 1000, 8


@dataclass(frozen=True)
class TableWork:
    """What has been done on one table, or in one lesson. It outlasts the table, which may be large."""

    experiment: Experiment
    table: Table | None = None  # with the model and the test file that the experiment names
    data: bytes | None = field(default=None, repr=False)  # the file, for as long as its table is held
    lesson: str | None = None  # the number of the one that it began as
    first: Experiment | None = None  # what Upslope began with, unless the work came from a link or a file
    past: tuple[Experiment, ...] = ()  # newest first
    reviews: tuple[tuple[Experiment, Experiment], ...] = ()  # before and after taking a model, newest first
    suggested: Experiment | None = None  # on another table with these columns, until the viewer has answered
    feature: str | None = None
    row: int | None = None  # open in What-if
    other_row: int | None = None  # that What-if compares it with
    edits: Mapping[str, float | None] = field(default_factory=dict)  # to that row: encoded values, or missing

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.experiment.source.kind, self.experiment.source.digest, self.lesson

    @property
    def is_own(self) -> bool:
        return self.experiment.source.kind != "preset" and self.lesson is None

    @property
    def is_untouched(self) -> bool:
        return self.experiment == self.first and not self.past

    @property
    def can_undo(self) -> bool:
        """Another reading of the file is undone by reading it as before."""
        return bool(self.past) and self.past[0].source.digest == self.experiment.source.digest

    def then(self, new: Experiment) -> Self:
        """With `new` as its experiment. A What-if edit is encoded, so it is dropped if its column changes."""
        old, edits = self.experiment, self.edits
        if edits and new.roles != old.roles:
            same = {
                each.name for each in {*old.roles.columns} & {*new.roles.columns} if each.role != "category"
            }
            edits = {name: value for name, value in edits.items() if name in same}
        plain = new.edit(notes=()) if new.notes else new
        past = self.past if plain == old else (old, *self.past[: _MOST_STEPS - 1])
        return replace(self, experiment=plain, past=past, edits=edits)


@dataclass(frozen=True)
class Workspace:
    """The work on every table. Of the viewer's own tables, only the latest keeps its rows."""

    tables: tuple[TableWork, ...] = ()  # the open one first, and the rest by when they were left
    model: OwnModel | None = None  # the latest that the viewer has given
    test_file: Table | None = None  # the latest that the viewer has given
    notes: tuple[str, ...] = ()  # on the latest step

    @property
    def now(self) -> TableWork:
        return self.tables[0]

    @property
    def table(self) -> Table:
        assert self.now.table is not None, "The open table is always held."
        return self.now.table

    @property
    def own(self) -> TableWork | None:
        """The latest work on a table that is neither a preset nor a lesson's."""
        return next((work for work in self.tables if work.is_own), None)

    @property
    def own_table(self) -> Table | None:
        return self.own.table.alone if self.own and self.own.table else None

    @property
    def set_aside(self) -> list[tuple[TableWork, Table]]:
        """What a lesson has displaced, and then the lessons that the viewer has changed, oldest first."""
        displaced = [work for work in self.tables if work.lesson is None][:1] if self.now.lesson else []
        lessons = [work for work in self.tables[:0:-1] if work.lesson]
        return [(work, work.table) for work in (*displaced, *lessons) if work.table]

    def reading_of(self, data: bytes, sheet: str | None = None) -> ReadOptions | None:
        """How the viewer last had this file read, or this sheet of it."""
        digest, sources = sha256_of(data), (work.experiment.source for work in self.tables)
        files = ((each.file, each.options) for each in sources if each.file and each.file.sha256 == digest)
        return next((options for file, options in files if sheet in (None, file.options.sheet)), None)

    def having(self, **changes: Any) -> Self:
        """With other fields of the open work, such as its `feature`."""
        return replace(self, tables=(replace(self.now, **changes), *self.tables[1:]))

    def edited(self, new: Experiment) -> Self:
        """With an edit of the open experiment, and with whatever that edit brings back."""
        old = self.now.experiment
        new = remembered.edited(old, new, self.now.past)
        if new.cautions and new.reference != old.reference:
            new = new.edit(cautions=_unchecked(new))  # The others were about the model that was reviewed.
        return self._at(self.now.then(new), self.now, new.notes)

    def undone(self) -> Self:
        """As before the latest step on the open table."""
        if not self.now.can_undo:
            return self
        last, *past = self.now.past
        work = self.now.then(last.edit(source=self.now.experiment.source))
        return self._at(replace(work, past=tuple(past)), self.now)

    def opened(
        self, experiment: Experiment, table: Table, data: bytes | None = None, lesson: str | None = None
    ) -> Self:
        """With a whole experiment, as from a link or a file. What it replaces is one step back."""
        experiment = reopened(experiment, table)
        found = [work for work in self.tables if work.key == TableWork(experiment, lesson=lesson).key]
        old = next((work for work in found if work.experiment == experiment), found[0] if found else None)
        work = old or TableWork(experiment.edit(notes=()), lesson=lesson)
        work = replace(work.then(experiment), table=table, data=data or work.data, suggested=None)
        return self._at(work, old, experiment.notes)

    def entered(self, first: Experiment, table: Table, data: bytes | None = None) -> Self:
        """On a table as the viewer left it or, if it is new to them, with its `first` experiment."""
        if old := next((work for work in self.tables if work.key == TableWork(first).key), None):
            kept = with_files(old.experiment, table, old.table.model if old.table else None, None)
            experiment = old.experiment.edit(source=first.source)
            return self._at(replace(old, experiment=experiment, table=kept, data=data or old.data), old)
        earlier = (work.experiment for work in self.tables if data and work.is_own and not work.is_untouched)
        suggested = next((each for each in earlier if not lacking_columns(each, table)), None)
        return self._at(TableWork(first, table, data, first=first, suggested=suggested))

    def uploaded(self, first: Experiment, table: Table, data: bytes) -> Self:
        """Like `entered`, but another reading of the open file keeps the settings that suit it."""
        if not self.tables:
            return self.entered(first, table, data)
        now, file = self.now, self.now.experiment.source.file
        is_same_file = (
            file
            and table.file
            and (file.sha256, file.options.sheet) == (table.file.sha256, table.file.options.sheet)
        )
        if not (is_same_file and now.is_own) or table.digest == self.table.digest:
            return self.entered(first, table, data)
        if now.is_untouched:  # The guesses are made again.
            return replace(self, tables=self.tables[1:]).entered(first, table, data)
        if (experiment := self._read_again(first, table)) is None:
            return self.entered(first, table, data)
        work = replace(now.then(experiment), table=table, data=data, reviews=(), edits={})
        others = tuple(each for each in self.tables if each.key != work.key)
        return replace(self, tables=others)._at(work, now, experiment.notes)

    def visited(self, experiment: Experiment, table: Table, lesson: str) -> Self:
        """In a lesson's experiment, which is apart from the viewer's own work on its table."""
        return self._at(TableWork(experiment, table, lesson=lesson, first=experiment))

    def resumed(self, work: TableWork) -> Self:
        """Back at some earlier work whose table is still held."""
        return self._at(work, work)

    def reviewed(self, own: OwnModel, answers: Answers, call: Call = directly) -> Self:
        """With a model under review, in place of any other. Raises the question that `answers` leave open."""
        old, same = self.now.experiment.reference, self.table.model and self.table.model.digest == own.digest
        if old and same and answers == Answers.of(old):
            return self
        before = self._unreviewed()
        after = call(with_own_model, before, self.table.alone, own, answers, self.now.past)
        if own.shipped and own.imported:
            after = after.edit(reference=after.reference.edit(label=own.imported.origin.library))
        new = after
        if old and same:  # What the viewer has chosen since taking the model stays.
            new = remembered.with_changes(self._review()[1], self.now.experiment, after)
            new = new.edit(reference=after.reference.edit(label=old.label))
        work = self.now.then(before).then(new) if old and not same else self.now.then(new)
        work = replace(work, reviews=((before, after), *work.reviews[:_MOST_STEPS]))
        return replace(self, model=self.model if own.shipped else own)._at(work, self.now, new.notes, own)

    def unreviewed(self) -> Self:
        """Without the model and all that came with it. What the viewer has chosen since then stays."""
        return self._at(self.now.then(self._unreviewed()), self.now)

    def _unreviewed(self) -> Experiment:
        if self.now.experiment.reference is None:
            return self.now.experiment
        before, after = self._review()
        now = self.now.experiment
        return remembered.with_changes(after, now, before).edit(cautions=_unchecked(now))

    def _review(self) -> tuple[Experiment, Experiment]:
        """The experiment before and after its model was taken, or a stand-in if it came with its model."""
        now = self.now.experiment
        assert now.reference is not None
        for before, after in self.now.reviews:
            if after.reference and after.reference.edit(label=now.reference.label) == now.reference:
                return before, after
        marks = [name for name in now.left_out if name == now.holdout.column]
        boosting = now.boosting.with_loss("poisson" if now.roles.exposure else "squared_error")
        return now.edit(reference=None, left_out=marks, boosting=boosting), now

    def _read_again(self, first: Experiment, table: Table) -> Experiment | None:
        """The open experiment on another reading. A column with another kind of cells gets a new role."""
        old = self.now.experiment
        past = self.now.past
        note = "The file was read again, and your settings are kept."
        if past and past[0].source.digest == table.digest:
            return past[0].edit(source=first.source, notes=[note])
        before, after = self.table.frame, table.frame
        shared = before.columns.intersection(after.columns)
        retyped = [name for name in shared if is_text(before[name]) != is_text(after[name])]
        if lacking_columns(old, table) or set(retyped) & set(old.roles.named(*SINGLE_ROLES)):
            return None
        known = next((each for each in past if each.source.digest == table.digest), None)
        roles = (known.roles[name] if known else guess_column(table, name) for name in retyped)
        new = transferred(old, table, first.source, note)
        new = new.with_roles(new.roles.replacing(*(each for each in roles if each.role not in SINGLE_ROLES)))
        return remembered.edited(old, new, past)

    def _at(
        self,
        work: TableWork,
        replaced: TableWork | None = None,
        notes: tuple[str, ...] = (),
        model: OwnModel | None = None,
    ) -> Self:
        """With `work` open. It lets go of unchanged lessons, and of the tables that nothing leads back to."""
        assert work.table is not None
        table = with_files(work.experiment, work.table, model or self.model, self.test_file)
        kept, n_lessons = [replace(work, table=table)], 0
        for each in (each for each in self.tables if each is not replaced):
            if each.lesson is None:
                is_held = work.lesson or (each.is_own and not work.is_own)
                kept.append(each if is_held else replace(each, table=None, data=None))
            elif not each.is_untouched and (n_lessons := n_lessons + 1) <= _MOST_LESSONS:
                kept.append(each)
        if replaced:
            notes = (*notes, *pin_notes(replaced.experiment, work.experiment))
        return replace(self, tables=tuple(kept), notes=notes)


def _unchecked(experiment: Experiment) -> list[Caution]:
    """A policy's lines that were not applied stay so, whichever model is under review."""
    return [each for each in experiment.cautions if each.kind == "unchecked"]
