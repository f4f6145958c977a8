"""The `nuts` suite: run our sampler and its peers on each posterior."""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .install import PEERS, peers_python
from .nuts_figures import Contest, figures, leaders, table
from .processes import BenchmarkError, Line, build_bench, parse_lines, quiet_core, report, run_pinned

DESCRIPTION = "effective draws per second on posteriordb, against CmdStan, NumPyro, nutpie and stanli"
GRADIENT_FIGURES = (
    "gradient_over_hand",
    "recurrence_over_hand",
    "loop_over_vector",
    "tenfold_rows_time",
    "memory_over_data",
)
"""Our bench measures these by itself."""
PARALLEL_MODEL = "irt_2pl-irt_2pl"
PARALLEL_TURNS = 9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--models",
        type=lambda text: text.split(","),
        help="posteriors, comma-separated (default: all, and the figures that need no peer)",
    )
    add("--all-peers", action="store_true", help="run every peer, not only each posterior's two leaders")
    add("--seed", type=_seed, default=1, metavar="N", help="seed for both sides (default: 1)")
    add("--out", type=Path, metavar="FILE", help="write the JSON line of every run here")


def run(args: argparse.Namespace) -> dict[str, float]:
    baseline = parse_lines((PEERS / "baseline.jsonl").read_text())
    known = _distinct(baseline, "model")
    models = list(dict.fromkeys(args.models or known))
    data = args.data.resolve() / "posteriordb"
    _check_inputs(models, known, data)
    if args.out and not _can_replace(args.out):
        raise BenchmarkError(f"--out needs a regular file in an existing folder, not {args.out}")
    arena = Arena(peers_python(), build_bench("posteriordb"), data, args.seed, quiet_core())

    contests: list[Contest] = []
    for number, model in enumerate(models, 1):
        peers = _distinct(baseline, "peer") if args.all_peers else leaders(baseline, model)
        report(f"[{number}/{len(models)}] {model}: ppl, {', '.join(peers)}")
        contests.append(arena.contest(model, peers))
        if args.out:
            _save(contests, args.out)

    report(f"\n{table(contests, baseline)}\n")
    for contest in contests:
        for caveat in contest.caveats():
            report(f"warning: {contest.model}: {caveat}")
    if len(models) < len(known):
        report(f"warning: the figures cover only {len(models)} of the {len(known)} posteriors")
    return figures(contests) | (arena.own_figures() if args.models is None else {})


@dataclass(frozen=True)
class Arena:
    """What all runs share."""

    python: Path
    bench: Path
    data: Path
    seed: int
    core: int

    def contest(self, model: str, peers: list[str]) -> Contest:
        theirs = [
            self.python,
            PEERS / "run.py",
            "--data",
            self.data,
            "--seeds",
            self.seed,
            "--core",
            self.core,
        ]
        return Contest(
            model=model,
            has_reference=(self.data / model / "reference.json").is_file(),
            ours=self._run("ppl", model, self._ours()),
            without_rewrites=self._run("ppl", model, self._ours("--no-rewrites")) | {"rewrites": False},
            peers=[self._run(peer, model, [*theirs, "--peers", peer]) for peer in peers],
        )

    def own_figures(self) -> dict[str, float]:
        found = {}
        for name in GRADIENT_FIGURES:
            match run_pinned(list(map(str, self._ours("--figures", name))), self.core):
                case [{"value": float(value)}], 0:
                    found[name] = value
                case _:
                    raise BenchmarkError(f"measuring {name} failed")
        return found | {"two_core_speedup": self._two_core_speedup()}

    def _two_core_speedup(self) -> float:
        """The two take turns, so that a busy machine slows both alike."""
        cores = sorted(os.sched_getaffinity(0))[-2:]
        if len(cores) < 2:
            raise BenchmarkError(
                "two_core_speedup needs two cores; choose posteriors with --models to do without"
            )

        def seconds(threads: int) -> float:
            line = self._run("ppl", PARALLEL_MODEL, self._ours("--threads", threads), cores)
            if line["status"] != "ok":
                raise BenchmarkError(f"{PARALLEL_MODEL} failed on {threads} threads")
            return float(line["sample_s"])

        return median(seconds(1) / seconds(2) for _ in range(PARALLEL_TURNS))

    def _ours(self, *options: object) -> list[object]:
        # Cargo passes `--bench` to every bench that it runs.
        return [self.bench, self.data, "--seed", self.seed, "--bench", *options]

    def _run(self, peer: str, model: str, command: list[object], cores: list[int] | None = None) -> Line:
        """Return the run's line, which says "failed" if the command crashed or did not print exactly one."""
        lines, status = run_pinned([*map(str, command), "--models", model], *(cores or [self.core]))
        match [line for line in lines if (line.get("peer"), line.get("model")) == (peer, model)]:
            case [line]:
                return line if status == 0 else line | {"status": "failed"}
            case _:
                return {"peer": peer, "model": model, "seed": self.seed, "status": "failed"}


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError("every peer must accept the seed: use a whole number below 2^31")
    return int(text)


def _distinct(lines: list[Line], key: str) -> list[str]:
    return list(dict.fromkeys(line[key] for line in lines))


def _check_inputs(models: list[str], known: list[str], data: Path) -> None:
    for model in models:
        if model not in known:
            raise BenchmarkError(f"unknown posterior {model!r}; choose from {', '.join(known)}")
        if not (data / model / "data.json").is_file():
            raise BenchmarkError(f"no data.json in {data / model}; DATA_DIR must hold posteriordb/")


def _save(contests: list[Contest], path: Path) -> None:
    """Replace the file atomically, so that a stopped suite leaves the posteriors that it finished."""
    lines = (line for contest in contests for line in contest.lines())
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    staged.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    staged.replace(path)


def _can_replace(path: Path) -> bool:
    return not path.is_symlink() and (path.is_file() if path.exists() else path.parent.is_dir())
