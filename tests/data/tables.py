"""Small tables for the tests of roles and datasets."""

import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.roles import ColumnRole, Roles
from upslope.data.table import Table


def table_of(columns, repeat=1):
    return Table(pd.concat([pd.DataFrame(columns)] * repeat), "test")


def roles_of(table, *special, positive=None):
    """The target is y, and every column not in `special` is a number."""
    given = {"y": ColumnRole("y", "target")} | {column.name: column for column in special}
    return Roles(tuple(given.get(name, ColumnRole(name)) for name in table.frame), positive)


def dataset_of(columns, *special, repeat=10, positive=None, **options):
    table = table_of(columns, repeat)
    return Dataset.build(table, roles_of(table, *special, positive=positive), **options)
