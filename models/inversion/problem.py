"""The inverse problem as every estimator sees it: a whitened residual and its Jacobian at any damage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array, Mask
from models.inversion.fit import rms
from models.inversion.forward import Prediction
from models.inversion.misfit import Equations, Whitener, equations_of, principal
from models.inversion.prior import THRESHOLD, Rungs, expecting
from models.inversion.reference import DamageModel, Reference
from models.inversion.responses import Responses
from models.inversion.softening import allowing_softening
from models.modal import Evidence, PooledModes
from models.modal.pairing import UNPAIRED, Pairing, pair
from models.structure.frame import Frame
from models.structure.model import Cause
from models.structure.solver import Modes

if TYPE_CHECKING:
    from models.inversion.posterior import Explanation

# The share of a residual that one linear step gets wrong.
NONLINEARITY = 0.15


@dataclass(frozen=True)
class Linearisation:
    """Near `damage`, the whitened residual at d is `residual - jacobian @ (d - damage)`."""

    damage: Array
    residual: Array
    jacobian: Array
    misfit: float
    noise_inflation: Array

    @property
    def data(self) -> Array:
        """y in the linear problem y = J d + unit noise."""
        return self.residual + self.jacobian @ self.damage

    def tempered(self) -> "Linearisation":
        """Weight down the modes that are too far away for one linear step. Near a fit, this changes nothing."""
        return self.scaled(1 / self.noise_inflation)

    def scaled(self, weights: Array) -> "Linearisation":
        return replace(self, residual=self.residual * weights, jacobian=self.jacobian * weights[:, None])


@dataclass(frozen=True, eq=False)
class Problem:
    """Find each component's loss, counted from the reference, at which the model gives the measured modes.

    Attributes:
        pairing: Of the measured modes with the reference's. The equations are those of the paired ones.
        start: Where an iteration may begin: the previous estimate, or no damage.
        errors: The share of each mode's force that the model is allowed to get wrong.
        others: The size of every parameter that is held as it is, having been found by the search.
        held: The components among those.
        rarity, expected: As in the evidence.
    """

    frame: Frame
    reference: Reference
    measured: PooledModes
    pairing: Pairing
    equations: Equations
    start: Array
    errors: Array | float
    others: Array
    held: Mask
    rarity: float = 1.0
    expected: Mapping[str, float] = field(default_factory=dict)
    last_solved: dict[bytes, Prediction] = field(default_factory=dict, repr=False)

    @cached_property
    def responses(self) -> Responses:
        return Responses(self.reference.mechanisms, self.equations, self.reference.basis.count)

    @cached_property
    def rungs(self) -> Rungs:
        rungs = replace(self.reference.rungs, rarity=self.rarity)
        return expecting(self.reference.model, rungs, self.expected) if self.expected else rungs

    @cached_property
    def _whiten(self) -> Whitener:
        return self.equations.whitener(self.errors)

    def solved(self, sizes: Array) -> Prediction:
        """Solve the model. This is the costly step, except with no change or the same as last time."""
        if (key := sizes.tobytes()) not in self.last_solved:
            self.last_solved.clear()
            self.last_solved[key] = self.reference.predict(self.equations, sizes)
        return self.last_solved[key]

    def predict(self, damage: Array) -> Prediction:
        sizes = self.others.copy()
        sizes[: len(damage)] += np.where(self.held, 0, damage)
        return self.solved(sizes)

    def allowing(self, columns: Array) -> "Problem":
        """The same problem, with a unit normal amount of each of these among its noise."""
        return replace(self, equations=self.equations.allowing(columns))

    def misfit(self, damage: Array, most_error: float = np.inf) -> float:
        """Return the RMS whitened residual on the full model, allowing it no larger an error than this."""
        whiten = self.equations.whitener(np.minimum(self.errors, most_error))
        return rms(whiten(self.equations.data - self.predict(damage).data))

    def linearise(self, damage: Array) -> Linearisation:
        prediction, modes = self.predict(damage), self.equations.modes
        residual = self._whiten(self.equations.data - prediction.data)
        jacobian = self._whiten(prediction.gradients(prediction.model.parameters.effects[: len(damage)]))
        by_mode = np.bincount(modes, residual**2) / np.bincount(modes) if len(modes) else residual
        inflation = np.maximum(NONLINEARITY * np.sqrt((by_mode[modes] + rms(residual) ** 2) / 2), 1)
        return Linearisation(damage.copy(), residual, jacobian.T * ~self.held, rms(residual), inflation)


@dataclass(frozen=True)
class Answer:
    """An estimator's loss for each component since the baseline, and how many steps it took."""

    damage: Array
    steps: int = 1


