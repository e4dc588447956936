"""The process in which the `openml` client runs. It reads one request and answers in pickles on stdout."""

import errno
import pickle
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
import requests

from upslope.data.openml_download import Status, Unreachable
from upslope.data.openml_files import DataFiles
from upslope.errors import InputError, listed
from upslope.processes import end_with

_BAD_KEY = 103  # OpenML's code for "Authentication failed"


def main() -> None:
    end_with(int(sys.argv[1]))
    openml_id, refresh, timeout, settings = pickle.load(sys.stdin.buffer)
    sys.stdout = sys.stderr  # anything that the client prints must stay out of the answer
    try:
        _configure(settings)
        _send(_table(openml_id, refresh, timeout))
    except Exception as error:
        _send(_explained(error, openml_id))


def _send(message: object) -> None:
    assert sys.__stdout__
    pickle.dump(message, sys.__stdout__.buffer)
    sys.__stdout__.flush()


def _configure(settings: dict[str, Any] | None) -> None:
    try:
        from openml import config
    except OSError:
        raise
    except Exception as error:
        raise InputError(
            "The OpenML client could not start. Check its configuration file, named 'config', "
            "in ~/.config/openml or ~/.openml."
        ) from error
    if settings:
        config.server, config.apikey = settings["server"], settings["apikey"]
        config.set_root_cache_directory(settings["cachedir"])
        config.set_retry_policy(settings["retry_policy"], settings["connection_n_retries"])


def _table(openml_id: int, refresh: bool, timeout: float) -> pd.DataFrame:
    from openml import config, datasets

    _send(Status(0.05, "Contacting OpenML", waiting=True))
    # The client's object lacks the status and the Parquet address, and cannot be made without an ARFF one.
    # So they are read from the description that it saves.
    try:
        datasets.get_dataset(openml_id, download_data=False, force_refresh_cache=refresh)
    except KeyError as error:
        if error.args != ("oml:url",):
            raise
    folder = Path(config.get_cache_directory(), "datasets", str(openml_id))
    description = ElementTree.fromstring((folder / "description.xml").read_text("utf-8"))
    fields = [(field.tag.rpartition("}")[2], (field.text or "").strip()) for field in description]
    about = dict(fields)
    frame = DataFiles(about, folder, config.apikey, config.connection_n_retries, timeout, _send).table()

    ignored = [text for name, text in fields if name in ("row_id_attribute", "ignore_attribute")]
    dropped = [name for name in dict.fromkeys(ignored) if name in frame.columns]
    notes = [f"Left out, as OpenML advises: {listed(dropped)}."] if dropped else []
    if about.get("status") == "deactivated":
        notes.insert(0, "OpenML has deactivated this dataset, which may be faulty. Look for a newer version.")
    elif about.get("status") == "in_preparation":
        notes.insert(0, "OpenML lists this dataset as in preparation, so it has not been checked yet.")
    licence = f", licence: {about['licence']}" if about.get("licence") else ""
    frame = frame.drop(columns=dropped)
    frame.attrs = {
        "title": f"{about['name']} (OpenML {openml_id})",
        "credit": f"OpenML dataset {openml_id}, {about['name']}, version {about['version']}{licence}.",
        "target": about.get("default_target_attribute"),
        "ignored": ",".join(text for text in ignored if text not in dropped),
        "notes": notes,
    }
    return frame


def _explained(error: Exception, openml_id: int) -> InputError:
    """The client's own messages are never quoted: their addresses can hold the user's API key."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, requests.RequestException):
        return Unreachable("the connection failed or was cut")
    if isinstance(cause := error.__cause__ or error, OSError) and not isinstance(cause, ConnectionError):
        problem = "the disk is full" if cause.errno == errno.ENOSPC else str(cause.strerror).lower()
        return InputError(
            f"The download could not be saved in the OpenML client's cache: {problem}. "
            "Free some space, or set OPENML_CACHE_DIR to another folder."
        )
    from openml import exceptions

    if isinstance(error, exceptions.OpenMLServerNoResult):
        return InputError(f"OpenML has no dataset {openml_id}. Check the id on the dataset's page.")
    if isinstance(error, exceptions.OpenMLPrivateDatasetError | exceptions.OpenMLNotAuthorizedError):
        return InputError(
            f"OpenML dataset {openml_id} is private. Put your API key in the client's settings."
        )
    if not isinstance(error, exceptions.OpenMLServerException):
        return Unreachable("it answered with an error, or with something other than a dataset")
    if error.code == _BAD_KEY:
        return InputError(
            "OpenML does not accept your API key. Renew or remove `apikey` in the client's configuration "
            "file, named 'config', in ~/.config/openml or ~/.openml. Public datasets need no key."
        )
    return InputError(
        f"OpenML answered with its error {error.code} for dataset {openml_id}. Try again later, "
        "or choose another dataset."
    )


if __name__ == "__main__":
    main()
