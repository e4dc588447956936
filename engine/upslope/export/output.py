"""Writing a result to a path that a user gave."""

import os
from pathlib import Path

from upslope.errors import InputError
from upslope.files import expanded, write_atomically


def save(path: str | os.PathLike[str], content: bytes) -> None:
    """Write atomically. Through a symbolic link, write the file that the link names."""
    try:
        write_atomically(require_writable(path), content)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another place.") from error


def require_writable(path: str | os.PathLike[str], *inputs: Path | None) -> Path:
    """The real path of a result, which must not be any of the files that it is made from."""
    real = Path(os.path.realpath(expanded(path)))
    if not os.access(real.parent, os.W_OK) or not real.parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: its folder is missing or read-only. Choose another.")
    if os.access(real, os.F_OK):
        if not real.is_file():
            raise InputError(f"Cannot write {str(path)!r}: it is a folder or a device. Give a file's name.")
        sources = (expanded(source) for source in inputs if source)
        if any(os.access(source, os.F_OK) and real.samefile(source) for source in sources):
            raise InputError(f"Writing {str(path)!r} would overwrite an input. Choose another name for it.")
    return real
