"""The dashboard on a review, in a process of its own. It gets its table and model as files, never pickles."""

import os
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import pandas as pd
import pyarrow as pa

from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment.file import SUFFIX, experiment_to_text
from upslope.experiment.given_files import needed_files
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import read_upload, source_of
from upslope.export.model_file import model_bytes, open_own_model

_ADDRESS = "127.0.0.1"
_NOT_INHERITED = ("STREAMLIT_SERVER_ADDRESS", "STREAMLIT_SERVER_ALLOWED_HOSTS")
_running: set["Dashboard"] = set()  # so that one outlasts the name that it was given


class Dashboard:
    """It runs at `url` until `stop` is called or Python ends."""

    def __init__(
        self, experiment: Experiment, table: Table, paths: Mapping[str, Path], port: int | None
    ) -> None:
        """`paths` has those of the experiment's `needed_files` that exist already."""
        if table.model and not table.model.imported:
            raise InputError(
                f"The dashboard opens only models that import_model reads, and a {table.model.name} is "
                "known only by its predictions. Use plot and report."
            )
        port, folder = _free_port(port), TemporaryDirectory(prefix="upslope-")
        files = _written(experiment, table, paths, Path(folder.name))
        arguments = [str(files.pop("data"))] if "data" in files else []
        arguments += [f"--{name}={path}" for name, path in files.items()]
        with (log := Path(folder.name, "log")).open("wb") as output:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "upslope.cli",
                    *arguments,
                    f"--port={port}",
                    f"--parent={os.getpid()}",
                ],
                cwd=folder.name,
                env=_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # An interrupted cell must not end it.
            )
        self._end = weakref.finalize(self, _end, self._process, folder)
        while not _is_listening(port):
            if self._process.poll() is not None:
                raise InputError(f"The dashboard could not start. {log.read_text(errors='replace')[-500:]}")
            time.sleep(0.05)
        self.url = f"http://{_ADDRESS}:{port}"
        _running.add(self)

    def wait(self) -> None:
        """For a script: keep the dashboard open until Ctrl-C."""
        with self, suppress(KeyboardInterrupt):
            self._process.wait()

    def stop(self) -> None:
        self._end()
        _running.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"The dashboard is at {self.url}" if self._end.alive else "The dashboard has stopped."

    def _repr_html_(self) -> str:
        return repr(self).replace(self.url, f'<a href="{self.url}" target="_blank">{self.url}</a>')


def _written(
    experiment: Experiment, table: Table, paths: Mapping[str, Path], folder: Path
) -> dict[str, Path]:
    """The files for the server, with an experiment that names them."""
    files, needed = dict(paths), needed_files(experiment)
    for option, field, rows in (("data", "source", table), ("test", "test_file", table.test_file)):
        if rows and option in needed and option not in files:
            files[option] = folder / rows.title
            _save_rows(rows, files[option])
            experiment = experiment.edit(
                **{field: source_of(read_upload(files[option].read_bytes(), rows.title))}
            )
    if experiment.reference and table.model and "model" in needed and "model" not in files:
        files["model"] = folder / "model"
        files["model"].write_bytes(content := model_bytes(table.model.fitted))
        digest = open_own_model(content, "model").digest
        experiment = experiment.edit(reference=experiment.reference.edit(digest=digest))
    files["experiment"] = folder / f"review{SUFFIX}"
    files["experiment"].write_text(experiment_to_text(experiment), "utf-8")
    return files


def _save_rows(table: Table, path: Path) -> None:
    mixed = [name for name, kind in table.frame.dtypes.items() if pd.api.types.is_object_dtype(kind)]
    try:
        table.frame.astype(dict.fromkeys(mixed, "str")).to_parquet(path)
    except pa.ArrowException as error:
        raise InputError(
            f"The table cannot be handed to the dashboard ({error}). Drop that column."
        ) from error


def _environment() -> dict[str, str]:
    """It imports this very Upslope, and listens on this computer whatever the user's settings say."""
    kept = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    return kept | {"PYTHONPATH": os.pathsep.join(str(Path(place).resolve()) for place in sys.path)}


def _free_port(wanted: int | None) -> int:
    with socket.socket() as probe:
        try:
            probe.bind((_ADDRESS, wanted or 0))
        except (OSError, OverflowError) as error:
            raise InputError(f"Port {wanted} is not free. Give another, or none.") from error
        return probe.getsockname()[1]


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((_ADDRESS, port), timeout=1):
        return True
    return False


def _end(process: "subprocess.Popen[bytes]", folder: "TemporaryDirectory[str]") -> None:
    process.kill()
    process.wait()
    folder.cleanup()
