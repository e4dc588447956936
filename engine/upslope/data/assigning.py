"""Changes to a table's roles, each with what must change along with it."""

from collections.abc import Sequence
from dataclasses import replace

from upslope.data.guessing import MOST_CLASSES, guess_positive
from upslope.data.kinds import guess_column
from upslope.data.orders import first_order
from upslope.data.roles import MOST_ORDERED_LEVELS, SINGLE_ROLES, ColumnRole, Role, Roles
from upslope.data.table import Table
from upslope.data.values import as_levels, folded, is_text
from upslope.errors import InputError


def possible_roles(table: Table, name: str) -> tuple[Role, ...]:
    """The roles that make sense for what a column holds."""
    values = table.frame[name]
    if values.dtype.kind == "M":
        return ("date", "ignored")
    if is_text(values):
        return ("target", "number", "date", "ordered", "category", "weight", "exposure", "ignored")
    return ("target", "number", "ordered", "category", "weight", "exposure", "ignored")


def with_role(table: Table, roles: Roles, name: str, role: Role) -> Roles:
    """A column that had to give up being the target, weight or exposure goes back to its guessed role."""
    column = roles[name]
    if role == column.role:
        return roles
    order = _order(table, column) if role == "ordered" else ()
    changed = replace(column, role=role, order=order)
    displaced = list(roles.named(role)) if role in SINGLE_ROLES else []
    positive = roles.positive
    if role == "target":
        _require_few_classes(table, changed)
        positive = guess_positive(table, changed)
        if positive is not None and roles.exposure not in (None, name):
            displaced += roles.named("exposure")
    elif role == "exposure" and table.frame[roles.target].dtype.kind in "iuf":
        positive = None  # with an exposure, 0 and 1 are counts
    return roles.replacing(changed, *(_released(table, roles[old]) for old in displaced), positive=positive)


def with_missing(table: Table, roles: Roles, name: str, codes: Sequence[str]) -> Roles:
    """Declare a column's missing-value codes. Its order and the positive class follow the levels left."""
    column = replace(roles[name], missing=tuple(dict.fromkeys(filter(None, map(str.strip, codes)))))
    if column.role == "ordered":
        column = replace(column, order=_order(table, column))
    positive = roles.positive
    if column.role == "target" and roles.exposure is None:
        guesses = guess_positive(table, roles[name]), guess_positive(table, column)
        if positive == guesses[0] or positive not in classes_of(table, column):
            positive = guesses[1]
    return roles.replacing(column, positive=positive)


def with_order(roles: Roles, name: str, order: Sequence[str]) -> Roles:
    """Make a column an ordered category, with its levels from lowest to highest."""
    return roles.replacing(replace(roles[name], role="ordered", order=tuple(order)))


def classes_of(table: Table, target: ColumnRole) -> tuple[str, ...]:
    """The classes that could be the positive one: none if the target has too many values."""
    if table.sample[target.name].nunique() > 3 * MOST_CLASSES:
        return ()
    levels = as_levels(table.frame[target.name].drop_duplicates(), target.missing).categories
    return tuple(levels) if len(levels) <= MOST_CLASSES else ()


def _order(table: Table, column: ColumnRole) -> tuple[str, ...]:
    """The column's levels in the order that it has, any new ones last; or else in a first order."""
    distinct = table.frame[column.name].drop_duplicates()
    levels = as_levels(distinct.head(10 * MOST_ORDERED_LEVELS), column.missing).categories
    if not 0 < len(levels) <= MOST_ORDERED_LEVELS or len(distinct) > 10 * MOST_ORDERED_LEVELS:
        raise InputError(
            f"An ordered category has 1 to {MOST_ORDERED_LEVELS} levels, and {column.name!r} has "
            f"{len(distinct) if len(levels) else 0:,}. Give it another role."
        )
    if not column.order:
        return first_order(list(levels)) if is_text(distinct) else tuple(levels)
    places = folded(levels).get_indexer(folded(column.order))
    kept = levels[places[places >= 0]]
    return (*kept, *levels[~levels.isin(kept)])


def _released(table: Table, column: ColumnRole) -> ColumnRole:
    guessed = guess_column(table, column.name)
    return replace(guessed, missing=tuple(dict.fromkeys(column.missing + guessed.missing)))


def _require_few_classes(table: Table, target: ColumnRole) -> None:
    if guess_positive(table, target) is not None and not classes_of(table, target):
        raise InputError(
            f"{target.name!r} is text with more than {MOST_CLASSES} different values, so it is neither a "
            "number nor a set of classes. Choose another target."
        )
