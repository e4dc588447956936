"""An experiment's settings on another table that has its columns, such as next month's."""

from dataclasses import replace

from upslope.data.columns.values import as_levels, folded, is_text
from upslope.data.roles import ColumnRole, Roles
from upslope.data.table import Table
from upslope.errors import InputError, listed
from upslope.experiment.settings import Experiment, Source


def lacking_columns(experiment: Experiment, table: Table) -> list[str]:
    """Those that the experiment uses and the table does not have."""
    used = *experiment.features, *experiment.roles.named("target", "weight", "exposure")
    names = dict.fromkeys([*used, experiment.holdout.column])
    return [name for name in names if name is not None and name not in table.frame.columns]


def transferred(experiment: Experiment, table: Table, source: Source, note: str = "") -> Experiment:
    """Every setting is kept. The experiment's notes say so, or give `note`, and then what is new."""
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
        if column.role == "ordered" and (unplaced := _unplaced_levels(table, column)):
            columns[name] = replace(column, missing=(*column.missing, *unplaced))
            notes.append(
                f"The order of {name!r} has no place for {listed(unplaced)}, so that is now one of its "
                "missing-value codes. You can change this on the Data page."
            )
    roles = Roles(tuple(columns.values()), experiment.roles.positive)
    return experiment.with_roles(roles).edit(source=source, notes=notes)


def with_text_as_levels(experiment: Experiment, before: Table, after: Table) -> Experiment:
    """For the same file read again, with cells such as "36 months" left as text."""
    names = [
        name
        for name in experiment.roles.named("number", "date")
        if not is_text(before.frame[name]) and is_text(after.frame[name])
    ]
    return experiment.with_roles(
        experiment.roles.replacing(*(ColumnRole(name, "category") for name in names))
    )


def _unplaced_levels(table: Table, column: ColumnRole) -> list[str]:
    levels = as_levels(table.frame[column.name].drop_duplicates(), column.missing).categories
    return list(levels[~folded(levels).isin(folded(column.order))])
