"""An experiment and its table, from the files that a command names."""

from dataclasses import dataclass, replace
from pathlib import Path

from upslope.data.reading import ReadOptions, read_bytes
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment import opening, uploads
from upslope.experiment.file import experiment_from_text
from upslope.experiment.given_files import needed_files, with_files
from upslope.experiment.requested import Request, requested
from upslope.experiment.review.own_model import options_for
from upslope.experiment.review.reviewing import with_model_file
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import transferred, with_test_file
from upslope.export.model_file import open_own_model
from upslope.files import model_file_bytes


@dataclass(frozen=True)
class Files:
    """The last three are named as `needed_files` names them."""

    experiment: Path | None = None
    data: Path | None = None
    model: Path | None = None
    test: Path | None = None

    def read_model(self) -> OwnModel | None:
        return open_own_model(model_file_bytes(self.model), self.model.name) if self.model else None


def open_files(
    files: Files, request: Request, options: ReadOptions, preset: str | None = None, new_data: bool = False
) -> tuple[Experiment, Table]:
    """Start from the saved experiment, the preset or the table, and change what else is given."""
    model = files.read_model()
    if files.experiment:
        experiment = experiment_from_text(read_bytes(files.experiment))
        _require_files(experiment, files)
        experiment, table = _reopened(experiment, files.data, options, new_data)
    elif preset:
        experiment, table = opening.open_named(preset)
        _require_files(experiment, files)
    else:
        assert files.data is not None
        options = options_for(model, options, request.answers.columns)
        table = uploads.read_upload(read_bytes(files.data), files.data.name, options)
        experiment = opening.first_of_upload(table, options, request.answers.target)

    if model and "model" in needed_files(experiment):
        experiment = with_model_file(experiment, model)
    else:
        request = replace(request, model=model)
    test = None
    if files.test and experiment.test_file and "test" in needed_files(experiment):
        test = uploads.table_of(experiment.test_file, read_bytes(files.test))
    elif files.test:
        options = experiment.source.with_its_levels(options)
        test = uploads.read_upload(read_bytes(files.test), files.test.name, options)
        experiment = with_test_file(experiment, test, options)
    experiment = requested(experiment, table, request)
    return experiment, with_files(experiment, table, model, test)


def _reopened(
    experiment: Experiment, path: Path | None, options: ReadOptions, new_data: bool
) -> tuple[Experiment, Table]:
    if path and new_data:
        source, table = uploads.read_like(experiment.source, read_bytes(path), path.name, options)
        return transferred(experiment, table, source), table
    try:
        table = opening.table_for(experiment, read_bytes(path) if path else None)
    except uploads.DifferentTable as error:
        if path is None:
            raise
        raise InputError(
            f"{error.cause} To apply its settings to {path.name!r}, run upslope report with --new-data."
        ) from error
    return uploads.reopened(experiment, table), table


def _require_files(experiment: Experiment, files: Files) -> None:
    needed = needed_files(experiment)
    for option, name in needed.items():
        if getattr(files, option) is None:
            raise InputError(
                f"The experiment was made with the file {name!r}. Give its path with --{option}."
            )
    if files.data and "data" not in needed:
        raise InputError(
            f"The experiment was made on the table {experiment.source.name!r}, which Upslope loads itself. "
            "Leave out --data, or start an experiment on your file in the dashboard."
        )
