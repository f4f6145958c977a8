import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from runner import cli, nuts
from runner.install import missing_parts
from runner.processes import parse_lines

# Stands in for either side. Its rate reveals the seed and how many cores it may use.
SAMPLER = """
import json, os, sys
options = dict(zip(sys.argv, sys.argv[1:]))
rate = int(options.get("--seed", 2)) * len(os.sched_getaffinity(0)) ** ("--seed" in options)
run = {"peer": options.get("--peers", "ppl"), "model": options["--models"], "status": "ok"}
print(json.dumps(run | {"ess_per_s": rate, "ns_per_gradient": 1, "divergences": 0}))
sys.exit(options.get("--seed") == "13")
"""


class Running(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def create(self, name: str, text: str = "") -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run_suite(self, *options: str) -> tuple[int, str, str]:
        self.create("posteriordb/arK-arK/data.json")
        sampler = self.create("sampler", f"#!{sys.executable}{SAMPLER}")
        sampler.chmod(0o755)
        with (
            mock.patch.multiple(nuts, peers_python=lambda: sampler, build_bench=lambda _: sampler),
            contextlib.redirect_stdout(io.StringIO()) as out,
            contextlib.redirect_stderr(io.StringIO()) as err,
        ):
            status = cli.main(["nuts", str(self.folder), *options])
        return status, out.getvalue(), err.getvalue()

    def test_a_pinned_run_prints_figures_and_keeps_its_lines(self) -> None:
        raw = self.folder / "raw.jsonl"
        status, out, err = self.run_suite("--models", "arK-arK", "--seed", "6", "--out", str(raw))
        self.assertEqual((status, parse_lines(out)[-2]), (0, {"figure": "speedup_min", "value": 3}))
        self.assertEqual(
            [run["peer"] for run in parse_lines(raw.read_text())], ["ppl", "ppl", "nutpie-lowrank", "stanli"]
        )
        self.assertIn("only 1 of the 24", err)

    def test_mistakes_and_crashes_give_no_figures(self) -> None:
        for options, message in (
            (["--models", "arK-arK", "--seed", "13"], "our run failed"),
            (["--models", "nope"], "unknown posterior 'nope'"),
            (["--models", "arK-arK", "--out", str(self.folder)], "--out needs"),
            ([], "no data.json"),
        ):
            status, out, err = self.run_suite(*options)
            self.assertEqual((status, out), (1, ""))
            self.assertIn(message, err)

    def test_an_installation_is_judged_by_what_it_holds(self) -> None:
        pins = "# Comment\nml-dtypes==0.7.0\njax==0.10.2\n"
        self.create("venv/bin/python")
        self.create("venv/lib/python3.11/site-packages/ml_dtypes-0.7.0.dist-info/RECORD")
        self.create("venv/lib/python3.11/site-packages/jax-0.9.0.dist-info/RECORD")
        self.create("stan/conda-meta/cmdstan-2.39.0-build.json")
        self.assertEqual(missing_parts(self.folder, pins), ["jax==0.10.2", "gxx_linux-64"])
