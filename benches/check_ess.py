"""Fail if a line of the posteriordb benchmark shows a stuck chain."""

import json
import sys
from pathlib import Path

# One stuck chain of four gives an ESS under 10. The hardest posterior gives some hundreds.
LEAST_ESS = 25


def main(log: Path) -> int:
    lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    stuck = [line["model"] for line in lines if (line["min_ess_bulk"] or 0) < LEAST_ESS]
    print(f"{len(lines)} posteriors; with an ESS under {LEAST_ESS}: {', '.join(stuck) or 'none'}")
    return int(bool(stuck) or not lines)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
