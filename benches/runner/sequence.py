"""The `sequence` suite: HMMs, the Kalman filter and CRFs beside their peers, and four accuracies."""

import argparse
import tempfile

from .install import PEERS, sequence_python
from .processes import BenchmarkError, build_bench, report
from .sides import side, speedup

DESCRIPTION = "Baum-Welch, the Kalman smoother and a CRF against hmmlearn, statsmodels and CRFsuite"
ITERATIONS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--columns", type=int, default=1, help="of the HMM's observations (default: 1)")


def run(args: argparse.Namespace) -> dict[str, float]:
    ours, peer = side(build_bench("sequence")), side(sequence_python(), PEERS / "sequence_peers.py")
    data = args.data.resolve()
    hmm, kalman, crf, gaps = [], [], [], []
    with tempfile.NamedTemporaryFile() as file:
        for states in (4, 32):
            theirs = peer("hmm", file.name, states, args.columns, ITERATIONS)
            hmm.append(speedup(f"Baum-Welch, {states} states", ours("hmm", file.name, ITERATIONS), theirs))
        for missing in (0, 0.05):
            theirs = peer("kalman", file.name, missing)
            kalman.append(
                speedup(f"Kalman smoother, {missing:.0%} missing", ours("kalman", file.name), theirs)
            )
        ours("features", data, file.name)
        for l1, l2 in ((0, 1), (0.1, 0.1)):
            theirs = peer("crf", file.name, l1, l2)
            own = ours("crf", data, l1, l2, theirs["objective"])
            if own["least"] < 0.99 * theirs["objective"]:
                raise BenchmarkError(
                    f"the objectives are not one function: {own['least']}, {theirs['objective']}"
                )
            crf.append(speedup(f"CRF, l1 {l1} and l2 {l2}", own, theirs))
            report(f"  {own['iterations']} iterations against {theirs['iterations']}")
            report(f"  accuracy {own['accuracy']:.4f} against {theirs['accuracy']:.4f}")
            gaps.append(theirs["accuracy"] - own["accuracy"])
    speeds = {"hmm_speedup": min(hmm), "kalman_speedup": min(kalman), "crf_speedup": min(crf)}
    return {**speeds, "crf_accuracy_gap": max(gaps), **ours("accuracies", data)}
