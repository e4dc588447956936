"""A text file's encoding and dialect, as chardet and CleverCSV see them."""

import codecs
import re
from dataclasses import dataclass

import chardet
import clevercsv

from upslope.data.reading.cells import excerpt
from upslope.data.reading.options import DELIMITERS, AmbiguousFile
from upslope.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949")
# A table holds too little prose to tell the Latin code pages apart, and the Western one is the commonest.
_LEAST_CONFIDENCE = 0.05
NO_DELIMITER = "\x1f"  # of a single column
_SNIFFED_LINES = 40
_SNIFFED_BYTES = 20_000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None


def to_utf8(data: bytes, encoding: str | None, notes: list[str]) -> tuple[bytes, str]:
    """The text, and the encoding that it had."""
    if encoding is None:
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_UNICODE + _WINDOWS)
        if found["encoding"] is None:
            raise InputError("This is a binary file, not a table. Save the table as CSV, Excel or Parquet.")
        encoding = found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else "Windows-1252"
    try:
        text = data.decode(encoding)
    except ValueError as error:
        raise InputError(
            f"The file is not valid {encoding} text throughout, so it may be cut short or damaged. "
            "Save it again as UTF-8, or give its encoding."
        ) from error
    if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
        return data.removeprefix(codecs.BOM_UTF8), "utf-8"
    accented = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text[:_SNIFFED_BYTES])
    example = f", which gives {excerpt([accented[0]])}" if accented else ""
    notes.append(f"Read the text as {encoding}{example}.")
    return text.removeprefix("\ufeff").encode(errors="replace"), encoding


def sniff(data: bytes, delimiter: str | None) -> Dialect:
    start = data.lstrip()[:_SNIFFED_BYTES].decode(errors="ignore").replace("\0", "")
    if re.match(r'<(\?xml|!doctype|html|table)|[{\[]\s*[{\["]|\{\\rtf', start, re.IGNORECASE):
        raise InputError(
            "The file holds a web page, XML, JSON or other markup, not rows of cells. "
            "Save the table as CSV, Excel or Parquet."
        )
    lines = [line for line in start.splitlines() if line.strip()]
    text = "\n".join(lines[: max(1, len(lines) - (len(data) > _SNIFFED_BYTES))][:_SNIFFED_LINES])
    declared = re.match(r'"?sep=([,;\t|])', text)
    if not (marks := delimiter or (declared[1] if declared else _possible_delimiters(text))):
        return Dialect(NO_DELIMITER)
    found = clevercsv.Detector().detect(text, delimiters=marks)
    if not found and len(marks) > 1:
        choices = {mark: f"the separator is the {DELIMITERS[mark]}" for mark in marks}
        raise AmbiguousFile("The cells could be separated in more than one way.", "delimiter", choices)
    if not found or not found.delimiter:
        usual = (mark for mark in marks if 2 * text.count(mark) > text.count("\n"))
        return Dialect(delimiter or next(usual, NO_DELIMITER))
    quote = "'" if found.quotechar == "'" and b'"' not in data else '"'
    return Dialect(found.delimiter, quote, "\\" if found.escapechar == "\\" and '\\"' in text else None)


def _possible_delimiters(text: str) -> str:
    """CleverCSV knows no decimal commas, and would split a column of names at its spaces."""
    lines = (text := re.sub(r'"[^"\n]*"', "x", text)).split("\n")
    if re.fullmatch(r"[^,;\t|\n]*(\n-?[\d.]+(,\d+)?)+", text):
        return ""
    marks = "".join(mark for mark in "\t;,|" if mark in text)
    is_grid = any(len({line.count(mark) for line in lines}) == 1 for mark in "\t;" if mark in marks)
    if is_grid and len(lines) > 1 and not re.search(r"(?<!\d),(?! )|,(?![\d ])", text):
        return marks.replace(",", "")  # As in "Price, EUR" above 1,5.
    names, *widths = (len(line.split()) for line in lines)
    is_spaced = names > 1 and set(widths) in ({names}, {names + 1})
    return " " if is_spaced and all(2 * text.count(mark) <= len(lines) for mark in marks) else marks
