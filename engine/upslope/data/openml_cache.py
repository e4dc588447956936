"""Downloaded OpenML tables, kept as Parquet so that opening one needs neither the network nor the client."""

import configparser
import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from platformdirs import user_cache_path

from upslope.files import write_atomically


def read(openml_id: int) -> pd.DataFrame | None:
    """None if the table was never kept, or if its file is damaged."""
    try:
        return pd.read_parquet(location(openml_id), page_checksum_verification=True)
    except (OSError, ValueError, pa.ArrowException):
        return None


def write(openml_id: int, frame: pd.DataFrame) -> None:
    path = location(openml_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, frame.to_parquet(compression="zstd", write_page_checksum=True))


def location(openml_id: int) -> Path:
    """Each server has its own folder, because the same id means another table on another server."""
    server = hashlib.sha256(_server().rstrip("/").encode()).hexdigest()[:12]
    return user_cache_path("upslope") / "openml" / server / f"{openml_id}.parquet"


def loaded_config() -> Any:
    """`openml.config` if this program has imported the client. It is not a module in every version."""
    return getattr(sys.modules.get("openml"), "config", None)


def _server() -> str:
    """The server that the client would use, found without the seconds that importing it takes."""
    if config := loaded_config():
        return str(config.server)
    folder = Path("~/.openml")
    if sys.platform == "linux":
        folder = Path(os.environ.get("XDG_CONFIG_HOME", "~/.config"), "openml")
    settings = configparser.RawConfigParser({"server": "https://www.openml.org/api/v1/xml"})
    # No file means the default. A faulty one is reported by the download, if one is needed.
    with suppress(OSError, ValueError, configparser.Error):
        settings.read_string("[DEFAULT]\n" + (folder.expanduser() / "config").read_text())
    return settings.defaults()["server"]
