"""`upslope fetch`: download tables now, to use them later without a network."""

import argparse

from upslope.cli.terminal import showing_progress
from upslope.errors import InputError


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="upslope fetch", description="Download tables for offline use.")
    parser.add_argument("names", nargs="+", metavar="NAME", help="california, king_county or an OpenML id")
    parser.add_argument("--refresh", action="store_true", help="download it even if it is already here")
    parser.add_argument(
        "--timeout", type=float, default=30, metavar="SECONDS", help="how long OpenML may stay silent (30)"
    )
    arguments = parser.parse_args(argv)
    if not arguments.timeout > 0:
        raise InputError(f"The time-out is {arguments.timeout:g}. Give a number of seconds above zero.")

    from upslope.data.loading import is_offline, load_table, resolve

    for name in arguments.names:
        resolve(name)  # a mistyped last name should not wait for the first download
    for name in arguments.names:
        with showing_progress():
            table = load_table(name, refresh=arguments.refresh, timeout=arguments.timeout)
        if not is_offline(name):
            raise InputError(f"{table.notes[-1]} Make your cache folder writable, with room, and try again.")
        print(f"{table.title}: {len(table.frame):,} rows, ready to use offline.", *table.notes, sep="\n")
