"""How clearly the windows show a step, in any direction."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array, Mask
from models.monitor import robust
from models.monitor.baseline import together
from models.monitor.course import LARGEST_STEP, Course

# A shape's noise is known only roughly, and hundreds of numbers would show an error in it as a change.
SHAPE_MARGIN = 1.6
# The sizes of a step in ln(frequency) that are tried, each mostly common to all modes or else each mode's own.
STEP_SIZES = np.array([0.004, 0.015, 0.06])


@dataclass(frozen=True)
class Steps:
    """Estimates of some steps, each with a leading axis.

    Attributes:
        shifts: Of ln(frequency), shape (step, mode), and their `covariances`.
        bends: Of the shapes, whitened by one window's noise; shape (step, mode, channel).
        scales: The variance of those, shape (step, mode).
        freedom: How many numbers each shape holds.
    """

    shifts: Array
    covariances: Array
    bends: Array
    scales: Array
    freedom: Array

    @classmethod
    def of(cls, course: Course, trusted: Mask, tried: bool = True) -> "Steps":
        """Return the steps that are being tried, or else the change that has been accepted."""
        filters = course.frequencies, course.shapes
        (shifts, covariances), (bends, scales) = (
            each.steps() if tried else tuple(part[None] for part in each.change()) for each in filters
        )
        noise = course.baseline.shape_noise
        measured = np.isfinite(noise.shapes) & trusted
        whitened, scales = noise.whitened(bends[:, :, 0], trusted), scales[:, :, 0, 0] + noise.floor_scales
        return cls(shifts[:, 0, :, 0], covariances[:, 0], whitened, scales, np.maximum(measured.sum(axis=1) - 1, 0))

    def scores(self) -> Array:
        return np.maximum(self.frequency_scores(), self.shape_scores())

    def frequency_scores(self) -> Array:
        """The root of twice the log Bayes factor, which reads as a standard normal deviate."""
        modes = self.shifts.shape[1]
        priors = np.array([size**2 * each for size in STEP_SIZES for each in (together(modes), np.eye(modes))])
        # The estimates were made under a vague prior, which hardly shrinks them.
        roots = np.linalg.cholesky(
            self.covariances[:, None] + np.concatenate([1e-12 * priors[:1] / STEP_SIZES[0] ** 2, priors])
        )
        whitened = np.linalg.solve(roots, self.shifts[:, None, :, None])[..., 0]
        costs = np.sum(whitened**2 + 2 * np.log(np.einsum("spii->spi", roots)), axis=2)
        return np.sqrt(np.maximum(costs[:, 0] - costs[:, 1:].min(axis=1), 0))

    def shape_scores(self) -> Array:
        seen = self.scales < 1 / SHAPE_MARGIN + 3 * np.median(self.scales, axis=1, keepdims=True)
        squares = np.sum(self.bends**2, axis=2) / self.scales * seen
        freedom = seen @ self.freedom
        return np.where(freedom > 0, robust.normal_score(squares.sum(axis=1) / SHAPE_MARGIN, freedom), 0)

    def common_shift(self, step: int) -> tuple[float, float]:
        """Return the one shift of all frequencies that fits best, and its standard deviation."""
        weights = np.linalg.solve(self.covariances[step], np.ones(self.shifts.shape[1]))
        return float(weights @ self.shifts[step] / weights.sum()), float(weights.sum() ** -0.5)

    def direction(self, step: int) -> str | None:
        """Whether the frequencies lean one way."""
        stds = np.sqrt(np.diag(self.covariances[step]))
        moves = np.where(stds < LARGEST_STEP / 3, self.shifts[step] / stds, 0)
        moves = moves[abs(moves) > abs(moves).max() / 3]
        lean = moves.sum() / max(abs(moves).sum(), 1)
        return None if abs(lean) < 0.5 else "stiffer" if lean > 0 else "softer"
