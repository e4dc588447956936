"""`upslope report EXPERIMENT [--data TABLE] -o FILE`: write the review report."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from upslope import progress
from upslope.cli.terminal import showing_progress
from upslope.data.reading import read_bytes
from upslope.errors import InputError, listed
from upslope.export.output import require_writable, save
from upslope.files import expanded
from upslope.importing import uncollected

if TYPE_CHECKING:
    from upslope.data.table import Table
    from upslope.experiment.settings import Experiment


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="upslope report", description="Write a review report as one HTML file."
    )
    parser.add_argument(
        "experiment", metavar="EXPERIMENT", help="a file from the Share page, or a preset such as king_county"
    )
    parser.add_argument("--data", type=Path, metavar="TABLE", help="the file that the experiment was made on")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--rows", action="store_true", help="show individual rows of your own table")
    arguments = parser.parse_args(argv)
    require_writable(arguments.output, Path(arguments.experiment), arguments.data)

    with uncollected():
        from upslope.experiment.pair import fit_pair
        from upslope.report import report_html

    with showing_progress():
        experiment, table = _open(arguments.experiment, arguments.data)
        with progress.stage(0, 1, "Training the models"):
            pair = fit_pair(experiment, table)
        with progress.stage(0, 1, "Checking and pricing the rules"):
            html = report_html(pair, arguments.rows)
    save(arguments.output, html.encode())
    print(*experiment.notes, f"Wrote the report on {table.title} to {arguments.output}.", sep="\n")


def _open(name: str, data: Path | None) -> tuple["Experiment", "Table"]:
    from upslope.data.presets import PRESETS, preset_named
    from upslope.experiment.file import experiment_from_text
    from upslope.experiment.opening import open_named, table_for

    table = None
    if os.path.isfile(expanded(name)):  # noqa: PTH113 (pathlib raises for a name that is too long)
        experiment = experiment_from_text(read_bytes(name))
    elif preset_named(name):
        experiment, table = open_named(name)
    else:
        raise InputError(
            f"{name!r} is neither a file nor a preset. Give an experiment saved from the Share page, "
            f"or one of {listed(PRESETS)}."
        )
    source = experiment.source
    if source.kind == "upload" and data is None:
        raise InputError(f"The experiment was made on the file {source.name!r}. Give its path with --data.")
    if source.kind != "upload" and data is not None:
        raise InputError(
            f"The experiment was made on the table {source.name!r}, which Upslope loads itself. Leave out "
            "--data, or start an experiment on your file in the dashboard."
        )
    return experiment, table or table_for(experiment, read_bytes(data) if data else None)
