"""Two posteriors of posteriordb in NumPyro: radon by mean-field SVI, and wells by many chains at once."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS, SVI, TraceMeanField_ELBO
from numpyro.infer.autoguide import AutoNormal
from numpyro.optim import Adam

from numpyro_models import MODELS
from posteriors import load
from timing import timed

RADON = "radon_all-radon_hierarchical_intercept_noncentered"
WELLS = "wells_data-wells_dae_model"
SVI_RATE = 0.01
WARMUP = 300
DRAWS = 200


def svi(folder: Path, steps: int, seed: int) -> dict[str, float]:
    """The ELBO is the mean over the last tenth of the steps."""
    jax.config.update("jax_enable_x64", True)
    problem = load(RADON, folder)
    model = partial(MODELS[problem.program], problem.data)
    method = SVI(model, AutoNormal(model), Adam(SVI_RATE), TraceMeanField_ELBO())
    (_, losses), times = timed(
        lambda first: jax.lax.scan(lambda state, _: method.update(state), first, length=steps),
        method.init(jax.random.PRNGKey(seed)),
    )
    return times | {"steps": steps, "elbo": -float(np.mean(losses[steps * 9 // 10 :]))}


def chains(folder: Path, count: int, seed: int) -> dict[str, float]:
    """In f32, and with a dense metric as on our side."""
    import arviz

    problem = load(WELLS, folder)
    kernel = NUTS(partial(MODELS[problem.program], problem.data), dense_mass=True)

    def sample(key: jax.Array) -> dict[str, jax.Array]:
        mcmc = MCMC(
            kernel,
            num_warmup=WARMUP,
            num_samples=DRAWS,
            num_chains=count,
            chain_method="vectorized",
            progress_bar=False,
        )
        mcmc.run(key)
        return mcmc.get_samples(group_by_chain=True)

    draws, times = timed(sample, jax.random.PRNGKey(seed))
    joined = np.concatenate([np.reshape(site, (count, DRAWS, -1)) for site in draws.values()], axis=-1)
    ess = min(arviz.ess(column.astype(float), method="bulk") for column in np.moveaxis(joined, -1, 0))
    return times | {"chains": count, "min_ess_bulk": float(ess)}
