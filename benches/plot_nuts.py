"""Plot the runs that `benches/run nuts --out RUNS` wrote. Use the peers' Python, which has Matplotlib."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

from runner.processes import Line, parse_lines

WHOLE = "ppl, rewrites off"
OURS = {"ppl": {"color": "black", "s": 45}, WHOLE: {"facecolors": "none", "edgecolors": "black", "s": 45}}
PEER_MARKERS = "s^vDP"


def label(line: Line) -> str:
    return line["peer"] if line.get("rewrites", True) else WHOLE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("picture", type=Path, help="an .svg or .png file")
    args = parser.parse_args()
    lines = [line for line in parse_lines(args.runs.read_text()) if line["status"] == "ok"]
    rows = [
        line["model"] for line in sorted(lines, key=lambda line: line["ess_per_s"]) if label(line) == "ppl"
    ]

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "ppl", "font.size": 9}
    figure, axes = plt.subplots(figsize=(9, 7), layout="constrained")
    peers = sorted({label(line) for line in lines} - OURS.keys())
    styles = OURS | {
        peer: {"marker": marker, "s": 22} for peer, marker in zip(peers, PEER_MARKERS, strict=False)
    }
    for name, style in styles.items():
        own = [line for line in lines if label(line) == name and line["model"] in rows]
        axes.scatter(
            [line["ess_per_s"] for line in own],
            [rows.index(line["model"]) for line in own],
            label=name,
            **style,
        )
    axes.set(
        xscale="log",
        xlabel="Least bulk ESS per second, on one core",
        yticks=range(len(rows)),
        yticklabels=rows,
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(args.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
