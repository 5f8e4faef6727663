"""The state that change is counted from: the model itself, or the model brought to a measured baseline.

A real model is wrong by more than damage is. Fitting every member to the baseline mends its sensitivities, and putting
the baseline's own frequencies and shapes in place of its modes' cancels what is left of its error. The fitted
properties serve only that, and are never reported.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from models.arrays import Array, Indices
from models.inversion.fit import as_built_prior, fit, paired_equations, rms
from models.inversion.forward import Prediction, predict
from models.inversion.misfit import Equations
from models.inversion.prior import Rungs, rungs_of
from models.inversion.wiring import Doubt, check_wiring
from models.modal import PooledModes
from models.modal.pairing import UNPAIRED, Pairing
from models.structure.frame import Frame, assembled_on_demand
from models.structure.mechanisms import Mechanisms, mechanisms_of
from models.structure.model import Model
from models.structure.parameters import parameterise
from models.structure.reduced import Reduced, reduction_of
from models.structure.ritz import Basis, ritz_basis
from models.structure.solver import LARGE, Modes, solve

MODE_COUNTS = (16, 24, 32, 48, 64, 96)
# The model is solved for modes up to this multiple of the highest measured frequency, since damage brings them down.
HEADROOM = 1.25
# What no property can put right, in each frequency and each shape: a sensor's place, tilt and gain, and the like.
FREQUENCY_ERROR, SHAPE_ERROR = 0.002, 0.01
# The share of a change's force that a model gets wrong: one taken as exact, and at least one fitted to a baseline.
EXACT_ERROR, FITTED_ERROR, MOST_ERROR = 0.001, 0.04, 0.35
# The error grows by this for each share of the strain energy by which the fitted model misses the baseline.
ERROR_PER_FORCE = 3.0
WELL_FITTED_MAC = 0.998


@dataclass(frozen=True, eq=False)
class Reference:
    """A model in the reference state, and its basis.

    Attributes:
        error: The share of a change's force that it is expected to get wrong.
        pairing: Of the baseline's modes with the basis's.
        unsure: The relative error of each eigenvalue that the baseline has not fixed.
        miswired: The channels that no stiffness could make agree with the baseline, and `left_out` their numbers.
        scales: The fitted factor on each property.
    """

    model: Model
    basis: Basis
    error: float = EXACT_ERROR
    pairing: Pairing | None = None
    unsure: Array | None = None
    miswired: tuple[Doubt, ...] = ()
    left_out: tuple[int, ...] = ()
    scales: Array | None = None

    @cached_property
    def mechanisms(self) -> Mechanisms:
        return mechanisms_of(self.model, self.basis)

    @cached_property
    def rungs(self) -> Rungs:
        return rungs_of(self.model)

    @cached_property
    def reduced(self) -> Reduced | None:
        return reduction_of(self.model, self.basis)

    def predict(self, equations: Equations, sizes: Array) -> Prediction:
        """Solve the reduced model, if there is one and it then leaves out less than the model's own error."""
        if (reduced := self.reduced) and not sizes[~reduced.covered].any():
            found = predict(reduced, reduced.basis, equations, sizes)
            if reduced.error(sizes, found.vectors @ found.coordinates.T, equations.eigenvalues) < self.error:
                return found
        return predict(self.model, self.basis, equations, sizes)

    def prepare(self) -> None:
        """Do now the work that the first search would."""
        _ = self.mechanisms, self.reduced, self.rungs


