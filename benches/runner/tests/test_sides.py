import unittest

from runner.processes import BenchmarkError
from runner.sides import speedup


class SpeedupTest(unittest.TestCase):
    def test_it_is_a_ratio_of_medians_of_sides_that_agree(self) -> None:
        ours = {"seconds": [1.0, 2.0, 9.0], "answers": [-1e5, 0.5]}
        self.assertEqual(speedup("work", ours, {**ours, "seconds": [30.0, 20.0, 40.0]}), 15.0)
        for answer in (0.501, float("nan")):
            with self.assertRaises(BenchmarkError):
                speedup("work", ours, {**ours, "answers": [-1e5, answer]})
