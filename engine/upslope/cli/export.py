"""`upslope export MODEL -o FILE`: write a saved model as SQL, ONNX or a LightGBM file."""

import argparse
import sys
from pathlib import Path

from upslope.export.portable import DIALECTS
from upslope.files import model_file_bytes, require_writable, save


def main(argv: list[str]) -> None:
    arguments = _parser().parse_args(argv)
    output = arguments.output
    require_writable(output, arguments.model)

    from upslope.export.model_file import open_model
    from upslope.export.portable.exporting import check_note, exported, rows_file_name

    model = open_model(model_file_bytes(arguments.model), arguments.model.name)
    result = exported(model, output.suffix, arguments.dialect, arguments.source_columns)
    tests = output.with_name(rows_file_name(output.name, result))
    require_writable(tests, arguments.model)
    save(output, result.content)
    save(tests, result.test_rows)
    print("\n".join(result.notes), file=sys.stderr)
    print(f"Wrote {output}. {check_note(output.name, str(tests))}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="upslope export", description="Write a saved model so that it runs without Upslope."
    )
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a saved Upslope, XGBoost or LightGBM model"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help=".sql, .onnx, or .txt for LightGBM"
    )
    parser.add_argument(
        "--dialect",
        metavar="NAME",
        help=f"of SQL: {', '.join(filter(None, DIALECTS))}; default: {DIALECTS[None]}",
    )
    parser.add_argument(
        "--source-columns",
        action="store_true",
        help="for a preset: take its source's columns, and work the derived ones out",
    )
    return parser
