"""`upslope predict MODEL TABLE -o FILE`: score new rows with a saved model."""

import argparse
import sys
from pathlib import Path

from upslope.cli.terminal import add_reading_options, read_rows, showing_progress
from upslope.errors import InputError
from upslope.files import model_file_bytes, require_writable, save
from upslope.processes import uncollected

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_REASONS = 4


def main(argv: list[str]) -> None:
    arguments = _parser().parse_args(argv)
    output, suffix = arguments.output, arguments.output.suffix.lower()
    require_writable(output, arguments.model, arguments.table)
    if suffix not in (*_DELIMITERS, ".parquet"):
        raise InputError(f"Cannot write a {suffix} file. End the name in .csv, .tsv or .parquet.")
    if arguments.most_reasons < 1:
        raise InputError(f"--most-reasons is {arguments.most_reasons}. Give a number of 1 or more.")

    with uncollected():
        from upslope.export.model_file import open_model
        from upslope.export.scoring import score
        from upslope.export.spreadsheet import to_csv

        model = open_model(model_file_bytes(arguments.model), arguments.model.name)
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="upslope predict", description="Score new rows with a saved model.")
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a saved Upslope, XGBoost or LightGBM model"
    )
    parser.add_argument("table", type=Path, metavar="TABLE", help="its columns are matched by name")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .csv, .tsv or .parquet file to write",
    )
    parser.add_argument("--reasons", action="store_true", help="add the features that most hurt each row")
    parser.add_argument("--most-reasons", type=int, default=_REASONS, metavar="N", help="a row (%(default)s)")
    parser.add_argument(
        "--high-is",
        choices=("good", "bad"),
        help="what news a high prediction is; default: as in the experiment",
    )
    parser.add_argument("--any-scale", action="store_true", help="accept numbers far from those in training")
    add_reading_options(parser)
    return parser
