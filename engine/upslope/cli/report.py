"""`upslope report EXPERIMENT -o FILE`, or `upslope report TABLE --model MODEL -o FILE`: write the report."""

import argparse
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upslope import progress
from upslope.cli.terminal import (
    add_model_options,
    add_reading_options,
    add_rule_options,
    reading_options,
    showing_progress,
)
from upslope.errors import InputError, listed
from upslope.files import expanded, require_writable, save
from upslope.processes import uncollected

if TYPE_CHECKING:
    from upslope.data.table import Table
    from upslope.experiment.settings import Experiment

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".dta", ".arff")


def main(argv: list[str]) -> None:
    arguments = _parser().parse_args(argv)
    inputs = Path(arguments.start), arguments.data, arguments.model, arguments.test, arguments.policy
    require_writable(arguments.output, *inputs)
    with uncollected():
        from upslope.experiment.cache_keys import remembering
        from upslope.experiment.file import due_notes
        from upslope.experiment.pair import fit_pair
        from upslope.findings import findings_of
        from upslope.findings.summary import summary_text
        from upslope.report import report_html

    with showing_progress():
        (experiment, table), call = _open(arguments), remembering()
        with progress.stage(0, 1, "Training the models"):
            pair = fit_pair(experiment, table, call)
        with progress.stage(0, 1, "Checking and pricing the rules"):
            html = report_html(pair, arguments.rows, call)
    save(arguments.output, html.encode())
    notes = due_notes(experiment.notes, experiment, pair.dataset)
    print(summary_text(findings_of(pair, call).values(), notes), end="\n\n")
    print(f"Wrote the report on {table.title} to {arguments.output}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="upslope report", description="Write a review report as one HTML file."
    )
    parser.add_argument(
        "start",
        metavar="EXPERIMENT",
        help="a file from the Share page, a preset such as king_county or, with --model, --target or "
        "--policy, a TABLE",
    )
    parser.add_argument("--data", type=Path, metavar="TABLE", help="the file that the experiment was made on")
    parser.add_argument(
        "--new-data", action="store_true", help="--data is another file, with the experiment's columns"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--rows", action="store_true", help="show individual rows of your own table")
    parser.add_argument("--pin", type=Path, metavar="EXPERIMENT", help="report on the change from this one")
    parser.add_argument("--model", type=Path, help="your model's file, or a column of its predictions")
    parser.add_argument("--target", metavar="NAME", help="the column to predict")
    parser.add_argument("--positive", metavar="CLASS", help="the class whose chance is predicted")
    parser.add_argument(
        "--logged", action=argparse.BooleanOptionalAction, help="whether the target's logarithm is predicted"
    )
    for name, what in (("log1p", "log(1 + target)"), ("log10", "its logarithm to base 10")):
        parser.add_argument(
            f"--{name}", dest="logged", action="store_const", const=name, help=f"the model predicts {what}"
        )
    parser.add_argument(
        "--levels",
        type=_levels,
        metavar="CODES",
        help="the model's numbers for levels: JSON, or such as sorted",
    )
    tests = parser.add_mutually_exclusive_group()
    tests.add_argument("--test", type=Path, metavar="TABLE", help="a second file, with the test rows")
    tests.add_argument("--test-column", metavar="NAME", help="a column that marks the test rows")
    add_rule_options(parser)
    add_model_options(parser)
    add_reading_options(parser)
    return parser


def _levels(text: str) -> Any:
    return json.loads(text) if text.lstrip().startswith("{") else text


def _open(arguments: argparse.Namespace) -> tuple["Experiment", "Table"]:
    from upslope.cli.files import Files, open_files
    from upslope.data.presets import PRESETS, preset_named
    from upslope.data.reading import read_bytes
    from upslope.experiment.file import experiment_from_text
    from upslope.experiment.pin import with_pin
    from upslope.experiment.policy_table import read_policy
    from upslope.experiment.protected import marks_of
    from upslope.experiment.requested import Request
    from upslope.experiment.review.reviewing import Answers, names_a_column, with_predictions

    predictions = str(arguments.model) if arguments.model and names_a_column(str(arguments.model)) else None
    start, given = arguments.start, (None if predictions else arguments.model, arguments.test)
    preset = None
    if os.path.isfile(expanded(start)):  # noqa: PTH113 (pathlib raises for a name that is too long)
        is_table = (arguments.model or arguments.target or arguments.policy) and not (
            arguments.data or start.endswith(".json")
        )
        if not is_table and Path(start).suffix.lower() in _TABLE_SUFFIXES:
            raise InputError(
                f"{start!r} is a table, not a saved experiment. Say what to predict with --target, --model "
                "or --policy, or give an experiment and this table with --data."
            )
        files = Files(None, Path(start), *given) if is_table else Files(Path(start), arguments.data, *given)
    elif preset_named(start):
        files, preset = Files(None, arguments.data, *given), start
    else:
        raise InputError(
            f"{start!r} is neither a file nor a preset. Give an experiment saved from the Share page, "
            f"or one of {listed(PRESETS)}."
        )
    columns = arguments.columns and tuple(arguments.columns)
    usage = arguments.zero_is_missing, arguments.best_round, arguments.levels
    answers = Answers(columns, arguments.target, arguments.logged, arguments.positive, *usage)
    request = Request(
        answers,
        dict(arguments.rules or ()),
        test_column=arguments.test_column,
        policy=arguments.policy and read_policy(arguments.policy),
        protected=marks_of(dict(arguments.protected)),
    )
    with reading_options(arguments) as options:
        experiment, table = open_files(files, request, options, preset, arguments.new_data)
    if predictions:
        experiment = with_predictions(experiment, table, predictions)
    if arguments.pin:
        experiment = with_pin(experiment, experiment_from_text(read_bytes(arguments.pin)))
    return experiment, table
