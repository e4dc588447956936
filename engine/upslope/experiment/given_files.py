"""The files that an experiment needs besides its table: the model that it reviews, and its test rows."""

from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment.review.own_model import shipped_model
from upslope.experiment.setting_groups import Source
from upslope.experiment.settings import Experiment, Reference


def with_files(experiment: Experiment, table: Table, model: OwnModel | None, test: Table | None) -> Table:
    """The table with the files that the experiment names, of these, its own, and an example's."""
    wanted, test_file = experiment.reference, _test_file(experiment)
    models = (shipped_with(experiment.source), table.model, model)
    model = next((each for each in models if each and wanted and each.digest == wanted.digest), None)
    tests = (each for each in (table.test_file, test) if each and test_file and test_file.holds(each))
    return table.having(model, next(tests, None))


def needed_files(experiment: Experiment) -> dict[str, str]:
    """The names of those that Upslope cannot load itself, by their options on the command line."""
    source, reference, test = experiment.source, experiment.reference, _test_file(experiment)
    needed = {"data": source.name} if source.kind == "upload" else {}
    if reference and not ((shipped := shipped_with(source)) and shipped.digest == reference.digest):
        needed["model"] = reference.name
    return needed | ({"test": test.name} if test else {})


def lacking_model(experiment: Experiment, table: Table) -> Reference | None:
    """The model that the experiment reviews, unless it has been given with the table."""
    wanted = experiment.reference
    return None if wanted and table.model and wanted.digest == table.model.digest else wanted


def lacking_test_file(experiment: Experiment, table: Table) -> Source | None:
    wanted = _test_file(experiment)
    return None if wanted and table.test_file and wanted.holds(table.test_file) else wanted


def require_model(experiment: Experiment, table: Table) -> OwnModel:
    if (model := with_files(experiment, table, None, None).model) is None:
        name = experiment.reference.name if experiment.reference else ""
        raise InputError(f"The experiment reviews the model {name!r}. Give that model as it was then.")
    return model


def require_test_file(experiment: Experiment, table: Table) -> None:
    if wanted := lacking_test_file(experiment, table):
        raise InputError(f"The experiment's test rows are in {wanted.name!r}. Give that file as it was then.")


def shipped_with(source: Source) -> OwnModel | None:
    """The model that an example comes with."""
    return shipped_model(source.preset.model_file) if source.preset and source.preset.model_file else None


def _test_file(experiment: Experiment) -> Source | None:
    return experiment.test_file if experiment.holdout.by == "file" else None
