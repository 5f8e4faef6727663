"""Which parameters deserve their whole ladder of rungs: a matched filter along one response of each."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array, Indices
from models.inversion.posterior import Posterior
from models.inversion.prior import FIRST_ODDS, Family, Rungs
from models.inversion.problem import Problem


@dataclass(frozen=True, eq=False)
class Screen:
    """Each parameter at the middle of its ladder.

    Attributes:
        columns: Its response there, shape (parameter, row), and `squares` theirs.
        reach: The least and the greatest multiple of that which it can give, shape (2, parameter).
        log_odds: That it falls and that it rises, before the data.
    """

    columns: Array
    squares: Array
    reach: Array
    log_odds: Array

    @classmethod
    def of(cls, problem: Problem) -> "Screen":
        rungs, every = problem.rungs, np.arange(len(problem.others))
        rising = np.flatnonzero((rungs.upper > 0) & (rungs.families != Family.EXPECTED))
        rising = rising[np.argsort(rungs.parameters[rising], kind="stable")]
        starts = np.searchsorted(rungs.parameters[rising], np.arange(len(every) + 1))
        sizes = np.zeros((3, len(every)))
        sizes[0] = rungs.upper[rising[(starts[:-1] + starts[1:] - 1) // 2]]
        np.minimum.at(sizes[1], rungs.parameters, rungs.upper)
        np.maximum.at(sizes[2], rungs.parameters, rungs.upper)
        scales = problem.equations.variances(problem.reference.error) ** -0.5
        middle, falling, top = problem.responses.strengths(every, sizes, scales)
        columns = problem.responses.columns(every, sizes[0], coupling=False)
        odds = np.bincount(ladders_of(rungs), FIRST_ODDS[rungs.families] * np.exp(rungs.log_shares), 2 * len(every))
        reach = np.array([-falling, top]) / (middle + 1e-30)
        return cls(columns, columns**2, reach, np.log(odds + 1e-30).reshape(-1, 2).T)

    def promising(self, posterior: Posterior, count: int) -> Indices:
        """Return the ladders that would explain most beside the typical state, or in place of one of its causes."""
        whiten, choice, state = posterior.discrepancy.whiten, posterior.choice, posterior.typical
        means, covariance = choice.amplitudes(state)
        own = choice.columns[list(state)].astype(float)
        # The whitener is applied to the few vectors, which is far cheaper than to the many columns.
        vectors = np.vstack([choice.data - means @ own, own])
        vectors -= (vectors @ whiten.directions * whiten.shrinkage) @ whiten.directions.T
        shrunk = whiten.directions.T * np.sqrt(1 - (1 - whiten.shrinkage) ** 2)[:, None]
        products = (np.vstack([vectors, shrunk]) * whiten.scales).astype(np.float32) @ self.columns.T
        pulls, cross, lost = np.split(products, [1, len(vectors)])
        whole = self.squares @ whiten.scales.astype(np.float32) ** 2 - np.sum(lost**2, axis=0)
        shares, variances = covariance @ cross, np.diag(covariance)[:, None]
        precisions = np.maximum(whole - np.sum(cross * shares, axis=0), 1e-3 * whole) + 1e-30
        precisions = np.vstack([precisions, precisions + shares**2 / variances])
        pulls = np.vstack([pulls, pulls + shares * means[:, None] / variances])
        best = np.clip(pulls / precisions, *self.reach)
        gains = best * (pulls - best * precisions / 2) + self.log_odds[(best > 0).astype(int), np.arange(len(whole))]
        ranks = np.argsort(-gains, axis=1)[:, :count]
        return np.unique(2 * ranks + (np.take_along_axis(best, ranks, axis=1) > 0))


def ladders_of(rungs: Rungs) -> Indices:
    """A parameter has a ladder each way."""
    return 2 * rungs.parameters + (rungs.upper > 0)
