import contextlib
import io
import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from runner import cli, neural
from runner.processes import parse_lines

# Stands in for either side. NumPyro's time reveals its cores, or that it was sent to the GPU.
SIDE = """
import json, os, sys
options = dict(zip(sys.argv, sys.argv[1:]))
ours = "--device" in options
cores = 100 if options.get("--platform") == "cuda" else len(os.sched_getaffinity(0))
line = {"peer": "ppl" if ours else "numpyro", "case": options["--cases"], "seconds": 0.5 if ours else cores}
line |= {"steps": 10, "min_ess_bulk": 30 if ours else 60, "log_likelihood": -3.0, "accuracy": 0.9}
trouble = {"--seed=11": -99.0, "--seed=12": None}.get(sys.argv[-3], -8.5)
print(json.dumps(line | {"elbo": trouble if ours else -8.0}))
sys.exit("--seed=13" in sys.argv)
"""


class Neural(unittest.TestCase):
    def run_suite(self, *options: str) -> tuple[int, dict[str, float], str]:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        side = folder / "side"
        side.write_text(f"#!{sys.executable}{SIDE}")
        side.chmod(0o755)
        self.build = mock.Mock(return_value=side)
        pythons = {"peers_python": lambda: side, "gpu_python": lambda: side}
        with (
            mock.patch.multiple(neural, build_bench=self.build, **pythons),
            contextlib.redirect_stdout(io.StringIO()) as out,
            contextlib.redirect_stderr(io.StringIO()) as err,
        ):
            status = cli.main(["neural", str(folder), *options])
        return status, {line["figure"]: line["value"] for line in parse_lines(out.getvalue())}, err.getvalue()

    def test_the_five_figures_come_from_one_core_or_two(self) -> None:
        expected = {
            "svi_speedup": 2,
            "vae_elbo_gap": 0.5,
            "vae_speedup": 2 * min(2, len(os.sched_getaffinity(0))),
            "bbb_concrete_ll": -3.0,
            "bbb_fashion_accuracy": 0.9,
        }
        self.assertEqual(self.run_suite()[:2], (0, expected))
        self.build.assert_called_once_with("neural", "flex")

    def test_a_gpu_has_cases_of_its_own(self) -> None:
        expected = {"vae_elbo_gap": 0.5, "vae_speedup": 200, "chains_speedup": 100}
        self.assertEqual(self.run_suite("--device", "wgpu:f32")[:2], (0, expected))
        self.build.assert_called_once_with("neural", "wgpu")

    def test_mistakes_crashes_and_poor_fits_give_no_figures(self) -> None:
        for options, message in (
            (["--cases", "nope"], "unknown case 'nope'"),
            (["--seed", "11"], "trails NumPyro's by 91.0"),
            (["--seed", "12"], "no finite elbo"),
            (["--seed", "13"], "svi by ppl failed"),
        ):
            status, figures, err = self.run_suite(*options)
            self.assertEqual((status, figures), (1, {}))
            self.assertIn(message, err)
