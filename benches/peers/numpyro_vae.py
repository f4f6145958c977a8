"""The 784-400-20 VAE in NumPyro, with the whole of training as one compiled loop."""

import gzip
import math
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, TraceMeanField_ELBO
from numpyro.infer.svi import SVIState
from numpyro.optim import Adam

from timing import timed

HIDDEN = 400
LATENT = 20
RATE = 1e-3
TEST_DRAWS = 10

Weights = list[tuple[jax.Array, jax.Array]]


def read_images(folder: Path, part: str) -> np.ndarray:
    """Bytes, with a row for each image."""
    paths = sorted(path for path in folder.glob(f"{part}-images[-.]idx3-ubyte*") if path.is_file())
    if not paths:
        raise SystemExit(f"error: {folder} holds no {part}-images-idx3-ubyte")
    raw = gzip.decompress(paths[0].read_bytes()) if paths[0].suffix == ".gz" else paths[0].read_bytes()
    return np.frombuffer(raw, np.uint8, offset=16).reshape(int.from_bytes(raw[4:8]), -1)


def initial(rng: np.random.Generator, *widths: int) -> Weights:
    """The scheme of `Network::params`."""

    def uniform(bound: float, *shape: int) -> jax.Array:
        return jnp.asarray(rng.uniform(-bound, bound, shape), jnp.float32)

    pairs = zip(widths, widths[1:], strict=False)
    return [(uniform(math.sqrt(3 / m), m, n), uniform(math.sqrt(1 / m), n)) for m, n in pairs]


def forward(weights: Weights, x: jax.Array) -> jax.Array:
    (first, first_bias), (second, second_bias) = weights
    return jax.nn.relu(x @ first + first_bias) @ second + second_bias


def encode(weights: Weights, x: jax.Array) -> dist.Distribution:
    output = forward(weights, x)
    return dist.Normal(output[:, :LATENT], jnp.exp(output[:, LATENT:])).to_event(1)


def decode(weights: Weights, z: jax.Array) -> dist.Distribution:
    return dist.Bernoulli(logits=forward(weights, z)).to_event(1)


def prior() -> dist.Distribution:
    return dist.Normal(0.0, 1.0).expand([LATENT]).to_event(1)


def model(decoder: Weights, rows: int, x: jax.Array) -> None:
    weights = numpyro.param("decoder", decoder)
    with numpyro.plate("row", len(x)), numpyro.handlers.scale(scale=rows / len(x)):
        numpyro.sample("x", decode(weights, numpyro.sample("z", prior())), obs=x)


def guide(encoder: Weights, rows: int, x: jax.Array) -> None:
    weights = numpyro.param("encoder", encoder)
    with numpyro.plate("row", len(x)), numpyro.handlers.scale(scale=rows / len(x)):
        numpyro.sample("z", encode(weights, x))


def levels(images: jax.Array) -> jax.Array:
    return images.astype(jnp.float32) / 255


def mean_elbo(params: dict[str, Weights], images: jax.Array, key: jax.Array) -> jax.Array:
    """The estimator of `TrainedVae::elbo`: a mean over draws, with the KL divergence in closed form."""
    x = levels(images)
    codes = encode(params["encoder"], x)
    fits = jax.lax.map(lambda z: decode(params["decoder"], z).log_prob(x), codes.sample(key, (TEST_DRAWS,)))
    return fits.mean() - dist.kl_divergence(codes.base_dist, dist.Normal(0.0, 1.0)).sum(-1).mean()


def run(folder: Path, epochs: int, batch: int, seed: int) -> dict[str, float]:
    train, test = read_images(folder, "train"), read_images(folder, "t10k")
    rows, pixels = train.shape
    if rows % batch:
        raise SystemExit(f"error: the batch size must divide the {rows} images")
    steps, rng = epochs * rows // batch, np.random.default_rng(seed)
    method = SVI(
        partial(model, initial(rng, LATENT, HIDDEN, pixels), rows),
        partial(guide, initial(rng, pixels, HIDDEN, 2 * LATENT), rows),
        Adam(lambda step: RATE * 0.5 * (1 + jnp.cos(jnp.pi * step / steps)), b2=0.99),
        TraceMeanField_ELBO(),
    )

    def fit(first: SVIState, images: jax.Array, key: jax.Array) -> tuple[SVIState, jax.Array]:
        orders = jax.vmap(lambda key: jax.random.permutation(key, rows))(jax.random.split(key, epochs))
        return jax.lax.scan(
            lambda state, chosen: method.update(state, levels(images[chosen])),
            first,
            orders.reshape(steps, batch),
        )

    init_key, order_key, test_key = jax.random.split(jax.random.PRNGKey(seed), 3)
    (last, _), times = timed(fit, method.init(init_key, levels(train[:batch])), train, order_key)
    elbo = jax.jit(mean_elbo)(method.get_params(last), test, test_key)
    return times | {"steps": steps, "elbo": float(elbo)}
