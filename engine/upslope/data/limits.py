"""The limits on a table's size, and the checks that refuse a larger one."""

from upslope.errors import InputError

MEGABYTE = 2**20
MAX_BYTES = 200 * MEGABYTE
MAX_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_ROWS = 2_000_000
MAX_COLUMNS = 500
MAX_ROW_BYTES = MEGABYTE
CELL_BYTES = 8


class TooLarge(InputError):
    """The table is past a limit, so that another format of it would be refused too."""


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(
            f"The file is larger than the limit of {MAX_BYTES // MEGABYTE} MB. "
            "Save fewer rows or columns, or save it as Parquet, which is smaller."
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(
            f"The table has more than the limit of {MAX_COLUMNS} columns. Save only those that you need."
        )
    if rows > MAX_ROWS:
        raise TooLarge(f"The table has more than the limit of {MAX_ROWS:,} rows. Save a sample of them.")


def check_unpacked(size: int, limit: int | None = None) -> None:
    """`size` is the bytes of a file once unzipped, or of a table in memory."""
    if size > (limit := limit or MAX_UNPACKED_BYTES):
        raise TooLarge(
            f"Once unpacked, the file is larger than the limit of {limit // MEGABYTE:,} MB. "
            "Save fewer rows or columns."
        )
