"""What the agents see of a hypothesis. No feature has a unit, and counts enter as logarithms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from models.arrays import Array, Indices, Mask
from models.inversion.misfit import Whitener
from models.inversion.posterior import LOCAL_ERROR, Posterior
from models.inversion.prior import Family, losses_of
from models.learning.seeker.walk import Walk, rivals

OPTION_FEATURES, SLOT_FEATURES = 22, 31


@dataclass(frozen=True, eq=False)
class Features:
    """The last slot is the empty one.

    Attributes:
        leaders: The likeliest rung of each option, shape (slot, option), as are the rest.
        scores: The log posterior against an empty slot.
        means, precisions: Of the leaders' amplitudes.
    """

    walk: Walk
    posterior: Posterior
    leaders: Indices
    scores: Array
    means: Array
    precisions: Array

    def of_options(self) -> Array:
        model, choice, leaders = self.walk.problem.reference.model, self.posterior.choice, self.leaders
        rungs, families = choice.rungs[leaders], self._families[leaders]
        lengths, sizes = np.linalg.norm(choice.columns[leaders], axis=2) + 1e-6, (rungs.lower + rungs.upper) / 2
        losses = losses_of(model, rungs.parameters.ravel(), sizes.ravel()).reshape(sizes.shape)
        return _stacked(
            *(families == family for family in Family if family != Family.EXPECTED),
            sizes < 0,
            np.asinh(4 * losses),
            np.asinh(100 * abs(sizes) / model.total_kg) * (families >= Family.POINT_MASS) / 2,
            np.asinh(self.scores / 4) / 2,
            np.asinh(self._log_chances[:, :-1]) / 2,
            np.log(lengths * choice.means[leaders] / self._main).clip(-6) / 2 + 1,
            np.log(self.precisions / (1 + lengths**2)) / 2,
            np.asinh(self.means - choice.means[leaders]) / 2,
            *self._connections(),
            np.log1p(np.diff(model.incidence.indptr)[model.parameters.subjects[rungs.parameters]]) - 1,
        )

    def of_slots(self) -> Array:
        held, logs, scores = self.posterior.chosen, self._log_chances, self.scores
        families, others = self._families[held], ~self._own
        is_gain = (self.posterior.choice.rungs.upper[held] < 0) | (families == Family.RESTRAINT)
        kinds = families == Family.COMPONENT_LOSS, families >= Family.POINT_MASS, is_gain
        return _stacked(
            others.all(axis=1),
            np.asinh(logs[:, -1]) / 2,
            np.asinh(scores[:, 0] - scores[:, 1]) / 2,
            -np.sum(np.exp(logs) * logs, axis=1),
            np.append(self._effects, 0) + 1 >= self._main,
            *(np.log1p(np.sum(each & others, axis=1)) for each in kinds),
            *(np.linalg.norm(self._effects * each * others, axis=1) / self._main for each in kinds),
            np.log1p(len(held)),
            np.asinh(scores[-1, 0] / 2) / 2,
            *self._against_rivals(),
            *self._agreement(),
            *self._under_local_error(),
            *self._fit(),
        )

    def _connections(self) -> list[ArrayLike]:
        """Whether an option adjoins what its own slot holds or what the others do, and whether it is next but one."""
        model, held = self.walk.problem.reference.model, self.posterior.chosen
        subjects = model.parameters.subjects[self.posterior.choice.rungs.parameters]
        near = model.touching(np.arange(len(model.subjects))[:, None] == subjects[held])
        near, beyond = (each[subjects[self.leaders]] for each in (near, model.touching(near)))
        own, is_mass = self._own[:, None], self._families[held] >= Family.POINT_MASS
        pairs = near & own, beyond & own, near & ~own & ~is_mass, near & ~own & is_mass, beyond & ~own
        return [each.any(axis=2) for each in pairs]

    def _against_rivals(self) -> list[Array]:
        """Each cause's lead when all the others may be chosen anew, and how many more causes its rival needs."""
        found, count = rivals(self.posterior) if self.posterior.typical else [], len(self.posterior.typical)
        leads = np.array([*(lead for _, lead in found), self.scores[-1, 0]])
        return [np.asinh(leads / 4) / 2, np.asinh(np.array([*(len(state) - count for state, _ in found), 0]))]

    def _agreement(self) -> list[Array]:
        """A real cause shows in many modes, and they agree on its size."""
        columns, modes = self.posterior.choice.columns[self.leaders[:, 0]], self.walk.problem.equations.modes
        by_mode = np.eye(modes.max() + 1)[modes]
        strengths = columns**2 @ by_mode + 1e-12
        shares, excess = (
            strengths / strengths.sum(axis=1, keepdims=True),
            (columns * self._residual @ by_mode) ** 2 / strengths,
        )
        return [np.log(np.sum(shares**2, axis=1)) + 1, np.log(np.sum(shares * excess, axis=1) + 0.1) / 2]

    def _under_local_error(self) -> list[Array | float]:
        """If the main cause were not what its parameter says: the odds for that, and what is left of each claim."""
        posterior, count = self.posterior, len(self.posterior.typical)
        if posterior.discrepancy.local is None or not count:
            return [0.0, np.asinh(self.scores[:, 0] / 4) / 2, 0.0]
        choice, state = posterior.choice[posterior.chosen], tuple(range(count))
        whiten = Whitener.of(np.ones(len(choice.data)), posterior.discrepancy.whiten(posterior.discrepancy.local).T / 2)
        wider = replace(choice, columns=whiten(choice.columns), data=whiten(choice.data))
        gain = (
            wider.log_posterior(wider.pruned(state)) - choice.log_posterior(state) + np.log1p(-whiten.shrinkage).sum()
        )
        left = np.append(wider.neighbours(state).held[:-1], self.scores[-1, 0])
        return [np.asinh(gain / 4) / 2, np.asinh(left / 4) / 2, np.asinh((self.scores[:, 0] - left) / 4) / 2]

    def _fit(self) -> list[ArrayLike]:
        walk, discrepancy, rows = self.walk, self.posterior.discrepancy, len(self._residual)
        expected = walk.problem.reference.error
        return [
            np.log(self._main) / 2 - 1,
            np.log(expected) / 2 + 1.5,
            np.log(discrepancy.error / expected),
            np.log(discrepancy.errors.max() / discrepancy.error) / 2,
            np.log(discrepancy.local_share / (LOCAL_ERROR * expected)) / 2,
            np.log(self._residual @ self._residual / rows + 0.05),
            np.log(walk.misfit + 0.1),
            np.log1p(walk.defect / self._main**2 * 100) / 2,
            np.log(walk.problem.equations.forces.max() + 1e-4) / 2 + 1,
            np.log(rows) / 2 - 2,
            np.log(len(walk.problem.others)) / 2 - 3,
        ]

    @cached_property
    def _families(self) -> Indices:
        families = self.posterior.choice.rungs.families
        return np.where(families == Family.EXPECTED, Family.COMPONENT_LOSS, families)

    @cached_property
    def _own(self) -> Mask:
        """Which of the hypothesis's causes each slot holds."""
        return np.eye(len(self.leaders), len(self.leaders) - 1, dtype=bool)

    @cached_property
    def _log_chances(self) -> Array:
        return np.log(softmax(np.column_stack([self.scores, np.zeros(len(self.scores))]), axis=1) + 1e-30)

    @cached_property
    def _fitted(self) -> Array:
        choice = self.posterior.choice
        return choice.columns[self.posterior.chosen] * choice.amplitudes(self.posterior.typical)[0][:, None]

    @cached_property
    def _effects(self) -> Array:
        return np.linalg.norm(self._fitted, axis=1)

    @cached_property
    def _main(self) -> float:
        return self._effects.max(initial=0) + 1

    @cached_property
    def _residual(self) -> Array:
        return self.posterior.choice.data - self._fitted.sum(axis=0)


def _stacked(*features: ArrayLike) -> Array:
    return np.stack(np.broadcast_arrays(*features), -1).clip(-5, 5).astype(np.float16)
