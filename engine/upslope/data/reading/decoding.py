"""A text file's encoding and dialect, as chardet and CleverCSV see them."""

import codecs
import re
from dataclasses import dataclass
from itertools import compress, pairwise

import chardet
import clevercsv
import pyarrow as pa

from upslope.data import limits
from upslope.data.reading.cells import TEXT, excerpt
from upslope.errors import InputError
from upslope.kernels.parallel import run_tasks

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949")
# A table holds too little prose to tell the Latin code pages apart, and the Western one is the commonest.
_LEAST_CONFIDENCE = 0.05
_SNIFFED_LINES = 40
_SNIFFED_BYTES = 20_000
PIECE_BYTES = 2 * limits.MEGABYTE
_LINE_FEED = re.compile(b"\n")
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None


def to_utf8(data: memoryview, encoding: str | None, notes: list[str]) -> memoryview:
    invalid = _invalid_pieces(data)
    is_utf8 = not invalid
    if encoding is None:
        examined = bytes(data[: _SNIFFED_BYTES if is_utf8 else invalid[0].stop + PIECE_BYTES])
        found = chardet.detect(examined, max_bytes=len(examined), include_encodings=_UNICODE + _WINDOWS)
        if found["encoding"] is None:
            raise InputError("This is a binary file, not a table. Save the table as CSV, Excel or Parquet.")
        encoding = found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else "Windows-1252"
        # Text in a code page is hardly ever valid UTF-8 as well, whereas UTF-16 often is.
        if is_utf8 and not codecs.lookup(encoding).name.startswith("utf"):
            encoding = "utf-8"
    if is_utf8 and codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
        return data[3:] if bytes(data[:3]) == codecs.BOM_UTF8 else data
    try:
        text = str(data, encoding)
    except ValueError as error:
        raise InputError(
            f"The file is not valid {encoding} text throughout, so it may be compressed, cut short or "
            "damaged. Save it again as UTF-8, or give its encoding."
        ) from error
    accented = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text[:_SNIFFED_BYTES])
    example = f", which gives {excerpt([accented[0]])}" if accented else ""
    notes.append(f"Read the text as {encoding}{example}.")
    return memoryview(text.removeprefix("\ufeff").encode(errors="replace"))


def _invalid_pieces(data: memoryview) -> list[slice]:
    """The pieces that are not UTF-8."""

    def is_invalid(piece: slice) -> bool:
        ends = pa.array([piece.start, piece.stop], pa.int64()).buffers()[1]
        try:
            pa.Array.from_buffers(TEXT, 1, [None, ends, pa.py_buffer(data)]).validate(full=True)
        except pa.ArrowInvalid:
            return True
        return False

    pieces = line_pieces(data, PIECE_BYTES)
    return list(compress(pieces, run_tasks(is_invalid, pieces)))


def line_pieces(data: memoryview, size: int) -> list[slice]:
    """Cut the text after a line feed about every `size` bytes."""
    ends = filter(None, (_LINE_FEED.search(data, at, at + size) for at in range(size, len(data), size)))
    return [slice(*cuts) for cuts in pairwise(sorted({0, *(end.end() for end in ends), len(data)}))]


def sniff(data: memoryview, delimiter: str | None) -> Dialect:
    start = bytes(data[: limits.MAX_ROW_BYTES]).lstrip()
    if re.match(rb'<(\?xml|!doctype|html|table)|[{\[]\s*[{\["]|\{\\rtf|@relation', start, re.IGNORECASE):
        raise InputError(
            "The file holds a web page, XML, JSON or other markup, not rows of cells. "
            "Save the table as CSV, Excel or Parquet."
        )
    lines = [line for line in start[:_SNIFFED_BYTES].decode(errors="ignore").splitlines() if line.strip()]
    lines = lines[: max(1, len(lines) - (len(start) > _SNIFFED_BYTES))][:_SNIFFED_LINES]
    text = "\n".join(lines).replace("\0", "")
    if declared := re.match(r'"?sep=([,;\t|])', text):
        delimiter = delimiter or declared[1]
    if not delimiter and re.fullmatch(r"[^,;\t|\n]*(\n-?[\d.]+(,\d+)?)+", text):
        return Dialect(_NO_DELIMITER)  # One column, whose commas are decimal.
    candidates = delimiter or _possible_delimiters(list(map(_unquoted, lines)))
    found = clevercsv.Detector().detect(text, delimiters=candidates) if candidates else None
    if not found or not found.delimiter:
        return Dialect(delimiter or _plain_delimiter(lines))
    quote = "'" if found.quotechar == "'" and b'"' not in start else '"'
    return Dialect(found.delimiter, quote, "\\" if found.escapechar == "\\" and '\\"' in text else None)


def _possible_delimiters(lines: list[str]) -> list[str]:
    """Commas, as in "Price, EUR" above 1,5, are part of the cells if another mark makes a grid of them."""
    present = sorted(set(",;\t|") & set("".join(lines)))
    for delimiter in {";", "\t"}.intersection(present):
        is_grid = len({line.count(delimiter) for line in lines}) == 1
        if (
            is_grid
            and len(lines) > 1
            and not any(re.search(r"(?<!\d),(?! )|,(?![\d ])", line) for line in lines)
        ):
            return [other for other in present if other != ","]
    return present


def _plain_delimiter(lines: list[str]) -> str:
    """For when CleverCSV finds no pattern: what most lines hold, or else spaces if they make a grid."""
    for delimiter in "\t;,|":
        if 2 * sum(delimiter in _unquoted(line) for line in lines) > len(lines):
            return delimiter
    widths = [len(_unquoted(line).split()) for line in lines]
    is_grid = len(set(widths[1:])) == 1 and widths[0] > 1 and widths[1] - widths[0] in (0, 1)
    return " " if is_grid else _NO_DELIMITER


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "x", line)
