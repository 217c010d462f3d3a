"""A linear model with correlated random intercepts and slopes for two crossed groupings, in PyMC."""

import logging
import warnings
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
_ATTEMPTS = ((1500, 0.9), (5000, 0.97))  # draws per chain, and target acceptance rate
_LARGEST_R_HAT, _SMALLEST_ESS = 1.01, 400
_LEVELS_AT_A_TIME = 64
_KEPT = ("intercept", "effect", "sigma", "spread", "correlation")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grouping:
    """A grouping factor: the level of each rating, and whether it has random intercepts and slopes."""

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


def fit(
    values: np.ndarray, condition: np.ndarray, people: Grouping, images: Grouping, levels: int, seed: int
) -> Posterior:
    """Fit the model, once more with longer chains if it has not converged. `levels` bounds each grouping's size."""
    scale = float(values.std())
    levels = -(-levels // _LEVELS_AT_A_TIME) * _LEVELS_AT_A_TIME
    model = _compiled(levels).with_data(
        y=(values - values.mean()) / scale,
        x=condition - condition.mean(),
        people=people.index.astype(np.int32),
        images=(levels + images.index).astype(np.int32),
        present=np.array([people.intercepts, people.slopes, images.intercepts, images.slopes], float),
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
    """Compile one model for all data with up to this many levels, since compiling takes far longer than sampling.

    A level without ratings, or an effect that is not `present`, only samples its prior.
    """
    _log.info("Compiling the regression")
    with warnings.catch_warnings(), pytensor.config.change_flags(cxx=""), pymc.Model(check_bounds=False) as model:
        warnings.simplefilter("ignore")  # about compilers and BLAS, neither of which this model needs
        y, x = (pymc.Data(name, np.zeros(2)) for name in "yx")  # standardised ratings; the centred condition
        people, images = (pymc.Data(name, np.zeros(2, np.int32)) for name in ("people", "images"))
        # Both groupings share one vector of levels, as each operation adds to the time that compiling takes.
        grouping, size = np.repeat([0, 1], levels), 2 * levels
        spread = pymc.HalfNormal("spread", 1, shape=4) * pymc.Data("present", np.ones(4))
        correlation = pymc.Uniform("correlation", -1, 1, shape=2)[grouping]
        first, second = (pymc.Normal(name, shape=size) for name in ("first", "second"))
        intercepts = spread[2 * grouping] * first
        slopes = spread[2 * grouping + 1] * (correlation * first + (1 - correlation**2) ** 0.5 * second)
        level = pymc.Normal("intercept", 0, 2.5) + intercepts[people] + intercepts[images]
        slope = pymc.Normal("effect", 0, 2.5) + slopes[people] + slopes[images]
        pymc.Normal("rating", level + slope * x, pymc.HalfNormal("sigma", 1), observed=y, shape=y.shape)
        return nutpie.compile_pymc_model(model, var_names=_KEPT)


def _summary(trace: Any, scale: float) -> Posterior:
    population = trace.posterior[list(_KEPT)]
    r_hat = max(float(values.max()) for values in arviz.rhat(population).values())
    ess = min(float(values.min()) for values in arviz.ess(population).values())
    divergences = int(trace.sample_stats["diverging"].sum())
    effect = trace.posterior["effect"].to_numpy().ravel() * scale
    low, high = map(float, np.percentile(effect, [2.5, 97.5]))
    converged = r_hat <= _LARGEST_R_HAT and ess >= _SMALLEST_ESS and not divergences
    return Posterior(
        float(effect.mean()), low, high, float((effect > 0).mean()), r_hat, ess, divergences, effect.size, converged
    )
