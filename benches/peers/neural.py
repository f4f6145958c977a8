#!/usr/bin/env python3
"""NumPyro's side of the `neural` suite: one JSON line for one case. The options are those of our bench."""

import argparse
import json
import os
import sys
from pathlib import Path

from run import XLA_FLAGS


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="folder that holds posteriordb/")
    add("--cases", choices=("svi", "vae", "chains"), required=True, help="the case to run")
    add("--platform", choices=("cpu", "cuda"), default="cpu", help="where JAX computes (default: cpu)")
    add("--images", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="folder of IDX files")
    add("--seed", type=int, default=1)
    add("--svi-steps", type=int, default=20_000)
    add("--vae-epochs", type=int, default=5)
    add("--vae-batch", type=int, default=200)
    add("--chains", type=int, default=1024)
    return parser


def main() -> int:
    args = command_line().parse_args()
    # JAX reads these settings on import.
    os.environ["JAX_PLATFORMS"] = args.platform
    if args.cases == "svi":
        os.environ["XLA_FLAGS"] = " ".join(XLA_FLAGS)

    import numpyro

    import numpyro_posteriors
    import numpyro_vae

    numpyro.enable_validation(False)
    match args.cases:
        case "svi":
            figures = numpyro_posteriors.svi(args.data / "posteriordb", args.svi_steps, args.seed)
        case "chains":
            figures = numpyro_posteriors.chains(args.data / "posteriordb", args.chains, args.seed)
        case _:
            figures = numpyro_vae.run(args.images, args.vae_epochs, args.vae_batch, args.seed)
    print(json.dumps({"peer": "numpyro", "case": args.cases, "device": args.platform} | figures))
    return 0


if __name__ == "__main__":
    sys.exit(main())
