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