@dataclass(frozen=True)
class Estimator:
    """A way to solve a Problem for the components' losses. `version` names its weights, if it has any.

    One that can `explain` weighs all causes by itself, unless it finds them too many. The others rely on the sampler.
    """

    method: str
    solve: Callable[[Problem], Answer]
    version: str | None = None
    explain: Callable[[Problem], "Explanation | None"] | None = None


def reference_for(model: DamageModel, evidence: Evidence) -> Reference:
    """This is costly the first time, and then kept."""
    return (
        model.fitted_to(evidence.baseline) if evidence.baseline else model.as_modelled(evidence.current.frequencies_hz)
    )


def pose(model: DamageModel, evidence: Evidence, start: Array | None = None) -> Problem:
    """Set up the problem for one state of a structure."""
    reference, measured = reference_for(model, evidence), evidence.current
    if evidence.baseline is None or reference.pairing is None:
        pairing = pair(measured.frequencies_hz, measured.shapes, reference.basis.modes)
    else:
        baseline = evidence.baseline.without_channels(list(reference.left_out))
        measured, pairing = _against(measured, baseline, reference.pairing, reference.basis.modes)
    rows = np.flatnonzero(pairing.partners != UNPAIRED)
    equations = equations_of(reference.basis, measured.take(rows), pairing.partners[rows], reference.unsure)
    if (size := min(float(np.hypot(evidence.weather.wander, evidence.weather.learnable)), THRESHOLD)) and len(rows):
        parts = np.flatnonzero(reference.model.parameters.causes <= Cause.PART)
        responses = Responses(reference.mechanisms, equations, reference.basis.count)
        directions, lengths = principal(responses.columns(parts, np.full(len(parts), size)).T.astype(float))
        equations = equations.allowing((directions * np.sqrt(evidence.weather.variances((lengths / size) ** 2))).T)
    if evidence.softening is not None and evidence.softening.any() and len(rows):
        responses = Responses(reference.mechanisms, equations, reference.basis.count)
        equations = allowing_softening(responses, reference.model.parameters, evidence.softening, reference.error)
    nothing = np.zeros(len(model.components))
    others = np.zeros(len(reference.model.parameters))
    start = nothing if start is None else start
    return Problem(
        model.frame,
        reference,
        measured,
        pairing,
        equations,
        start,
        reference.error,
        others,
        nothing > 0,
        evidence.rarity,
        evidence.expected,
    )


def _against(
    current: PooledModes, baseline: PooledModes, anchors: Pairing, modes: Modes
) -> tuple[PooledModes, Pairing]:
    """Keep to the modes that the baseline has, on the channels that both measured, and add the baseline's noise."""
    modelled = anchors.partners != UNPAIRED
    # A mode that the model lacks must not take its neighbour's place. It is known by its measured shape, if that holds.
    measured_shapes = baseline.shapes * np.median(np.linalg.norm(modes.shapes, axis=1))
    known = (
        Modes(baseline.frequencies_hz, np.where(modelled[:, None], modes.shapes[anchors.partners], each), modes.vectors)
        for each in [np.nan, measured_shapes][: 1 if modelled.all() else 2]
    )
    pairings = [pair(current.frequencies_hz, current.shapes, each) for each in known]
    rows = min(pairings, key=lambda each: each.cost).partners
    rows[~modelled[rows]] = UNPAIRED
    before, paired = baseline.take(rows), rows != UNPAIRED
    shared = current.without(~np.isfinite(before.shapes) & paired[:, None])
    noise = before.frequency_covariance * np.outer(paired, paired)
    measured = replace(
        shared,
        frequency_covariance=shared.frequency_covariance + noise,
        shape_covariances=shared.shape_covariances + np.nan_to_num(before.shape_covariances),
    )
    return measured, Pairing(
        np.where(paired, anchors.partners[rows], UNPAIRED), np.where(paired, anchors.macs[rows], np.nan), anchors.cost
    )
