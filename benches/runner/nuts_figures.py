"""From the runs of the `nuts` suite to its figures and its table."""

import math
from dataclasses import dataclass
from statistics import geometric_mean
from typing import TypeGuard

from .processes import BenchmarkError, Line

LEADERS = 2
MIN_CPU_SHARE = 0.95

GAUSSIAN_LINEAR = frozenset(
    {
        "arK-arK",
        "diamonds-diamonds",
        "earnings-earn_height",
        "earnings-logearn_interaction",
        "kidiq-kidscore_interaction",
        "kidiq-kidscore_momiq",
        "kidiq_with_mom_work-kidscore_interaction_c",
        "kilpisjarvi_mod-kilpisjarvi",
        "mesquite-logmesquite",
        "mesquite-logmesquite_logvolume",
        "nes2000-nes",
        "sblrc-blr",
    }
)
"""The regressions that `speedup_beyond_linear` leaves out."""


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def _succeeded(line: Line) -> bool:
    return line.get("status") == "ok" and _is_number(line.get("ess_per_s")) and line["ess_per_s"] > 0


def _ranked(lines: list[Line]) -> list[Line]:
    return sorted(filter(_succeeded, lines), key=lambda line: -line["ess_per_s"])


def leaders(baseline: list[Line], model: str) -> list[str]:
    """Name the peers with the most effective draws per second on one posterior, best first."""
    return [line["peer"] for line in _ranked([line for line in baseline if line["model"] == model])[:LEADERS]]


@dataclass(frozen=True)
class Contest:
    """Our run and the peers' runs on one posterior."""

    model: str
    has_reference: bool
    ours: Line
    without_rewrites: Line
    peers: list[Line]

    def failure(self) -> str | None:
        """Say why the posterior cannot be scored, if it cannot."""
        if not (_succeeded(self.ours) and _succeeded(self.without_rewrites)):
            return "our run failed"
        if self.has_reference and not _is_number(self.ours.get("max_z")):
            return "our run has no finite max_z"
        return None if _ranked(self.peers) else "no peer succeeded"

    def lines(self) -> list[Line]:
        return [self.ours, self.without_rewrites, *self.peers]

    def best_peer(self) -> Line:
        return _ranked(self.peers)[0]

    def speedup(self, ours: Line) -> float:
        return ours["ess_per_s"] / self.best_peer()["ess_per_s"]

    def caveats(self) -> list[str]:
        """List what may have distorted the ratio."""
        absent = [line for line in self.peers if not _succeeded(line) and line.get("status") != "unsupported"]
        shared = [line for line in self.lines() if (line.get("cpu_share") or 1) < MIN_CPU_SHARE]
        return [f"{line['peer']} gave no result ({line.get('status')})" for line in absent] + [
            f"{line['peer']} had only {line['cpu_share']:.0%} of its core" for line in shared
        ]


def figures(contests: list[Contest]) -> dict[str, float]:
    """Compute each figure that has a posterior to go on. One failure forfeits them all."""
    if failures := [f"{contest.model}: {contest.failure()}" for contest in contests if contest.failure()]:
        raise BenchmarkError("no figures, because of\n  " + "\n  ".join(failures))
    errors = [contest.ours["max_z"] for contest in contests if contest.has_reference]
    speedups = [contest.speedup(contest.ours) for contest in contests]
    beyond_linear = [each.speedup(each.ours) for each in contests if each.model not in GAUSSIAN_LINEAR]
    found = {
        "max_z": max(errors, default=None),
        "speedup_geomean": geometric_mean(speedups),
        "speedup_beyond_linear": geometric_mean(beyond_linear) if beyond_linear else None,
        "speedup_min": min(speedups),
        "speedup_without_rewrites": geometric_mean(each.speedup(each.without_rewrites) for each in contests),
        "max_spread_z": max(
            filter(_is_number, (each.ours.get("max_spread_z") for each in contests)), default=None
        ),
    }
    return {name: value for name, value in found.items() if value is not None}


def table(contests: list[Contest], baseline: list[Line]) -> str:
    """Lay out one Markdown row for each posterior: effective draws per second, then our other figures.

    A peer that was not run shows its figure from the baseline, in brackets.
    """
    peers = sorted({line["peer"] for contest in contests for line in (*contest.peers, *baseline)})
    heading = ["Posterior", *peers, "ppl", "Ratio", "Rewrites off", "ns/gradient", "max_z", "Divergences"]
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    rows = [heading, rule, *(_cells(contest, peers, baseline) for contest in contests)]
    return "\n".join(f"| {' | '.join(row + [''] * (len(heading) - len(row)))} |" for row in rows)


def _cells(contest: Contest, peers: list[str], baseline: list[Line]) -> list[str]:
    if failure := contest.failure():
        return [contest.model, f"**{failure}**"]
    ours, rates = contest.ours, {line["peer"]: _rate(line["ess_per_s"]) for line in _ranked(contest.peers)}
    for line in _ranked([line for line in baseline if line["model"] == contest.model]):
        if all(run["peer"] != line["peer"] for run in contest.peers):
            rates[line["peer"]] = f"({_rate(line['ess_per_s'])})"
    return [
        contest.model,
        *(rates.get(peer, "-") for peer in peers),
        _rate(ours["ess_per_s"]),
        f"{contest.speedup(ours):.1f}",
        f"{contest.speedup(contest.without_rewrites):.1f}",
        f"{ours['ns_per_gradient']:,.0f}",
        f"{ours['max_z']:.2f}" if contest.has_reference else "-",
        str(ours["divergences"]),
    ]


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
