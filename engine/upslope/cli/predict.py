"""`upslope predict MODEL TABLE -o FILE`: score new rows with a saved model."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import get_args

from upslope.cli.terminal import showing_progress
from upslope.data.reading import AmbiguousFile, ReadOptions, read_bytes
from upslope.data.reading import options as reading
from upslope.errors import InputError
from upslope.export.output import require_writable, save
from upslope.importing import uncollected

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
    given = vars(arguments)
    options = ReadOptions(
        **{field.name: given[field.name] for field in fields(ReadOptions) if field.name in given}
    )

    with uncollected():
        from upslope.export.model_file import load_model
        from upslope.export.scoring import read_for, score
        from upslope.export.spreadsheet import to_csv
        from upslope.export.table_model import TableModel

        model = load_model(arguments.model)
    if arguments.reasons and not arguments.high_is and not isinstance(model, TableModel):
        raise InputError(
            "Reasons say what hurts a row, and this model does not record whether a high prediction is good "
            "news. Add --high-is good or --high-is bad."
        )
    high_is_good = None if arguments.high_is is None else arguments.high_is == "good"
    with showing_progress():
        try:
            table = read_for(model, read_bytes(arguments.table), arguments.table.name, options)
        except AmbiguousFile as question:
            flag = f"--{question.option.replace('_', '-')}"
            offers = (f"{flag} {value!r} ({label})" for value, label in question.choices.items())
            raise InputError(f"{question.cause} Add {' or '.join(offers)}.") from question
        reasons = arguments.reasons * arguments.most_reasons
        scored = score(model, table.frame, reasons, high_is_good, arguments.any_scale)
    frame = scored.frame
    save(
        output, frame.to_parquet(index=False) if suffix == ".parquet" else to_csv(frame, _DELIMITERS[suffix])
    )
    for note in (*table.notes, *scored.notes):
        print(note, file=sys.stderr)
    print(f"Scored {len(frame):,} row{'s' * (len(frame) != 1)} into {output}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="upslope predict", description="Score new rows with a saved model.")
    parser.add_argument("model", type=Path, metavar="MODEL", help="from the Share page, or from save_model")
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
    group = parser.add_argument_group("only needed where TABLE is ambiguous")
    group.add_argument("--sheet", metavar="NAME")
    group.add_argument("--encoding", metavar="NAME")
    group.add_argument("--delimiter", type=lambda text: text.replace("\\t", "\t"), metavar="CHARACTER")
    group.add_argument("--header-row", type=int, metavar="N", help="counted from 1; 0 for none")
    group.add_argument("--decimal", choices=get_args(reading.Decimal), metavar="MARK", help=". or ,")
    group.add_argument("--date-order", choices=get_args(reading.DateOrder))
    group.add_argument("--stray-text", choices=get_args(reading.StrayText), help="words among numbers")
    group.add_argument("--uneven-rows", choices=get_args(reading.UnevenRows), help="rows with too few cells")
    return parser
