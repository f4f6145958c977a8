"""The `neural` suite: SVI, Bayes by Backprop and the VAE, beside NumPyro."""

import argparse
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .install import PEERS, gpu_python, peers_python
from .processes import BenchmarkError, Line, build_bench, report, run_pinned

DESCRIPTION = "SVI, Bayes by Backprop and the VAE against NumPyro; on a GPU, the VAE and batched NUTS"
GPUS = ("wgpu", "cuda", "vulkan")
CPU_CASES = ["svi", "vae", "concrete", "fashion"]
GPU_CASES = ["vae", "chains"]
SHARED_OPTIONS = ("images", "seed", "svi_steps", "vae_epochs", "vae_batch", "chains")
"""Options that both sides take, and for which they have the same defaults."""
SVI_SLACK = 10.0
"""Nats by which our ELBO of radon may trail. Past that, the two sides did not do the same job."""


def _number(line: Line, key: str) -> float:
    value = line.get(key)
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise BenchmarkError(f"{line['peer']} gave no finite {key} for {line['case']}")
    return value


def _speedup(ours: Line, theirs: Line, work: str) -> float:
    """The ratio of the two sides' `work` per second."""
    ours_rate, theirs_rate = (_number(line, work) / _number(line, "seconds") for line in (ours, theirs))
    return ours_rate / theirs_rate


def _svi(ours: Line, theirs: Line) -> dict[str, float]:
    if (gap := _number(theirs, "elbo") - _number(ours, "elbo")) > SVI_SLACK:
        raise BenchmarkError(f"our ELBO of radon trails NumPyro's by {gap:.1f} nats")
    return {"svi_speedup": _speedup(ours, theirs, "steps")}


def _vae(ours: Line, theirs: Line) -> dict[str, float]:
    if ours["steps"] != theirs["steps"]:
        raise BenchmarkError(f"our VAE took {ours['steps']} steps, and NumPyro's {theirs['steps']}")
    gap = _number(theirs, "elbo") - _number(ours, "elbo")
    return {"vae_elbo_gap": gap, "vae_speedup": _speedup(ours, theirs, "steps")}


CONTESTS: dict[str, Callable[[Line, Line], dict[str, float]]] = {
    "svi": _svi,
    "vae": _vae,
    "chains": lambda ours, theirs: {"chains_speedup": _speedup(ours, theirs, "min_ess_bulk")},
}
SCORES = {"concrete": ("bbb_concrete_ll", "log_likelihood"), "fashion": ("bbb_fashion_accuracy", "accuracy")}
"""For each case that has no peer, its figure and the field that holds it."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", default="flex:f32", help="for the VAE, Fashion-MNIST and the chains (default: flex:f32)")
    add(
        "--cases",
        type=lambda text: text.split(","),
        help=f"comma-separated (default: {','.join(CPU_CASES)}; on a GPU, {','.join(GPU_CASES)})",
    )
    add("--images", type=_absolute, metavar="DIR", help="Fashion-MNIST (default: where Debian installs it)")
    add("--seed", type=int, metavar="N", help="seed for both sides (default: 1)")
    add("--svi-steps", type=int, metavar="N", help="steps on radon (default: 20000)")
    add("--vae-epochs", type=int, metavar="N", help="epochs of the VAE (default: 5)")
    add("--vae-batch", type=int, metavar="N", help="images in each of its batches (default: 200)")
    add("--chains", type=int, metavar="N", help="chains of logistic regression (default: 1024)")
    add("--bench", type=_absolute, metavar="FILE", help="our bench, already built (default: build it)")
    add("--python", type=_absolute, metavar="FILE", help="a Python that has NumPyro (default: install one)")


def run(args: argparse.Namespace) -> dict[str, float]:
    backend = args.device.split(":")[0]
    on_gpu = backend in GPUS
    cases = list(dict.fromkeys(args.cases or (GPU_CASES if on_gpu else CPU_CASES)))
    for case in cases:
        if case not in CONTESTS | SCORES:
            raise BenchmarkError(f"unknown case {case!r}; choose from {', '.join(CONTESTS | SCORES)}")
    if not args.data.is_dir():
        raise BenchmarkError(f"{args.data} is not a folder; DATA_DIR must hold posteriordb/ and uci/")
    given = {name: getattr(args, name) for name in SHARED_OPTIONS if getattr(args, name) is not None}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    arena = Arena([str(args.data.resolve()), *options], on_gpu)
    bench = args.bench or build_bench("neural", *([] if backend == "native" else [backend]))

    figures: dict[str, float] = {}
    for case in cases:
        ours = arena.run("ppl", case, [str(bench), "--device", args.device])
        if case in SCORES:
            figure, field = SCORES[case]
            figures[figure] = _number(ours, field)
            continue
        gpu = arena.uses_gpu(case)
        python = args.python or (gpu_python() if gpu else peers_python())
        peer = [str(python), str(PEERS / "neural.py"), "--platform", "cuda" if gpu else "cpu"]
        figures |= CONTESTS[case](ours, arena.run("numpyro", case, peer))
    return figures


@dataclass(frozen=True)
class Arena:
    """What all runs share."""

    arguments: list[str]
    on_gpu: bool

    def uses_gpu(self, case: str) -> bool:
        return self.on_gpu and case != "svi"

    def cores(self, case: str) -> list[int]:
        """The last cores, because the first takes most of the interrupts. A GPU run has them all."""
        available = sorted(os.sched_getaffinity(0))
        return available if self.uses_gpu(case) else available[-1 if case == "svi" else -2 :]

    def run(self, peer: str, case: str, command: list[str]) -> Line:
        cores = self.cores(case)
        report(f"{case}: {peer}, on {len(cores)} of the cores")
        match run_pinned([*command, *self.arguments, "--cases", case], *cores):
            case [line], 0:
                report(json.dumps(line))
                return line
            case _:
                raise BenchmarkError(f"the run of {case} by {peer} failed")


def _absolute(text: str) -> Path:
    """Links stay, because a virtual environment's Python is one."""
    return Path(text).absolute()
