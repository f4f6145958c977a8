"""The `applied` suite: LDA and Gaussian processes beside their peers, and Bayesian optimisation."""

import argparse
import statistics
import tempfile
from pathlib import Path

from .install import PEERS, applied_python
from .processes import BenchmarkError, build_bench, report
from .sides import side, speedup

DESCRIPTION = "LDA against tomotopy, a Gaussian process against scikit-learn, and the regret on Branin"
EVALUATIONS, SEEDS = 40, 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topics", type=int, nargs="+", default=[20, 200], help="(default: 20 200)")


def run(args: argparse.Namespace) -> dict[str, float]:
    files = corpus_files(args.data.resolve() / "topics")
    ours, peer = side(build_bench("applied")), side(applied_python(), PEERS / "applied_peers.py")
    lda, ratios, gp = [], [], []
    with tempfile.NamedTemporaryFile() as file:
        for topics in args.topics:
            theirs, own = peer("lda", file.name, *files, topics), ours("lda", *files, file.name)
            lda.append(speedup(f"Gibbs, {topics} topics, tomotopy on {theirs['isa']}", own, theirs))
            report("  perplexity {:.0f} against {:.0f}".format(*own["perplexities"]))
            ratios.append(own["perplexities"][0] / own["perplexities"][1])
        for kernel in ("rbf", "matern52"):
            theirs = peer("gp", file.name, kernel)
            gp.append(speedup(f"Marginal likelihood and gradient, {kernel}", ours("gp", file.name), theirs))
    regrets = ours("branin", EVALUATIONS, SEEDS)["regrets"]
    report(f"Branin: regrets from {min(regrets):.1e} to {max(regrets):.1e}")
    return {
        "lda_speedup": min(lda),
        "lda_perplexity_ratio": max(ratios),
        "gp_speedup": min(gp),
        "branin_regret": statistics.median(regrets),
    }


def corpus_files(folder: Path) -> tuple[Path, Path]:
    """The first corpus in a folder, and its vocabulary."""
    for corpus in sorted(folder.glob("*.ldac")):
        if corpus.with_suffix(".tokens").is_file():
            return corpus, corpus.with_suffix(".tokens")
    raise BenchmarkError(f"{folder} needs NAME.ldac and NAME.tokens")
