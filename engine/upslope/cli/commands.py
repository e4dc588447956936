"""`upslope predict`, `export` and `fetch`.

Each checks its arguments before it imports the engine, so that a mistake or --help is answered at once.
"""

import argparse
import sys
from pathlib import Path

from upslope.cli.terminal import (
    add_model_options,
    add_reading_options,
    read_model,
    read_rows,
    showing_progress,
)
from upslope.errors import InputError
from upslope.export.portable import DIALECTS
from upslope.files import require_writable, save
from upslope.processes import uncollected

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_REASONS = 4


def predict(argv: list[str]) -> None:
    parser = _model_parser(
        "predict", "Score new rows with a saved model.", "a .csv, .tsv or .parquet file to write"
    )
    parser.add_argument("table", type=Path, metavar="TABLE", help="its columns are matched by name")
    parser.add_argument("--reasons", action="store_true", help="add the features that most hurt each row")
    parser.add_argument("--most-reasons", type=int, default=_REASONS, metavar="N", help="a row (%(default)s)")
    parser.add_argument(
        "--high-is",
        choices=("good", "bad"),
        help="what news a high prediction is; default: as in the experiment",
    )
    parser.add_argument("--any-scale", action="store_true", help="accept numbers far from those in training")
    add_reading_options(parser)
    arguments = parser.parse_args(argv)
    output, suffix = arguments.output, arguments.output.suffix.lower()
    require_writable(output, arguments.model, arguments.table)
    if suffix not in (*_DELIMITERS, ".parquet"):
        raise InputError(f"Cannot write a {suffix} file. End the name in .csv, .tsv or .parquet.")
    if arguments.most_reasons < 1:
        raise InputError(f"--most-reasons is {arguments.most_reasons}. Give a number of 1 or more.")

    with uncollected():
        from upslope.export.scoring import score
        from upslope.export.spreadsheet import to_csv

        model = read_model(arguments)
    if arguments.reasons and not arguments.high_is and model.form_.output.high_is_good is None:
        raise InputError(
            "Reasons say what hurts a row, and this model does not record whether a high prediction is good "
            "news. Add --high-is good or --high-is bad."
        )
    high_is_good = None if arguments.high_is is None else arguments.high_is == "good"
    with showing_progress():
        table = read_rows(model, arguments)
        reasons = arguments.most_reasons if arguments.reasons else 0
        scored = score(model, table.frame, reasons, high_is_good, arguments.any_scale)
    frame = scored.frame
    save(
        output, frame.to_parquet(index=False) if suffix == ".parquet" else to_csv(frame, _DELIMITERS[suffix])
    )
    for note in (*model.form_.notes, *table.notes, *scored.notes):
        print(note, file=sys.stderr)
    print(f"Scored {len(frame):,} {'row' if len(frame) == 1 else 'rows'} into {output}.")


def export(argv: list[str]) -> None:
    about = "Write a saved model so that it runs without Upslope."
    parser = _model_parser("export", about, ".sql, .onnx, or .txt for LightGBM")
    parser.add_argument(
        "--dialect",
        metavar="NAME",
        help=f"of SQL: {', '.join(filter(None, DIALECTS))}; default: {DIALECTS[None]}",
    )
    parser.add_argument(
        "--source-columns",
        action=argparse.BooleanOptionalAction,
        help="for a preset: take its source's columns, and work the derived ones out; default: only in SQL",
    )
    arguments = parser.parse_args(argv)
    output = arguments.output
    require_writable(output, arguments.model)

    from upslope.export.portable.exporting import check_note, exported, rows_file_name

    model = read_model(arguments)
    result = exported(model, output.suffix, arguments.dialect, arguments.source_columns)
    tests = output.with_name(rows_file_name(output.name, result))
    require_writable(tests, arguments.model)
    save(output, result.content)
    save(tests, result.test_rows)
    print("\n".join(result.notes), file=sys.stderr)
    print(f"Wrote {output}. {check_note(output.name, str(tests))}")


def fetch(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="upslope fetch", description="Download tables for offline use.")
    parser.add_argument("names", nargs="+", metavar="NAME", help="california, king_county or an OpenML id")
    parser.add_argument("--refresh", action="store_true", help="download it even if it is already here")
    parser.add_argument(
        "--timeout", type=float, default=30, metavar="SECONDS", help="how long OpenML may stay silent (30)"
    )
    arguments = parser.parse_args(argv)
    if not arguments.timeout > 0:
        raise InputError(f"The time-out is {arguments.timeout:g}. Give a number of seconds above zero.")

    from upslope.data.loading import is_offline, load_table, resolve

    for name in arguments.names:
        resolve(name)  # A mistyped last name should not wait for the first download.
    for name in arguments.names:
        with showing_progress():
            table = load_table(name, refresh=arguments.refresh, timeout=arguments.timeout)
        if not is_offline(name):
            raise InputError(f"{table.notes[-1]} Make your cache folder writable, with room, and try again.")
        print(f"{table.title}: {len(table.frame):,} rows, ready to use offline.", *table.notes, sep="\n")


def _model_parser(command: str, description: str, output: str) -> argparse.ArgumentParser:
    """For a command that reads MODEL and writes a file."""
    parser = argparse.ArgumentParser(prog=f"upslope {command}", description=description)
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a saved Upslope, XGBoost or LightGBM model"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=output)
    add_model_options(parser)
    return parser
