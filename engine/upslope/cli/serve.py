"""`upslope [FILE] [--port N]`: serve the dashboard."""

import argparse
import os
from pathlib import Path

from upslope.errors import InputError
from upslope.files import app_folder
from upslope.processes import end_with

# How the server learns of each file, by its name in `Files`.
FILE_VARIABLES = {
    "data": "UPSLOPE_FILE",
    "experiment": "UPSLOPE_EXPERIMENT",
    "model": "UPSLOPE_MODEL",
    "test": "UPSLOPE_TEST",
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="upslope",
        description="Serve the Upslope dashboard.",
        epilog="Other commands, each with its own --help: upslope export, fetch, predict, report and verify.",
    )
    parser.add_argument("data", nargs="?", type=Path, metavar="FILE", help="a table to open for every viewer")
    parser.add_argument("--experiment", type=Path, metavar="FILE", help="a saved experiment to open")
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="a model to review, which every viewer sees"
    )
    parser.add_argument("--test", type=Path, metavar="FILE", help="a second table, with the test rows")
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free port from 8501")
    parser.add_argument("--address", help="where to listen; default: this computer only (127.0.0.1)")
    parser.add_argument("--parent", type=int, help=argparse.SUPPRESS)  # a process that it must not outlive
    arguments = parser.parse_args(argv)
    if arguments.parent:
        end_with(arguments.parent)

    command = ["run", str(app_folder() / "app.py")]
    if (arguments.model or arguments.test) and not (arguments.data or arguments.experiment):
        raise InputError("--model and --test go with a table. Give its FILE too.")
    for name, variable in FILE_VARIABLES.items():
        if path := getattr(arguments, name):
            if not path.is_file():
                raise InputError(f"There is no file {str(path)!r}. Check the path, or see --help.")
            os.environ[variable] = str(path.resolve())
    if arguments.port is not None:
        if not 0 < arguments.port < 65536:
            raise InputError(f"There is no port {arguments.port}. Use a number from 1 to 65535.")
        command += ["--server.port", str(arguments.port)]
    if arguments.address:
        command += ["--server.address", arguments.address]
    elif not {"STREAMLIT_SERVER_ADDRESS", "STREAMLIT_SERVER_ALLOWED_HOSTS"} & os.environ.keys():
        # Keeps out a web page whose own host name has been pointed at this computer.
        command += ["--server.allowedHosts", "localhost", "--server.allowedHosts", "127.0.0.1"]

    from streamlit.web.cli import main as streamlit

    streamlit(command, prog_name="streamlit")
