"""Sample which rungs are present: a collapsed Gibbs sampler for data = Σ amplitude · column + unit noise.

Amplitudes have Gaussian priors and are integrated out, as in George and McCulloch (1997). A step takes one rung out,
or none, and then draws among all the rungs and none, so that it can drop a cause, add one, or swap it for a look-alike.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

import numpy as np
from scipy.linalg import lapack

from models.arrays import Array, Indices
from models.inversion.prior import Family, Rungs

# The share of steps that take nothing out, and so can add a cause.
ADDING = 0.3
# The powers of the likelihood in the chains. A state of more causes than this has no rival that differs in all of them.
HEATS, MOST_TEMPERED = (1.0, 0.6, 0.35, 0.18), 10

# Past this many causes, there are too many states to visit.
MOST_SAMPLED = 20

State = tuple[int, ...]


@dataclass(frozen=True)
class Neighbours:
    """Every rung in each slot of a state, and in a last, empty slot. Arrays have shape (slot, rung) unless said.

    Attributes:
        scores: The log posterior against leaving the slot empty, and `held` that of what it holds, shape (slot,).
        factors: The part of a score that the data give.
        means, precisions: Of the rung's amplitude.
        counts: Of the causes in the other slots, shape (slot, family).
    """

    scores: Array
    held: Array
    factors: Array
    means: Array
    precisions: Array
    counts: Indices

    @property
    def gains(self) -> Array:
        return self.scores - self.held[:, None]


@dataclass(frozen=True, eq=False)
class Choice:
    """A whitened problem, in which each rung's amplitude has a prior of unit variance.

    Attributes:
        columns: Shape (rung, row).
        means: Of those priors.
        bounds: The amplitudes that a real cause could have, shape (2, rung).
    """

    rungs: Rungs
    columns: Array
    means: Array
    bounds: Array
    data: Array

    def __getitem__(self, chosen: Indices) -> "Choice":
        return Choice(
            self.rungs[chosen],
            self.columns[chosen].astype(float),
            self.means[chosen],
            self.bounds[:, chosen],
            self.data,
        )

    def joined(self, more: "Choice") -> "Choice":
        columns, bounds = np.vstack([self.columns, more.columns]), np.hstack([self.bounds, more.bounds])
        return Choice(self.rungs.joined(more.rungs), columns, np.append(self.means, more.means), bounds, self.data)

    @cached_property
    def _strengths(self) -> Array:
        return np.einsum("ar,ar->a", self.columns, self.columns).astype(float)

    def amplitudes(self, state: State) -> tuple[Array, Array]:
        """Return the posterior mean and covariance of a state's amplitudes."""
        own = self.columns[list(state)].astype(float)
        covariance = np.linalg.inv(np.eye(len(own)) + own @ own.T)
        return covariance @ (own @ self.data + self.means[list(state)]), covariance

    def drawn(self, states: list[State], rng: np.random.Generator) -> tuple[Indices, Array]:
        """Return the rungs of these states, end to end, and a draw of each one's amplitude."""
        chosen, lengths = np.fromiter(chain.from_iterable(states), int), np.array(list(map(len, states)))
        used, places = np.unique(chosen, return_inverse=True)
        own, amplitudes = self.columns[used].astype(float), rng.standard_normal(len(chosen))
        gram, pulls = own @ own.T + np.eye(len(own)), own @ self.data + self.means[used]
        for length in np.setdiff1d(lengths, 0):
            entries = np.flatnonzero(np.repeat(lengths == length, lengths)).reshape(-1, length)
            precisions = gram[places[entries, None], places[entries[:, None]]]
            noisy = pulls[places[entries], None] + np.linalg.cholesky(precisions) @ amplitudes[entries, None]
            amplitudes[entries] = np.linalg.solve(precisions, noisy)[..., 0]
        return chosen, amplitudes

    def log_posterior(self, state: State) -> float:
        present, families = list(state), self.rungs.families[list(state)]
        means, covariance = self.amplitudes(state)
        squares = np.sum((self.data - means @ self.columns[present]) ** 2) + np.sum((means - self.means[present]) ** 2)
        counts = np.cumsum(np.eye(len(Family), dtype=int)[families], axis=0) - 1
        prior = self.rungs.log_odds(counts)[np.arange(len(present)), families] + self.rungs.log_shares[present]
        return float(prior.sum() + 0.5 * (np.linalg.slogdet(covariance)[1] - squares))

    def pruned(self, state: State) -> State:
        """Drop rungs one at a time, for as long as that makes the state likelier."""
        while state:
            means, covariance = self.amplitudes(state)
            own, variances = self[np.array(state)], np.diag(covariance)
            counts = np.bincount(own.rungs.families, minlength=len(Family)) - 1
            odds = self.rungs.log_odds(counts)[own.rungs.families] + own.rungs.log_shares
            support = own.log_factors(1 / variances, means / variances) + odds
            if support.min() > 0:
                break
            state = tuple(np.delete(state, support.argmin()).tolist())
        return state

    def climbed(self, state: State) -> State:
        """Swap or drop a rung while that makes the state likelier, and add one when it does not."""
        passed = set()
        while state not in passed and len(state) <= MOST_SAMPLED:
            passed.add(state)
            around = self.neighbours(state)
            best, gains = around.scores.max(axis=1), np.maximum(around.scores.max(axis=1), 0) - around.held
            slot = int(gains[:-1].argmax()) if gains[:-1].any() else len(state)
            new = (int(around.scores[slot].argmax()),) if best[slot] > 0 else ()
            state = tuple(sorted(state[:slot] + new + state[slot + 1 :]))
        return state

    def shortlist(self, state: State, count: int) -> Indices:
        """Return a state's rungs and those that are likeliest beside them or in place of one, in order."""
        scores = self.neighbours(state).gains.max(axis=0)
        scores[list(state)] = np.inf
        return np.sort(np.argsort(-scores)[:count])

    def neighbours(self, state: State) -> Neighbours:
        present, rungs = list(state), self.rungs
        means, covariance = self.amplitudes(state)
        own = self.columns[present]
        residual = (self.data - means @ own).astype(own.dtype)
        cross = (own @ self.columns.T).astype(float)
        shares, variances = covariance @ cross, np.diag(covariance)[:, None]
        strengths = np.maximum(self._strengths - np.einsum("ka,ka->a", cross, shares), 0)
        precisions = 1 + strengths + np.vstack([shares**2 / variances, 0 * strengths])
        pulls = self.columns @ residual + self.means + np.vstack([shares * means[:, None] / variances, 0 * strengths])

        counts = np.bincount(rungs.families[present], minlength=len(Family))
        counts = counts - np.eye(len(Family) + 1, len(Family), dtype=int)[[*rungs.families[present], -1]]
        factors = self.log_factors(precisions, pulls)
        scores = factors + rungs.log_odds(counts)[:, rungs.families] + rungs.log_shares
        same = rungs.sites == rungs.sites[present, None]
        scores[same.any(axis=0) & ~np.vstack([same, np.zeros(len(rungs), bool)])] = -np.inf
        held = np.append(scores[np.arange(len(present)), present], 0)
        return Neighbours(scores, held, factors, pulls / precisions, precisions, counts)

    def log_factors(self, precisions: Array, pulls: Array) -> Array:
        """The log Bayes factor of each rung, whose amplitude has this posterior precision, and that times its mean.

        It is taken at the best amplitude within the bounds, since a Gaussian's tail would let a loss act as a gain.
        """
        best = np.minimum(np.maximum(pulls / precisions, self.bounds[0]), self.bounds[1])
        return best * (pulls - best * precisions / 2) - 0.5 * (np.log(precisions) + self.means**2)


