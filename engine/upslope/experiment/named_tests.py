"""An experiment that holds out the rows which the user names: by a mark in a column, or by a second file."""

from dataclasses import replace

from upslope.data.reading import ReadOptions
from upslope.data.table import Table
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import source_of


def with_test_file(experiment: Experiment, test: Table, options: ReadOptions) -> Experiment:
    holdout = replace(experiment.holdout, by="file", column=None, mark=None)
    return experiment.edit(holdout=holdout, test_file=source_of(test, options))


def with_marked_rows(experiment: Experiment, column: str, mark: str) -> Experiment:
    """Hold out the rows that have this mark. Its column is then no feature."""
    if column in experiment.features and len(experiment.features) > 1:
        experiment = experiment.edit(left_out=(*experiment.left_out, column))
    holdout = replace(experiment.holdout, by="mark", column=column, mark=mark)
    return experiment.edit(holdout=holdout, test_file=None)
