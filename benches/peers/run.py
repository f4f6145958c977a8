#!/usr/bin/env python3
"""Time peer samplers on the reference posteriors: one JSON line per peer, model and seed."""

import argparse
import importlib
import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

# Peer name: (module, options of its `prepare`).
PEERS: dict[str, tuple[str, dict[str, bool]]] = {
    "cmdstan": ("peer_cmdstan", {}),
    "numpyro": ("peer_numpyro", {}),
    "nutpie": ("peer_nutpie", {}),
    "nutpie-lowrank": ("peer_nutpie", {"low_rank": True}),
    "stanli": ("peer_stanli", {}),
}
DEFAULT_PEERS = [peer for peer in PEERS if peer != "stanli"]
FIGURES = ("sample_s", "gradients", "min_ess_bulk", "ess_per_s", "ns_per_gradient", "divergences", "max_z")
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON", "STAN")
XLA_FLAGS = (
    "--xla_cpu_multi_thread_eigen=false",
    # Compile a loop that touches under 1.5 MB into one kernel instead of dispatching each
    # operation. This makes NumPyro several times faster on small models.
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1500000",
)


def names(text: str) -> list[str]:
    return text.split(",")


def seeds(text: str) -> list[int]:
    return [int(seed) for seed in names(text)]


def command_line() -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ppl-peers"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--peers",
        type=names,
        default=DEFAULT_PEERS,
        help=f"any of {','.join(PEERS)} (default: all but stanli)",
    )
    add("--models", type=names, help="posterior names, comma-separated (default: all)")
    add("--seeds", type=seeds, default=[1], help="seed values, comma-separated (default: 1)")
    add("--data", type=Path, required=True, help="folder that holds a folder for each posterior")
    add("--cache", type=Path, default=cache, help="folder for compiled files (default: %(default)s)")
    add("--time-limit", type=float, default=240, help="seconds of sampling per run (default: 240)")
    add("--core", type=int, default=max(os.sched_getaffinity(0)), help="core to pin to (default: the last)")
    return parser


def confine(core: int, cache: Path) -> None:
    """Use one core, one thread and one cache. The libraries read these settings on import."""
    os.sched_setaffinity(0, {core})
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in THREAD_LIMITS}
    os.environ |= {
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": " ".join(XLA_FLAGS),
        "NUMBA_CACHE_DIR": str(cache / "numba"),
        "PYTENSOR_FLAGS": f"base_compiledir={cache / 'pytensor'}",
    }


def measure(peer: str, model: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    from isolation import attempt
    from posteriors import load
    from scoring import score

    module, options = PEERS[peer]
    problem = load(model, args.data)
    prepare = partial(importlib.import_module(module).prepare, problem, seed, args.cache, **options)
    outcome = attempt(prepare, args.time_limit)
    compile_s = None if outcome.compile_s is None else round(outcome.compile_s, 3)
    line = {"peer": peer, "model": model, "seed": seed, "compile_s": compile_s} | dict.fromkeys(FIGURES)
    if outcome.run is not None:
        line |= score(outcome.run, problem.rename(outcome.run.draws), args.data / model / "reference.json")
    line |= {"cpu_share": outcome.cpu_share, "status": outcome.status}
    if outcome.status == "timed_out":
        line["time_limit_s"] = args.time_limit
    return line


def main() -> int:
    parser = command_line()
    args = parser.parse_args()
    if args.core not in os.sched_getaffinity(0):
        parser.error(f"core {args.core} is not available")
    args.cache = args.cache.resolve()
    confine(args.core, args.cache)

    from posteriors import POSTERIORS

    models = args.models or list(POSTERIORS)
    for kind, chosen, known in (("peer", args.peers, PEERS), ("model", models, POSTERIORS)):
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"unknown {kind} {', '.join(unknown)}; choose from {', '.join(known)}")
    if missing := [model for model in models if not (args.data / model / "data.json").is_file()]:
        parser.error(f"no data.json in {args.data / missing[0]}")
    args.cache.mkdir(parents=True, exist_ok=True)

    failed = False
    for model in models:
        for peer in args.peers:
            for seed in args.seeds:
                line = measure(peer, model, seed, args)
                print(json.dumps(line), flush=True)
                failed |= line["status"] == "failed"
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
