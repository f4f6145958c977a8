"""The `deep` suite: ensembles beside published figures, calibration, outliers, and exact Laplace cases."""

import argparse
import os
import statistics
from collections import Counter
from pathlib import Path

from .install import mnist_digits
from .processes import Line, build_bench, report, run_lines

DESCRIPTION = (
    "deep ensembles on four UCI sets, calibration and outliers on Fashion-MNIST, and Laplace's error"
)
# Mean test log-likelihoods of five networks: Lakshminarayanan, Pritzel and Blundell (2017), table 1.
PUBLISHED = {"concrete": -3.06, "energy": -1.38, "wine_red": -0.94, "yacht": -1.18}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    images = Path("/usr/share/datasets/fashion-mnist")
    parser.add_argument("--images", type=Path, default=images, metavar="DIR", help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="(default: 1)")


def run(args: argparse.Namespace) -> dict[str, float]:
    bench, data, digits = build_bench("deep"), args.data.resolve(), mnist_digits()

    def ours(*arguments: object) -> Line:
        return run_lines(
            [str(own) for own in (bench, "--seed", args.seed, *arguments)], *os.sched_getaffinity(0)
        )[0]

    gaps, errors = [], []
    for name, published in PUBLISHED.items():
        line = ours("ensemble", data, name)
        mean, error = (
            statistics.mean(line["splits"]),
            statistics.stdev(line["splits"]) / len(line["splits"]) ** 0.5,
        )
        chosen: dict[int, int] = dict(Counter(line["epochs"]))
        report(f"{name}: {mean:.3f} ± {error:.3f} against {published}; splits by epochs: {chosen}")
        gaps.append(published - mean)
        errors += [own for form in ours("laplace", data, name).values() for own in form.values()]
    fashion = ours("fashion", args.images.resolve(), digits)
    report(f"Fashion-MNIST: accuracy {fashion['accuracy']:.3f}, ECE before scaling {fashion['ece']:.4f}")
    for name, auroc in fashion["validation"].items():
        report(f"  {name}: AUROC {auroc:.3f} in validation, {fashion['test'][name]:.3f} in the test")
    return {
        "ensemble_ll_gap": max(gaps),
        "calibrated_ece": fashion["calibrated_ece"],
        "ood_auroc": fashion["test"][max(fashion["validation"], key=fashion["validation"].get)],
        "laplace_error": max(errors),
    }