@dataclass(eq=False)
class DamageModel:
    """A frame, with the references made from it so far. Keep one for each revision of a structure."""

    frame: Frame
    _sound: dict[int, Modes] = field(default_factory=dict)
    _own: dict[int, Reference] = field(default_factory=dict)
    _fitted: dict[bytes, Reference] = field(default_factory=dict)

    @property
    def components(self) -> tuple[str, ...]:
        return self.frame.parts.components

    @cached_property
    def model(self) -> Model:
        if "mass" in vars(self.frame) and self.frame.size >= LARGE:
            self.frame = assembled_on_demand(self.frame.parts)  # Its matrices would double the memory.
        return parameterise(self.frame.parts)

    def sound(self, count: int) -> Modes:
        if count not in self._sound:
            self._sound[count] = solve(self.frame, count)
        return self._sound[count]

    def lowest_hz(self, count: int) -> Array:
        return self.sound(min(each for each in MODE_COUNTS if each >= count)).frequencies_hz[:count]

    def count_for(self, frequencies_hz: Array) -> int:
        """How many of the model's modes to solve for, so that these measured ones find their partners."""
        for count in MODE_COUNTS:
            known = self.sound(count).frequencies_hz
            above = np.count_nonzero(frequencies_hz * HEADROOM > known[-1])
            # A stray mode far above the rest is not worth a hundred model modes.
            if len(known) < count or above == 0 or (count >= 2 * len(frequencies_hz) + 8 and above <= 1):
                break
        return len(known)

    def as_modelled(self, frequencies_hz: Array) -> Reference:
        """Return the model itself as the reference, with enough modes for these measured ones."""
        if (count := self.count_for(frequencies_hz)) not in self._own:
            self._own[count] = Reference(self.model, ritz_basis(self.model, count))
        return self._own[count]

    def fitted_to(self, baseline: PooledModes) -> Reference:
        """Return the reference for a baseline. The last one is kept."""
        if (key := baseline.frequencies_hz.tobytes() + baseline.shapes.tobytes()) not in self._fitted:
            self._fitted = {key: self._fit(baseline)}
        return self._fitted[key]

    def _fit(self, baseline: PooledModes) -> Reference:
        def fitted(modes: PooledModes) -> Reference:
            found = fit(self.model, count, modes.with_errors(FREQUENCY_ERROR, SHAPE_ERROR), as_built_prior(self.model))
            return replace(_anchored(found.model, found.basis, modes), scales=found.scales)

        count = self.count_for(baseline.frequencies_hz)
        reference = fitted(baseline)
        assert reference.pairing
        if np.isnan(baseline.shapes).all() and (paired := reference.pairing.partners != UNPAIRED).any():
            # Frequencies alone can always be fitted, so the model is judged by how far apart they were before.
            misses = np.log(baseline.frequencies_hz / self.sound(count).frequencies_hz[reference.pairing.partners])
            return replace(reference, error=min(reference.error + ERROR_PER_FORCE * misses[paired].std(), MOST_ERROR))
        # A channel that is wired wrongly spoils every shape, however the members are fitted.
        if np.mean(reference.pairing.macs > WELL_FITTED_MAC) > 0.5:
            return reference
        if not (doubts := check_wiring(self.frame, self.sound(count), baseline)[1]):
            return reference
        left_out = [self.frame.parts.sensors.names.index(doubt.channel) for doubt in doubts]
        return replace(fitted(baseline.without_channels(left_out)), miswired=tuple(doubts), left_out=tuple(left_out))


def _anchored(model: Model, basis: Basis, baseline: PooledModes) -> Reference:
    """Turn the basis so that some of its vectors are the baseline's modes, and give those the measured values."""
    pairing, equations = paired_equations(basis, baseline.with_errors(0, SHAPE_ERROR))
    rows = np.flatnonzero(pairing.partners != UNPAIRED)
    if not len(rows):
        return Reference(model, basis, MOST_ERROR, pairing)
    measured, partners = baseline.take(rows), pairing.partners[rows]
    turn = _turning(equations.coordinates, partners, basis.flexibilities)
    flexibilities, readings = basis.flexibilities @ turn**2, turn.T @ basis.readings
    flexibilities[partners] = 1 / equations.eigenvalues

    known = np.isfinite(measured.shapes) & (np.isfinite(measured.shapes).sum(axis=1, keepdims=True) > 1)
    shapes, modelled = np.where(known, measured.shapes, 0), readings[partners] * known
    lengths = np.linalg.norm(modelled, axis=1, keepdims=True)
    shapes *= np.copysign(lengths, np.sum(shapes * modelled, axis=1, keepdims=True))
    readings[partners] = np.where(known, shapes, readings[partners])

    loads, inertia = np.asfortranarray(basis.loads @ turn), turn.T @ basis.inertia @ turn
    anchored = Basis(basis.vectors @ turn, loads, inertia, flexibilities, readings, basis.count)
    error = min(FITTED_ERROR + ERROR_PER_FORCE * rms(equations.forces), MOST_ERROR)
    unsure = np.where(np.isin(np.arange(len(turn)), partners), 0, error / 2)
    return Reference(model, anchored, float(error), pairing, unsure)


def _turning(coordinates: Array, partners: Indices, flexibilities: Array) -> Array:
    """The orthogonal matrix whose partners' columns lie nearest the coordinates, with the rest orthogonal in M."""
    turn = np.empty((len(flexibilities),) * 2)
    turn[:, partners] = linalg.polar(coordinates.T)[0]
    rest = linalg.null_space(turn[:, partners].T)
    mixes = np.linalg.eigh(rest.T * flexibilities @ rest)[1]
    turn[:, np.setdiff1d(np.arange(len(turn)), partners)] = rest @ mixes[:, ::-1]
    return turn
