"""Where the search's tasks come from: changes planted in a structure that differs from its model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from models.arrays import Array
from models.inversion.problem import Problem, pose
from models.inversion.reference import DamageModel
from models.modal import Evidence, Observation, PooledModes, Uncorrected, as_pooled
from models.modal.pairing import UNPAIRED
from models.simulation.changes import Change, Repertoire, draw_change, unchanged
from models.simulation.structures import as_built
from models.simulation.tasks import MODE_COUNT, observe, thin
from models.structure.parameters import parameterise

# A change that lowers a frequency by more than this leaves nothing standing.
COLLAPSE = 0.5


@dataclass(frozen=True, eq=False)
class Site:
    """A model, the structure that it stands for, and how that is measured. Most are set against a baseline.

    Attributes:
        like: A measured window, whose modes and channels are then the ones that are found.
    """

    model: DamageModel
    seed: int
    like: Problem | None = None

    @cached_property
    def _layout(self) -> tuple[Repertoire, int, float]:
        rng = np.random.default_rng([self.seed, *b"site"])
        if not self.like and rng.random() < 0.12:
            return Repertoire.of(self.model.model), MODE_COUNT, 0.0
        real = parameterise(as_built(self.model.frame.parts, rng.uniform(0.02, 0.12), rng))
        real = real.scaled(rng.lognormal(0, 0.03, len(real.properties)))
        gains = rng.lognormal(0, rng.uniform(0, 0.01), real.sensors.shape[0])
        return (
            Repertoire.of(replace(real, sensors=sparse.csr_array(real.sensors * gains[:, None]))),
            int(rng.integers(8, 15)),
            rng.uniform(0.02, 0.12),
        )

    @cached_property
    def _baseline(self) -> tuple[PooledModes | None, Array]:
        (real, _, noise), rng = self._layout, np.random.default_rng([self.seed, *b"baseline"])
        modes = self._measured(unchanged(real), noise, 0, rng)
        return as_pooled(modes) if noise else None, np.array([mode.frequency_hz for mode in modes.modes])

    def _measured(self, change: Change, noise: float, weather: float, rng: np.random.Generator) -> Observation:
        if not self.like:
            found = observe(self.model.frame, change.modes(self._layout[1], weather, rng), noise, rng)
            return thin(found, np.random.default_rng(self.seed)) if self.seed % 5 == 0 else found
        rows = np.flatnonzero(self.like.pairing.partners != UNPAIRED)
        partners, masks = self.like.pairing.partners[rows], 0 * self.like.measured.shapes[rows]
        modes = observe(self.model.frame, change.modes(partners.max() + 1, weather, rng), noise, rng).modes
        kept = (
            replace(modes[each], shape=modes[each].shape + mask) for each, mask in zip(partners, masks, strict=True)
        )
        return Observation(self.model.frame.parts.sensors.names, tuple(kept))

    def task(self, rng: np.random.Generator) -> tuple[Change, Problem]:
        """The noise and the weather are now and then worse than they are said to be."""
        (real, *_), (baseline, sound_hz) = self._layout, self._baseline
        while True:
            change = draw_change(real, rng)
            noise, weather = np.exp(rng.uniform(np.log(0.02), 0)), rng.uniform(0.002, 0.02) * (rng.random() < 0.25)
            with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(invalid="raise"):
                observation = self._measured(change, noise, weather, rng)
                if observation.modes[0].frequency_hz > COLLAPSE * sound_hz[0]:
                    break
        current, stated = as_pooled(observation), rng.lognormal(0, 0.4, 2) ** (rng.random() < 0.3)
        current = replace(current, shape_covariances=stated[0] * current.shape_covariances)
        problem = pose(self.model, Evidence(current, baseline, Uncorrected(stated[1] ** 2 * weather)))
        # If no mode pairs, the baseline may be at fault, so that is measured anew too.
        return (change, problem) if len(problem.equations.data) else replace(self, seed=self.seed + 1).task(rng)
