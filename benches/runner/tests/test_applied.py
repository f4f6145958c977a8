import tempfile
import unittest
from pathlib import Path

from runner.applied import corpus_files
from runner.processes import BenchmarkError


class CorpusTest(unittest.TestCase):
    def test_a_corpus_needs_its_vocabulary(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "news.ldac").touch()
            with self.assertRaises(BenchmarkError):
                corpus_files(folder)
            (folder / "news.tokens").touch()
            self.assertEqual(corpus_files(folder), (folder / "news.ldac", folder / "news.tokens"))
