"""Run a benchmark suite and its peers back to back. Only the figures go to stdout, as JSON lines."""

import argparse
import json
from pathlib import Path
from typing import Protocol

from . import applied, deep, graphical, language, methods, neural, nuts, sequence, workflow
from .processes import BenchmarkError, report


class Suite(Protocol):
    """What a suite's module defines."""

    DESCRIPTION: str

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add the suite's own options."""

    def run(self, args: argparse.Namespace) -> dict[str, float]:
        """Return the figures by name, or raise `BenchmarkError`."""


SUITES: dict[str, Suite] = {
    "nuts": nuts,
    "neural": neural,
    "language": language,
    "methods": methods,
    "workflow": workflow,
    "graphical": graphical,
    "sequence": sequence,
    "applied": applied,
    "deep": deep,
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    commands = parser.add_subparsers(dest="suite", metavar="SUITE", required=True)
    for name, suite in SUITES.items():
        command = commands.add_parser(name, help=suite.DESCRIPTION, description=suite.DESCRIPTION)
        command.add_argument("data", metavar="DATA_DIR", type=Path, help="folder of data sets")
        suite.add_arguments(command)
    args = parser.parse_args(arguments)
    try:
        figures = SUITES[args.suite].run(args)
    except (BenchmarkError, OSError) as error:
        report(f"error: {error}")
        return 1
    for name, value in figures.items():
        print(json.dumps({"figure": name, "value": value}, allow_nan=False))
    return 0
