"""A linear model with correlated random intercepts and slopes for two crossed groupings, in PyMC."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version
    import arviz
    import nutpie
    import pymc
    import pytensor

_CHAINS = 4
_ATTEMPTS = ((1000, 0.9), (4000, 0.99))  # draws a chain, and the acceptance rate aimed at
_LARGEST_R_HAT, _SMALLEST_ESS = 1.01, 400
_LEVELS_AT_A_TIME = 64
_KEPT = ("intercept", "effect", "sigma", "spread", "correlation")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grouping:
    """The level of each rating, and which of the grouping's effects the model has."""

    index: np.ndarray
    intercepts: bool
    slopes: bool


@dataclass(frozen=True)
class Posterior:
    """The effect's mean and central 95% interval. `r_hat` and `ess` are the worst of all population parameters."""

    mean: float
    low: float
    high: float
    probability_positive: float
    r_hat: float
    ess: float
    divergences: int
    draws: int
    converged: bool


def fit(values: np.ndarray, condition: np.ndarray, groupings: Sequence[Grouping], levels: int, seed: int) -> Posterior:
    """`levels` is at least the size of each grouping. Chains that have not converged are run once more, for longer."""
    scale = float(values.std())
    model = _compiled(-(-levels // _LEVELS_AT_A_TIME) * _LEVELS_AT_A_TIME).with_data(
        y=(values - values.mean()) / scale,
        x=condition - condition.mean(),
        present=np.array([[one.intercepts, one.slopes] for one in groupings], float),
        **{f"index_{place}": one.index.astype(np.int32) for place, one in enumerate(groupings)},
    )
    for draws, accept in _ATTEMPTS:
        trace = nutpie.sample(
            model,
            draws=draws,
            tune=1000,
            chains=_CHAINS,
            seed=seed,
            target_accept=accept,
            save_warmup=False,
            progress_bar=False,
        )
        if (posterior := _summary(trace, scale)).converged:
            break
    return posterior


@cache
def _compiled(levels: int) -> Any:
    """Compiling takes far longer than sampling, so one model serves all data of up to this many levels.

    A level without ratings, or an effect that is not `present`, only samples its prior.
    """
    _log.info("Compiling the regression")
    with pytensor.config.change_flags(cxx="", blas__ldflags=""), warnings.catch_warnings(), pymc.Model() as model:
        warnings.simplefilter("ignore")  # about compilers and BLAS, neither of which this model needs
        y, x = (pymc.Data(name, np.zeros(2)) for name in "yx")  # standardised ratings; the centred condition
        present = pymc.Data("present", np.ones((2, 2)))
        spread = pymc.HalfNormal("spread", 1, shape=(2, 2)) * present  # [grouping, intercept or slope]
        correlation = pymc.Uniform("correlation", -1, 1, shape=2)
        mean = pymc.Normal("intercept", 0, 2.5) + pymc.Normal("effect", 0, 2.5) * x
        for place in range(2):
            index = pymc.Data(f"index_{place}", np.zeros(2, np.int32))
            first, second = (pymc.Normal(f"{name}_{place}", shape=levels) for name in ("intercepts", "slopes"))
            slopes = correlation[place] * first + (1 - correlation[place] ** 2) ** 0.5 * second
            mean += (spread[place, 0] * first)[index] + (spread[place, 1] * slopes)[index] * x
        pymc.Normal("rating", mean, pymc.HalfNormal("sigma", 1), observed=y, shape=y.shape)
        return nutpie.compile_pymc_model(model, var_names=_KEPT)


def _summary(trace: Any, scale: float) -> Posterior:
    population = trace.posterior[list(_KEPT)]
    r_hat = max(float(one.max()) for one in arviz.rhat(population).values())
    ess = min(float(one.min()) for one in arviz.ess(population).values())
    divergences = int(trace.sample_stats["diverging"].sum())
    effect = trace.posterior["effect"].to_numpy().ravel() * scale
    low, high = map(float, np.percentile(effect, [2.5, 97.5]))
    converged = r_hat <= _LARGEST_R_HAT and ess >= _SMALLEST_ESS and not divergences
    return Posterior(
        float(effect.mean()), low, high, float((effect > 0).mean()), r_hat, ess, divergences, effect.size, converged
    )
