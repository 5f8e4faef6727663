"""What the data allow of each component, changed or not: how much it may have lost, and what would show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from models.arrays import Array, Indices
from models.inversion.findings import MOST_LOOKALIKES
from models.inversion.posterior import Posterior
from models.inversion.prior import THRESHOLD, Family
from models.inversion.sampling import Choice, State

STATES = 4
# Above the 95% of a 90% interval, since it is read as a bound.
UPPER = 0.975
LOSSES = np.concatenate([[0.001, 0.0025], np.arange(1, 40) * 0.005, np.arange(20, 101) * 0.01])
# A loss is detectable when it stands this many standard deviations clear of the noise: about what it takes to
# overcome the sparse prior in half of all trials.
DETECTION_SIGMAS = 5.0
# Another component looks alike if it would explain a loss to within this chi-squared, or this share of its effect.
MARGIN, SWAP_ERROR = 4.0, 0.05
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Limits:
    """Each has an entry for each component.

    Attributes:
        high: The upper limit of its loss, supposing that it has lost anything. So no prior vouches for it.
        lookalikes: Those that would explain a loss in it about as well, best first.
    """

    high: Array
    detectable_loss: Array
    lookalikes: list[Indices]


def limits_of(posterior: Posterior, components: int) -> Limits:
    if not components:
        return Limits(np.empty(0), np.empty(0), [])
    candidates = posterior.candidates
    own = np.flatnonzero(candidates.rungs.families == Family.COMPONENT_LOSS)
    states = Counter([posterior.typical, *posterior.states[:: len(posterior.states) // STATES + 1]])
    around = [_around(posterior, own, state) for state in states]
    scores = np.vstack([each[0] + np.log(count) for each, count in zip(around, states.values(), strict=True)])
    means, precisions = (np.vstack([each[field] for each in around]) for field in (1, 2))
    high = _upper_limits(posterior, own, scores, means, precisions)

    # Each component is judged beside all that has been found, but for itself.
    itself = candidates.rungs.sites[own] == candidates.rungs.sites[posterior.chosen, None]
    beside = np.vstack([itself, ~itself.any(axis=0)]).argmax(axis=0)
    sigmas = np.sqrt(around[0][2][beside, np.arange(len(own))] - 1) / candidates.stds[own]
    sigmas = np.maximum.accumulate(sigmas.reshape(components, -1), axis=1)
    middles = candidates.sizes(own, np.ones(len(own))).reshape(components, -1)
    detectable = np.array(
        [np.interp(DETECTION_SIGMAS, [0, *each], [0, *at], right=1) for each, at in zip(sigmas, middles, strict=True)]
    )
    columns = (posterior.choice.columns[own] / candidates.stds[own, None]).reshape(*middles.shape, -1)
    supposed = np.abs(middles - np.maximum(detectable, 2 * THRESHOLD)[:, None]).argmin(axis=1)
    return Limits(high, detectable, lookalikes_among(columns[np.arange(components), supposed], columns[:, -1]))


def _around(posterior: Posterior, own: Indices, state: State) -> tuple[Array, ...]:
    """Weigh the components' rungs beside a state whose causes are free to shrink, as they must if they hide a loss."""
    choice = posterior.choice[np.append(own, np.array(state, dtype=int))]
    widths = np.append(np.ones(len(own)), choice.means[len(own) :])
    free = Choice(
        choice.rungs, choice.columns * widths[:, None], choice.means / widths, choice.bounds / widths, choice.data
    )
    around = free.neighbours(tuple(range(len(own), len(widths))))
    return tuple(each[:, : len(own)] for each in (around.gains, around.means, around.precisions))


def _upper_limits(posterior: Posterior, own: Indices, scores: Array, means: Array, precisions: Array) -> Array:
    """Every size of loss is taken as equally likely, where the prior favours small ones."""
    candidates, rungs = posterior.candidates, posterior.candidates.rungs[own]
    scores = np.maximum(scores + np.log(rungs.upper - rungs.lower) - rungs.log_shares, -1e12)
    weights, stds = softmax(scores, axis=0), candidates.stds[own]
    mean = np.sum(weights * means, axis=0)
    spread = np.sqrt(
        np.sum(weights * ((means - mean) ** 2 + 1 / precisions), axis=0) + (posterior.scale_error * mean) ** 2
    )
    below = ndtr((candidates.amplitudes(own[:, None], LOSSES) - (stds * mean)[:, None]) / (stds * spread)[:, None])
    shares = softmax(logsumexp(scores, axis=0).reshape(rungs.parameters.max() + 1, -1), axis=1)
    distribution = np.einsum("cr,crl->cl", shares, below.reshape(*shares.shape, -1))
    return LOSSES[np.minimum(np.sum(distribution < UPPER, axis=1), len(LOSSES) - 1)]


def lookalikes_among(columns: Array, largest: Array) -> list[Indices]:
    """`columns` are the responses to a supposed loss in each component, and `largest` to its greatest loss."""
    lengths, reach = np.linalg.norm(columns, axis=1) + 1e-30, np.linalg.norm(largest, axis=1)
    directions, found = columns / lengths[:, None], []
    for rows in np.array_split(np.arange(len(columns)), len(columns) // ROWS_AT_ONCE + 1):
        length, cosines = lengths[rows, None], directions[rows] @ directions.T
        stand_in = np.clip(length * cosines, 0, reach)
        worse = length**2 - stand_in * (2 * length * cosines - stand_in)
        worse[(worse > MARGIN + (SWAP_ERROR * length) ** 2) | (worse > length**2 / 2)] = np.inf
        worse[np.arange(len(rows)), rows] = np.inf
        best = np.argsort(worse, axis=1)[:, :MOST_LOOKALIKES]
        found += [order[np.isfinite(costs[order])] for costs, order in zip(worse, best, strict=True)]
    return found
