"""tomotopy and scikit-learn, with their times. Each writes its problem to FILE.

applied_peers.py lda FILE CORPUS VOCABULARY TOPICS | gp FILE KERNEL
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from sequence_peers import timed

ALPHA, ETA, SWEEPS = 0.1, 0.01, 1000
POINTS, COLUMNS = 2000, 8


def lda(path: Path, corpus: Path, vocabulary: Path, topics: int) -> dict[str, object]:
    """Every fifth document is held out. The priors are fixed, and adding the documents is not timed."""
    import tomotopy

    lines = [[pair.split(":") for pair in line.split()[1:]] for line in corpus.read_text().splitlines()]
    documents = [[word for word, count in pairs for _ in range(int(count))] for pairs in lines]
    held_out, seconds = range(4, len(documents), 5), []
    for _ in range(3):
        model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=ETA, seed=1)
        model.optim_interval = 0
        for index, words in enumerate(documents):
            if index not in held_out:
                model.add_doc(words)
        start = time.perf_counter()
        model.train(SWEEPS, workers=1)
        seconds.append(time.perf_counter() - start)
    # A word that training lacks has only its prior count, as on our side.
    counts = np.full((topics, len(vocabulary.read_text().splitlines())), ETA)
    ids = [int(word) for word in model.used_vocabs]
    for topic in range(topics):
        counts[topic, ids] = model.get_topic_word_dist(topic, normalize=False)
    means = (counts / counts.sum(axis=1, keepdims=True)).tolist()
    problem = {"alpha": ALPHA, "eta": ETA, "sweeps": SWEEPS, "held_out": list(held_out), "topics": means}
    path.write_text(json.dumps(problem))
    return {"seconds": seconds, "answers": [model.num_words * model.global_step], "isa": tomotopy.isa}


def gp(path: Path, name: str) -> dict[str, object]:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

    rng = np.random.default_rng(1)
    x = rng.normal(size=(POINTS, COLUMNS))
    y = np.sin(x @ rng.normal(0, 0.5, COLUMNS)) + rng.normal(0, 0.3, POINTS)
    variance, scales, noise = 1.3, np.linspace(1, 3, COLUMNS), 0.1
    shape = RBF(scales) if name == "rbf" else Matern(scales, nu=2.5)
    kernel = ConstantKernel(variance) * shape + WhiteKernel(noise)
    numbers = {"x": x.tolist(), "y": y.tolist(), "length_scales": scales.tolist()}
    path.write_text(json.dumps({**numbers, "kernel": name, "variance": variance, "noise": noise}))
    model = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y)

    def evaluate() -> list[float]:
        value, gradient = model.log_marginal_likelihood(kernel.theta, eval_gradient=True, clone_kernel=False)
        return [value, *gradient]

    return {"answers": evaluate(), "seconds": timed(evaluate)}


if __name__ == "__main__":
    command, file, *rest = sys.argv[1:]
    if command == "lda":
        print(json.dumps(lda(Path(file), Path(rest[0]), Path(rest[1]), int(rest[2]))))
    else:
        print(json.dumps(gp(Path(file), rest[0])))
