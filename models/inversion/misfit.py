"""What each measured mode says about the change in a model, as equations that are linear in the unbalanced force.

In a Ritz basis with flexibilities μ and readings R, a mode of eigenvalue λ and coordinates q obeys

    (1 - λμ) q + force = 0,    force = Ψᵀ (ΔK - λ ΔM) φ,    measured shape ∝ Rᵀq.

Eliminating q leaves one equation for each channel, `data = adjoint @ force + noise`. The force is linear in the change
once q is known, and the measured shape fixes q where the model alone cannot: among modes that are close, veering or
crossed. This is the error in the constitutive relation (Ladevèze), or Beck and Yuen's system mode shapes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import chdtri

from models.arrays import Array, Indices
from models.modal import PooledModes
from models.structure.ritz import Basis
from models.structure.solver import UNSEEN

CONVERGED_MISFIT = 1.2
# No measurement is better than this, and the model is not solved to much better.
FREQUENCY_FLOOR, SHAPE_FLOOR = 2e-6, 1e-5
# Eigenvalues this near each other, as a share, have no settled shapes of their own.
CLOSE = 0.04
# In fixing a mode's coordinates, its shape is taken to be off by this many times its force.
SHAPE_DOUBT = 3.0
# The sizes of force that are tried, as shares of a mode's strain energy.
FORCES = np.geomspace(1e-6, 1, 41)


def chi_squared_limit(count: int) -> float:
    """The RMS that `count` unit normal errors pass once in a thousand times."""
    return float(np.sqrt(chdtri(count, 0.001) / count)) if count else 0.0


def converged_limit(count: int) -> float:
    return max(CONVERGED_MISFIT, chi_squared_limit(count))


@dataclass(frozen=True)
class Whitener:
    """Brings residuals to unit noise: scale each row, then shrink the few directions of noise that rows share."""

    scales: Array
    directions: Array
    shrinkage: Array

    @classmethod
    def of(cls, scales: Array, shared: Array) -> "Whitener":
        directions, sizes = principal(shared * scales[:, None])
        return cls(scales, directions, 1 - (1 + sizes**2) ** -0.5)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.scales).sum() + np.log1p(-self.shrinkage).sum())

    def __call__(self, values: Array) -> Array:
        """The last axis of `values` runs over the rows."""
        scales, directions, shrinkage = (each.astype(values.dtype) for each in vars(self).values())
        scaled = values * scales
        if len(shrinkage):
            scaled -= (scaled @ directions * shrinkage) @ directions.T
        return scaled


@dataclass(frozen=True, eq=False)
class Equations:
    """The equations of all paired modes. Their noise is 1 + error² · discrepancy in each row, plus shared @ sharedᵀ.

    Attributes:
        coordinates: Each mode's q as the data give it, of unit length; shape (mode, vector).
        receptances: W, such that the true coordinates are `coordinates - W @ force`; shape (mode, vector, vector).
        modes: The mode of each row. A mode's rows are together.
        adjoint: Shape (row, vector).
        discrepancy: The variance of each row if the model got all of the force wrong.
        forces: The size of each mode's force, as a share of its strain energy.
        per_reading: The data's derivative by an error in a channel's reading of q, shape (channel, row).
    """

    eigenvalues: Array
    coordinates: Array
    receptances: Array
    modes: Indices
    adjoint: Array
    data: Array
    discrepancy: Array
    shared: Array
    forces: Array
    per_reading: Array

    @cached_property
    def spans(self) -> list[slice]:
        starts = np.searchsorted(self.modes, np.arange(len(self.eigenvalues) + 1)).tolist()
        return list(map(slice, starts[:-1], starts[1:]))

    def variances(self, errors: Array | float) -> Array:
        """Each row's own variance, where the model gets this share of each mode's force wrong."""
        return 1 + np.broadcast_to(errors, len(self.eigenvalues))[self.modes] ** 2 * self.discrepancy

    def whitener(self, errors: Array | float) -> Whitener:
        return Whitener.of(self.variances(errors) ** -0.5, self.shared)

    def allowing(self, columns: Array) -> "Equations":
        """Count as noise a unit normal amount of each of these, shape (column, row)."""
        directions, sizes = principal(np.hstack([self.shared, columns.T]))
        return replace(self, shared=directions * sizes)


@dataclass(frozen=True)
class _Mode:
    """One mode's equations, before its frequency noise and the model's error are added."""

    coordinates: Array
    receptance: Array
    adjoint: Array
    data: Array
    shape_noise: Array
    per_frequency: Array
    per_reading: Array
    force: float
    shift: float


def equations_of(basis: Basis, measured: PooledModes, partners: Indices, unsure: Array | None = None) -> Equations:
    """Set measured modes against a basis.

    Args:
        partners: The basis's mode that each measured one most resembles.
        unsure: The relative error of each vector's eigenvalue, where no baseline has fixed it.
    """
    eigenvalues = (2 * np.pi * measured.frequencies_hz) ** 2
    covariance = measured.frequency_covariance + FREQUENCY_FLOOR**2 * np.eye(len(partners))
    variances = np.diag(covariance)
    modes = [
        _eliminate(basis, *each)
        for each in zip(eigenvalues, variances, measured.shapes, measured.shape_covariances, partners, strict=True)
    ]
    # As much of the frequencies' noise as can be is taken as each mode's own, and the rest is shared.
    sizes, directions = np.linalg.eigh(covariance / np.sqrt(np.outer(variances, variances)))
    own = max(sizes.min(initial=1), 1e-6)
    loadings = np.sqrt(variances)[:, None] * directions * np.sqrt(np.maximum(sizes - own, 0))
    # A mode that a change has hardly moved is still mispredicted by a share of what the others were moved.
    forces, shifts = (np.array([getattr(mode, name) for mode in modes]) ** 2 for name in ("force", "shift"))
    forces, shifts = ((each + each.sum() / max(len(each), 1)) / 2 for each in (forces, shifts))

    rows, per_reading = [], [np.empty((measured.shapes.shape[1], 0))]
    for number, mode in enumerate(modes):
        noise = mode.shape_noise + own * variances[number] * np.outer(mode.per_frequency, mode.per_frequency)
        if unsure is not None:
            noise += (mode.adjoint * (unsure * mode.coordinates) ** 2) @ mode.adjoint.T
        along = np.outer(mode.per_frequency, mode.per_frequency) / 4 * max(shifts[number] - forces[number], 0)
        discrepancy, turn = linalg.eigh(forces[number] * mode.adjoint @ mode.adjoint.T + along, noise)
        shared = np.outer(mode.per_frequency, loadings[number])
        rows.append(np.column_stack([turn.T @ np.column_stack([mode.adjoint, shared, mode.data]), discrepancy]))
        per_reading.append(mode.per_reading @ turn)
    size = len(basis.flexibilities)
    table = np.vstack([np.empty((0, size + len(modes) + 2)), *rows])
    return Equations(
        eigenvalues=eigenvalues,
        coordinates=np.array([mode.coordinates for mode in modes]).reshape(-1, size),
        receptances=np.array([mode.receptance for mode in modes]).reshape(-1, size, size),
        modes=np.repeat(np.arange(len(modes)), [len(each) for each in rows]),
        adjoint=table[:, :size],
        data=table[:, -2],
        discrepancy=np.maximum(table[:, -1], 0),
        shared=table[:, size:-2],
        forces=np.array([np.hypot(mode.force, mode.shift / 2) for mode in modes]),
        per_reading=np.hstack(per_reading),
    )


def _eliminate(
    basis: Basis, eigenvalue: float, variance: float, shape: Array, covariance: Array, partner: int
) -> _Mode:
    gaps, size = 1 - eigenvalue * basis.flexibilities, len(basis.flexibilities)
    readings = basis.readings * np.isfinite(shape)
    lengths, own = np.linalg.norm(readings[: basis.count], axis=1), np.arange(size) == partner
    whitener = _shape_whitener(shape, covariance)
    if len(whitener) and lengths[partner] > UNSEEN * lengths.max():
        # The mode is scaled by what the sensors read of it, which holds even if the partner was the wrong one.
        across, scaling = whitener @ readings.T / lengths[partner], readings @ np.nan_to_num(shape) / lengths[partner]
    else:
        across, scaling = np.empty((0, size)), 1.0 * own
    start, free = scaling / (scaling @ scaling), np.linalg.qr(scaling[:, None], mode="complete")[0][:, 1:]
    # Scaling the equations of motion like the shape's keeps the elimination well conditioned.
    scale = 1 / np.sqrt(variance)
    system = np.vstack([np.diag(scale * gaps), across])
    left = linalg.qr(system @ free, check_finite=False)[0][:, size - 1 :].T
    adjoint, data, shape_noise = scale * left[:, :size], -left @ system @ start, left[:, size:] @ left[:, size:].T

    inertia = 2 * eigenvalue * basis.flexibilities
    alone = adjoint[:, partner] * inertia[partner]
    force = _likeliest_force(adjoint, data, shape_noise + variance * np.outer(alone, alone))
    # The partner may have moved as far as it seems to. The last term only matters for a close mode that no sensor sees.
    trust = gaps / (force**2 + variance + own * gaps**2)
    # A shape that is trusted wholly leaves no force against a restraint at a sensor: that would be 0 over 0.
    doubt = (SHAPE_DOUBT * force / max(len(shape), 1)) ** 2 * np.sum(whitener**2)
    precision = across.T @ across / (1 + doubt) + np.diag(gaps * trust + 1e-3)
    spread = free @ np.linalg.solve(free.T @ precision @ free, free.T)
    coordinates = start - spread @ (precision @ start)
    length, shares = np.linalg.norm(coordinates), coordinates**2 / (coordinates @ coordinates)
    shift = np.sqrt(max((gaps @ shares) ** 2 - 4 * variance, 0))
    per_frequency = adjoint @ (inertia * coordinates) / length
    # Whatever unsettles a frequency also turns the mode towards a close neighbour.
    turning = adjoint[:, (abs(gaps) < CLOSE) & (shares < shares.max())]
    shape_noise = shape_noise / length**2 + 4 * variance * turning @ turning.T
    per_reading = (left[:, size:] @ (whitener[: len(across)] / lengths[partner])).T
    rest = adjoint, data / length, shape_noise, per_frequency, per_reading, force / length, shift
    return _Mode(coordinates / length, spread * trust, *rest)


def _likeliest_force(adjoint: Array, data: Array, noise: Array) -> float:
    """The size of a random force, alike in all vectors, under which the data are likeliest."""
    # Twin modes that the sensors read alike, such as a cable's in two planes, leave one equation without noise.
    strengths, turn = linalg.eigh(adjoint @ adjoint.T, noise + 1e-12 * np.eye(len(noise)))
    variances = 1 + FORCES[:, None] ** 2 * np.maximum(strengths, 0)
    return float(FORCES[np.sum(np.log(variances) + (data @ turn) ** 2 / variances, axis=1).argmin()])


def _shape_whitener(shape: Array, covariance: Array) -> Array:
    """Whiten the errors at right angles to a unit shape. It maps the shape itself, of any scale or sign, to zero."""
    measured = np.flatnonzero(np.isfinite(shape))
    whitener = np.zeros((max(len(measured) - 1, 0), len(shape)))
    if len(whitener):
        across = np.linalg.qr(shape[measured, None], mode="complete")[0][:, 1:].T
        variances, directions = np.linalg.eigh(across @ covariance[np.ix_(measured, measured)] @ across.T)
        stds = np.sqrt(np.maximum(variances, 0) + SHAPE_FLOOR**2 / len(measured))
        whitener[:, measured] = (directions / stds).T @ across
    return whitener


def principal(columns: Array) -> tuple[Array, Array]:
    """Return the directions and sizes of some columns of noise, leaving out those that are lost in unit noise."""
    wide = columns.shape[1] > columns.shape[0]
    squares, directions = np.linalg.eigh(columns @ columns.T if wide else columns.T @ columns)
    kept = squares > max(0.01, 1e-13 * squares.max(initial=0))
    sizes = np.sqrt(squares[kept])
    return (directions[:, kept] if wide else columns @ directions[:, kept] / sizes), sizes
