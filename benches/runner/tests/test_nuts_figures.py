import math
import unittest

from runner.install import PEERS
from runner.nuts_figures import GAUSSIAN_LINEAR, Contest, figures, leaders, table
from runner.processes import BenchmarkError, Line, parse_lines


def line(peer: str, rate: float | None, **more: object) -> Line:
    status = "timed_out" if rate is None else "ok"
    return {"peer": peer, "model": "m", "ess_per_s": rate, "status": status} | more


def contest(model: str, ours: float | None, *peers: float | None, max_z: float | None = None) -> Contest:
    our_line = line("ppl", ours, max_z=max_z, ns_per_gradient=1500, divergences=2)
    whole = line("ppl", ours and ours / 2)
    return Contest(
        model, max_z is not None, our_line, whole, [line(f"p{i}", rate) for i, rate in enumerate(peers)]
    )


class Leaders(unittest.TestCase):
    def test_the_two_fastest_successes_on_that_posterior_lead(self) -> None:
        others = [line("d", 99, model="other"), line("e", 99, status="failed"), line("f", None)]
        self.assertEqual(leaders([line("a", 2), line("b", 1), line("c", 3), *others], "m"), ["c", "a"])

    def test_the_baseline_has_leaders_for_twelve_linear_and_twelve_other_posteriors(self) -> None:
        baseline = parse_lines((PEERS / "baseline.jsonl").read_text())
        models = {run["model"] for run in baseline}
        self.assertEqual((len(models & GAUSSIAN_LINEAR), len(models - GAUSSIAN_LINEAR)), (12, 12))
        self.assertEqual({len(leaders(baseline, model)) for model in models}, {2})


class Figures(unittest.TestCase):
    def test_ratios_are_taken_against_the_best_peer(self) -> None:
        found = figures(
            [
                contest("arK-arK", 3200, 100, 50, max_z=1.5),
                contest("garch", 40, 1, 10, max_z=2.5),
                contest("irt", 5, None, 10),
            ]
        )
        expected = {
            "max_z": 2.5,
            "speedup_geomean": 4,
            "speedup_beyond_linear": 2**0.5,
            "speedup_min": 0.5,
            "speedup_without_rewrites": 2,
        }
        self.assertEqual(found.keys(), expected.keys())
        for name, value in expected.items():
            self.assertAlmostEqual(found[name], value)

    def test_a_figure_without_posteriors_is_left_out(self) -> None:
        self.assertEqual(
            list(figures([contest("arK-arK", 2, 1)])),
            ["speedup_geomean", "speedup_min", "speedup_without_rewrites"],
        )

    def test_a_failure_is_never_dropped_from_a_mean(self) -> None:
        for bad in (
            contest("bad", None, 1),
            contest("bad", 0, 1),
            contest("bad", math.nan, 1),
            contest("bad", 1, 1, max_z=math.nan),
            contest("bad", 1, None, None),
        ):
            with self.subTest(bad), self.assertRaisesRegex(BenchmarkError, "bad: "):
                figures([contest("good", 2, 1), bad])

    def test_missing_peers_and_shared_cores_are_caveats(self) -> None:
        peers = [line("a", None), line("b", None, status="unsupported"), line("c", 1, cpu_share=0.5)]
        caveats = Contest("m", False, line("ppl", 1, cpu_share=0.99), line("ppl", 1), peers).caveats()
        self.assertEqual(caveats, ["a gave no result (timed_out)", "c had only 50% of its core"])

    def test_the_table_shows_failures_too(self) -> None:
        baseline = [line("p0", 9, model="a"), line("p2", 7, model="a")]
        rows = table([contest("a", 12345, 1, 61.725, max_z=1), contest("b", None, 1)], baseline).splitlines()
        self.assertEqual(rows[2], "| a | 1 | 61.7 | (7) | 12,345 | 200.0 | 100.0 | 1,500 | 1.00 | 2 |")
        self.assertEqual(rows[3], "| b | **our run failed** |  |  |  |  |  |  |  |  |")
