"""Finding the files that ship with Upslope, and writing one so that a crash never leaves half of it."""

import os
import secrets
import shutil
from importlib.resources import files
from pathlib import Path

from upslope.errors import InputError


def app_folder() -> Path:
    """Where app.py and data_cache are: at the top of a clone, or in the installed `upslope_app`."""
    clone = Path(__file__).parents[2]
    if (clone / "pages" / "_shell.py").is_file():
        return clone
    return Path(str(files("upslope_app.pages"))).parent


def expanded(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. Unlike pathlib, this leaves a name such as ~draft.csv alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def model_file_bytes(path: str | os.PathLike[str], most: int = -1) -> bytes:
    try:
        with expanded(path).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError(f"Cannot open {str(path)!r}: {error.strerror}. Give a model file's path.") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content` or, if this raises OSError, whatever it held before."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():  # A file that others could not read stays so.
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
