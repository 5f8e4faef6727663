"""What else a likely loss could be: a loss in one other component, or smaller ones in a few.

The sampler's prior takes losses as independent, and so prefers one to three that look the same together. But neighbours
decay together. So for each loss, every small set of the components that resemble it is weighed against it exactly.
Two losses may also have a twin pair, such as the other two corners of a rectangle, which no single exchange reaches.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import softmax

from models.arrays import Array, Indices, Mask
from models.inversion.misfit import Whitener
from models.inversion.posterior import Posterior
from models.inversion.prior import THRESHOLD, Family
from models.inversion.sampling import MOST_TEMPERED

NEIGHBOURS, MOST_TOGETHER = 12, 3
# The odds that a given neighbour of a damaged component is damaged too.
TOGETHER = 0.2
# The mean and standard deviation of such losses.
USUAL_LOSS, SPREAD = 0.25, 0.15

_SETS = np.array(
    [
        np.isin(np.arange(1 + NEIGHBOURS), members)
        for count in range(1, MOST_TOGETHER + 1)
        for members in combinations(range(1 + NEIGHBOURS), count)
    ]
)


def stand_ins(posterior: Posterior) -> Iterator[tuple[Indices, Array, Array]]:
    """For each component's loss in the typical state, and each two, yield them and their neighbours, and sets of those.

    The sets are given by their losses, shape (set, component), and their probabilities. The first is as was found.
    """
    candidates, choice, state = posterior.candidates, posterior.choice, posterior.chosen
    rungs = candidates.rungs
    is_loss = rungs.families == Family.COMPONENT_LOSS
    usual = np.flatnonzero(is_loss & (rungs.lower <= USUAL_LOSS) & (rungs.upper > USUAL_LOSS))
    usual = usual[~np.isin(rungs.sites[usual], rungs.sites[state])]

    def per_loss(chosen: Indices) -> Array:
        return (
            choice.columns[chosen] / (candidates.stds[chosen] * candidates.sizes(chosen, np.ones(len(chosen))))[:, None]
        )

    others, effects = per_loss(usual), choice.columns[state] * choice.amplitudes(posterior.typical)[0][:, None]
    places = np.flatnonzero(is_loss[state] & (posterior.sizes > THRESHOLD) & (len(state) <= MOST_TEMPERED)).tolist()
    neighbours: dict[int, Indices] = {}
    for own in map(list, (*combinations(places, 1), *combinations(places, 2))):
        # The other causes may grow or shrink to make room.
        rest = np.delete(effects, own, axis=0)
        whiten = Whitener.of(np.ones(len(choice.data)), rest.T)
        data = whiten(choice.data - rest.sum(axis=0))
        if len(own) == 1:
            columns = whiten(others)
            likeness = columns @ data / (np.linalg.norm(columns, axis=1) + 1 / SPREAD)
            nearest = neighbours[own[0]] = np.argsort(-likeness)[:NEIGHBOURS]
            sets = _SETS[~_SETS[:, 1 + len(nearest) :].any(axis=1), : 1 + len(nearest)]
            # The first's size has been fitted, so it cannot stand for itself beside others.
            sets = sets[~sets[:, 0] | (sets.sum(axis=1) == 1)]
        else:
            nearest = np.union1d(neighbours[own[0]], neighbours[own[1]])
            pairs = [(0, 1), *combinations(range(2, 2 + len(nearest)), 2)]
            sets = np.eye(2 + len(nearest))[np.array(pairs)].sum(axis=1) > 0
        columns = whiten(np.vstack([effects[own] / posterior.sizes[own, None], others[nearest]]))
        means = np.append(posterior.sizes[own], np.full(len(nearest), USUAL_LOSS))
        losses, scores = _weighed(columns, data, means, sets)
        # Pairs of ordinary look-alikes are in the samples already, so only the best pair is added.
        kept = np.arange(len(sets)) if len(own) == 1 else np.append(0, 1 + np.argsort(-scores[1:])[:1])
        yield rungs.parameters[np.append(state[own], usual[nearest])], losses[kept], softmax(scores[kept])


def _weighed(columns: Array, data: Array, means: Array, sets: Mask) -> tuple[Array, Array]:
    """Return the losses and the log posterior of each set, for data = losses @ columns + unit noise."""
    precisions = np.eye(len(means)) + SPREAD**2 * (columns @ columns.T) * sets[:, None] * sets[:, :, None]
    pulls = (SPREAD * columns @ data + means / SPREAD) * sets
    fitted = np.linalg.solve(precisions, pulls[:, :, None])[:, :, 0]
    evidence = np.sum(fitted * pulls - sets * (means / SPREAD) ** 2, axis=1) - np.linalg.slogdet(precisions)[1]
    scores = evidence / 2 + np.log(TOGETHER) * sets.sum(axis=1)
    return SPREAD * fitted, np.where((fitted >= 0).all(axis=1), scores, -1e30)
