"""Which column holds the date, or the group, that rows should be held out by. None where it is not clear."""

from upslope.data.columns.kinds import CODES, IDENTIFIERS, words_of
from upslope.data.columns.values import is_text
from upslope.data.roles import Roles
from upslope.data.table import Table

_PERIODS = {"date", "year", "yr", "month", "quarter", "period", "vintage"}
_NOT_THE_ROWS_OWN = {"birth", "born", "dob", "built", "renovated", "per", "since", "income", "amount"}
_FEWEST_GROUPS = 10
_OFTEN = 0.05  # of the rows repeat an earlier row's value


def guess_date_column(table: Table, roles: Roles) -> str | None:
    """The first column of dates that is mostly filled in, or else one of whole numbers named like a year."""
    sample = table.sample
    names = [
        name
        for name in _varied(table, roles)
        if sample[name].notna().mean() > 0.5 and _NOT_THE_ROWS_OWN.isdisjoint(words_of(name))
    ]
    dates = [name for name in names if sample[name].dtype.kind == "M" or roles[name].role == "date"]
    periods = [
        name
        for name in names
        if _PERIODS.intersection(words_of(name))
        and sample[name].dtype.kind in "iuf"
        and not (sample[name].dropna() % 1).any()
    ]
    return next(iter(dates + periods), None)


def guess_group_column(table: Table, roles: Roles) -> str | None:
    """An identifier whose values repeat, or else a code or the text with the most values that do."""
    names, sample = _varied(table, roles), table.sample
    identifiers = [name for name in names if IDENTIFIERS.intersection(words_of(name))]
    others = [name for name in names if CODES.intersection(words_of(name))]
    others += sorted(
        (name for name in names if is_text(sample[name])), key=lambda name: -sample[name].nunique()
    )
    # A few repeats in a row's own identifier may be only duplicated rows.
    for candidates, least in ((identifiers, _OFTEN), (identifiers, 0.0), (others, _OFTEN)):
        for name in candidates:
            if sample[name].nunique() >= _FEWEST_GROUPS and repeats(table, name) > least:
                return name
    return None


def repeats(table: Table, name: str) -> float:
    """The share of all rows whose value an earlier row has."""
    cells = table.frame[name]
    return (cells.count() - cells.nunique()) / len(cells)


def _varied(table: Table, roles: Roles) -> list[str]:
    distinct = table.sample.drop(columns=roles.target).nunique()
    return [str(name) for name in distinct.index[distinct > 1]]
