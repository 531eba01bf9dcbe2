"""Choosing a sweep's next settings with Optuna's tree-structured Parzen estimator (TPE).

Nothing is kept between calls. The trials so far are all that a proposal depends on, so a resumed sweep goes on as
an unbroken one would have.
"""

import math
import warnings
from collections.abc import Mapping, Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from qsift.cli.axes import Axis, Interval, Steps

#: A setting that was tried, and its score, of which more is better. A failure is -inf.
Trial = tuple[dict[str, str], float]
#: The first third of the trials are random, within these bounds. The upper one is Optuna's own default.
_FEWEST_RANDOM, _MOST_RANDOM = 3, 10
#: TPE may propose a setting again. After this many repeats random draws take over, and after this many none is left.
_GUIDED_ATTEMPTS, _RANDOM_ATTEMPTS = 10, 1000


def propose(
    axes: Mapping[str, Axis], tried: Sequence[Trial], count: int, total: int, seed: int
) -> list[dict[str, str]]:
    """Return ``count`` new settings of a sweep of ``total`` trials, or fewer if the axes hold no more."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = {key: _distribution(axis) for key, axis in axes.items()}
    seed = (seed + len(tried)) % 2**32
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        random_trials = min(max(total // 3, _FEWEST_RANDOM), _MOST_RANDOM)
        # The constant liar counts a trial that is under way as a poor one, which spreads those that run together.
        sampler = optuna.samplers.TPESampler(n_startup_trials=random_trials, constant_liar=True, seed=seed)
    guided = optuna.create_study(sampler=sampler, direction="maximize")
    random = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    for choices, score in tried:
        params = {key: _parameter(axes[key], text) for key, text in choices.items()}
        guided.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=score))

    known = [choices for choices, _ in tried]
    for _ in range(count):
        for attempt in range(_GUIDED_ATTEMPTS + _RANDOM_ATTEMPTS):
            params = (guided if attempt < _GUIDED_ATTEMPTS else random).ask(space).params
            if (choices := {key: _text(axis, params[key]) for key, axis in axes.items()}) not in known:
                known.append(choices)
                break
        else:
            break
    return known[len(tried) :]


def _distribution(axis: Axis) -> BaseDistribution:
    if isinstance(axis, Interval):
        if isinstance(axis.low, int) and isinstance(axis.high, int):
            return IntDistribution(axis.low, axis.high, log=axis.log)
        return FloatDistribution(axis.low, axis.high, log=axis.log)
    if isinstance(axis, Steps):  # by position, so that neighbours are known to be alike
        return IntDistribution(0, len(axis.values) - 1)
    return CategoricalDistribution(axis.values)


def _parameter(axis: Axis, text: str) -> float | str:
    if isinstance(axis, Interval):
        return type(axis.low)(text)
    return axis.values.index(text) if isinstance(axis, Steps) else text


def _text(axis: Axis, parameter: float | str) -> str:
    """Return a parameter as an override's value. A fraction keeps about four digits of what the interval can vary."""
    if isinstance(axis, Steps):
        return axis.values[int(parameter)]
    if isinstance(axis, Interval) and isinstance(parameter, float):
        scale = min(parameter, axis.high - axis.low) if axis.log else axis.high - axis.low
        rounded = round(parameter, 3 - math.floor(math.log10(scale)))
        return str(min(max(rounded, axis.low), axis.high))
    return str(parameter)