def sample(choice: Choice, start: State, steps: int, rng: np.random.Generator) -> list[State]:
    """Return the state after each step.

    Hotter chains, which weigh the data less, run beside it and now and then change places with it (parallel tempering).
    They carry it between explanations that have no cause in common.
    """
    conditional = _Conditionals(choice)
    heats = HEATS if len(start) <= MOST_TEMPERED else HEATS[:1]
    chains, states = [(start, 0.0)] * len(heats), []
    for step, randoms in enumerate(rng.random((steps, len(heats), 4)).tolist()):
        for number, (keep, which, draw, _) in enumerate(randoms):
            state = chains[number][0]
            if state and keep > ADDING:
                out = int(which * len(state))
                state = state[:out] + state[out + 1 :]
            cumulative, likelihoods = conditional.chances(state, heats[number])
            rung = int(cumulative.searchsorted(draw * cumulative[-1]))
            chains[number] = state if rung == len(choice.means) else tuple(sorted((*state, rung))), likelihoods[rung]
        for hot in range(1 + step % 2, len(heats), 2):
            if math.log1p(-randoms[hot][3]) < (heats[hot - 1] - heats[hot]) * (chains[hot][1] - chains[hot - 1][1]):
                chains[hot - 1], chains[hot] = chains[hot], chains[hot - 1]
        states.append(chains[0][0])
    return states


class _Conditionals:
    """What each rung, and last none, would add to the rest of a state. Chains keep returning, so all are kept."""

    def __init__(self, choice: Choice) -> None:
        self.choice, self.gram = choice, choice.columns @ choice.columns.T
        self.scores, self.strengths = choice.columns @ choice.data + choice.means, 1 + np.diag(self.gram)
        self.sites = np.unique(choice.rungs.sites, return_inverse=True)[1]
        self.terms, self.chances = cache(self._terms), cache(self._chances)

    def _chances(self, rest: State, heat: float) -> tuple[Array, Array]:
        """The cumulative probabilities, and the log likelihood of each state that would result."""
        likelihoods, priors = self.terms(rest)
        weights = heat * likelihoods + priors
        return np.cumsum(np.exp(np.maximum(weights - weights.max(), -80).astype(np.float32)), dtype=float), likelihoods

    def _terms(self, rest: State) -> tuple[Array, Array]:
        choice, rungs, present = self.choice, self.choice.rungs, np.array(rest, dtype=int)
        precisions, pulls, own = self.strengths, self.scores, 0.0
        if rest:
            cross = self.gram[present]
            inverse = lapack.dtrtri(lapack.dpotrf(cross[:, present] + np.eye(len(rest)), lower=True)[0], lower=True)[0]
            cross, fitted = inverse @ cross, inverse @ self.scores[present]
            precisions, pulls = np.maximum(precisions - np.einsum("ka,ka->a", cross, cross), 1), pulls - fitted @ cross
            own = (fitted @ fitted - choice.means[present] @ choice.means[present]) / 2 + np.log(
                inverse.diagonal()
            ).sum()
        # Each state is also weighed by the chance that a step would have left this much of it.
        odds = rungs.log_odds(np.bincount(rungs.families[present], minlength=len(Family)))
        odds += math.log((1 - ADDING) / (len(rest) + 1) / (ADDING if rest else 1))
        likelihoods, priors = np.full(len(pulls) + 1, own), np.zeros(len(pulls) + 1)
        likelihoods[:-1] += choice.log_factors(precisions, pulls)
        taken = np.zeros(len(self.sites))
        taken[self.sites[present]] = -np.inf
        priors[:-1] = odds[rungs.families] + rungs.log_shares + taken[self.sites]
        return likelihoods, priors
