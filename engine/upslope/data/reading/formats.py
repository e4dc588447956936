"""Which format a file's first bytes show, once it is unpacked."""

import bz2
import gzip
import io
import re
import zipfile
import zlib

from upslope.data import limits
from upslope.data.reading.decoding import NO_DELIMITER, Dialect, sniff, to_utf8
from upslope.data.reading.delimited import read_delimited
from upslope.data.reading.layout import Grid
from upslope.data.reading.options import ReadOptions
from upslope.data.reading.parquet import read_parquet
from upslope.data.reading.stored import frame_grid, is_arff, read_arff, read_stata
from upslope.data.reading.workbook import sheet_as_csv
from upslope.errors import InputError


def read_grid(data: bytes, options: ReadOptions, literal: bool) -> Grid:
    data = _unpacked(data)
    notes: list[str] = []
    if data.startswith(b"PAR1\x15") or data[:4] == data[-4:] == b"PAR1":
        return read_parquet(data, literal)
    if re.match(rb"<stata_dta>|[f-s][\x01\x02]\x01", data):
        return frame_grid(read_stata(data), notes)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        data, sheet = sheet_as_csv(data, options.sheet, notes)
        grid = read_delimited(data, Dialect(","), options, notes, literal)
        grid.resolved["sheet"] = sheet
        return grid
    data, encoding = to_utf8(data, options.encoding, notes)
    if is_arff(data):
        grid = frame_grid(read_arff(data), notes)
    else:
        dialect = sniff(data, options.delimiter)
        grid = read_delimited(data, dialect, options, notes, literal)
        grid.resolved["delimiter"] = dialect.delimiter.strip(NO_DELIMITER) or None
        # Programs that write a decimal comma separate their cells with something else.
        grid.usual_decimal = "." if dialect.delimiter == "," else None
    grid.resolved["encoding"] = encoding
    return grid


def _unpacked(data: bytes) -> bytes:
    """The one file inside a gzip, bzip2 or zip archive. A workbook is a zip archive of several."""
    most = limits.MAX_BYTES + 1
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
        elif re.match(rb"BZh\d1AY&SY", data):
            data = bz2.BZ2File(io.BytesIO(data)).read(most)
        elif data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            files = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$|\.DS_Store$", name)]
            data = archive.open(files[0]).read(most) if len(files) == 1 else data
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            "The workbook or archive is cut short, damaged or locked with a password. Save it again."
        ) from error
    limits.check_unpacked(len(data), limits.MAX_BYTES)
    return data
