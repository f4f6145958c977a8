"""Run our side and a peer's on one core, and compare them."""

import statistics
from collections.abc import Callable

from .processes import BenchmarkError, Line, quiet_core, report, run_lines


def side(*command: object) -> Callable[..., Line]:
    """A function that runs `command` with more arguments, and returns its first line."""
    return lambda *arguments: run_lines([str(own) for own in (*command, *arguments)], quiet_core())[0]


def speedup(what: str, ours: Line, theirs: Line) -> float:
    """Their median time over ours, if any answers agree."""
    for a, b in zip(ours.get("answers", []), theirs.get("answers", []), strict=True):
        if not abs(a - b) <= 1e-6 * max(abs(b), 1):
            raise BenchmarkError(f"{what}: the two sides disagree, with {a} against {b}")
    own, other = (statistics.median(line["seconds"]) for line in (ours, theirs))
    report(f"{what}: {own:.3f} s against {other:.3f} s")
    return float(other / own)
