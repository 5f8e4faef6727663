"""Telling a faulty sensor from damage by the way mode shapes depart from those expected.

Damage bends each mode in its own way, over many channels, and moves frequencies. A sensor spoils the same channel of
every mode and nothing else.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.arrays import Array, Mask
from models.monitor import robust
from models.monitor.shape_noise import ShapeNoise, stray_bound

SIGNIFICANT = 6.0
"""The normal deviate at which a channel disagrees with the others."""

STANDS_OUT = 4.0
"""Faulty channels explain this many times more of the misfit than the next channel would."""

MOST_FAULTS = 8
LEAST_GAIN_ERROR, LEAST_LOOSE_ERROR = 0.06, 0.2
EXPLAINED = 0.85


@dataclass(frozen=True)
class Finding:
    """A channel that disagrees. `error` is the size of its disagreement, over what it should read."""

    kind: str
    detail: str
    error: float
    gain: float = 1.0


@dataclass(frozen=True)
class Comparison:
    """Measured shapes against expected ones, all of shape (mode, channel), over the channels still `trusted`.

    Attributes:
        precisions: Inverse covariances that ignore scale and untrusted channels, shape (mode, channel, channel).
    """

    shapes: Array
    expected: Array
    trusted: Mask
    precisions: Array

    @cached_property
    def pulls(self) -> Array:
        return (self.precisions @ self.shapes[:, :, None])[:, :, 0]

    @cached_property
    def diagonals(self) -> Array:
        return np.where(self.trusted, np.maximum(np.diagonal(self.precisions, axis1=1, axis2=2), 1e-12), np.inf)

    @cached_property
    def freedom(self) -> Array:
        return np.maximum(self.trusted.sum(axis=1) - 1, 0)

    @cached_property
    def scales(self) -> Array:
        """The squared factor that gives each measured shape its expected length."""
        return (self.expected**2 * self.trusted).sum(axis=1) / ((self.shapes**2 * self.trusted).sum(axis=1) + 1e-30)

    @cached_property
    def misfits(self) -> Array:
        """Each mode's chi-squared."""
        return (self.pulls * self.shapes).sum(axis=1) * self.scales

    @cached_property
    def scales_without(self) -> Array:
        ours, theirs = self.shapes**2 * self.trusted, self.expected**2 * self.trusted
        return (theirs.sum(axis=1, keepdims=True) - theirs) / (ours.sum(axis=1, keepdims=True) - ours + 1e-30)

    @cached_property
    def reliefs(self) -> Array:
        """What leaving out each channel would gain, shape (channel,)."""
        whole = (self.pulls * self.shapes).sum(axis=1, keepdims=True)
        after = (whole - self.pulls**2 / self.diagonals) * self.scales_without
        return np.maximum(self.cost(self.misfits[:, None]) - self.cost(after), 0).sum(axis=0)

    def cost(self, misfits: Array) -> Array:
        """Chi-squared, growing only as its logarithm once it is large, so that one poor mode cannot decide."""
        freedom = np.maximum(self.freedom, 3).reshape(-1, *[1] * (misfits.ndim - 1))
        return np.minimum(misfits, freedom) + freedom * np.log(np.maximum(misfits / freedom, 1))

    def significance(self, relief: float) -> float:
        return float(robust.normal_score(relief, (self.freedom > 0).sum()))

    @property
    def is_ordinary(self) -> bool:
        """Whether most modes fit within their noise."""
        return bool((self.misfits > stray_bound(self.freedom)).sum() <= (self.freedom > 0).sum() / 4)

    def without(self, *channels: int) -> "Comparison":
        result = self
        for channel in channels:
            column = result.precisions[:, :, channel]
            removed = column[:, :, None] * column[:, None, :] / result.diagonals[:, channel, None, None]
            trusted = result.trusted & (np.arange(self.trusted.shape[1]) != channel)
            result = Comparison(self.shapes, self.expected, trusted, result.precisions - removed)
        return result

    def reading(self, channel: int) -> tuple[Array, Array, Array]:
        """Return what a channel read in each mode, what the others say it should have, and the weight of each."""
        scales = np.sqrt(self.scales_without[:, channel])
        read = self.shapes[:, channel] * scales
        due = read - scales * self.pulls[:, channel] / self.diagonals[:, channel]
        weights = np.where(self.trusted[:, channel] & (self.freedom > 0), self.diagonals[:, channel], 0)
        return read, due, weights / np.maximum(self.without(channel).misfits / np.maximum(self.freedom - 1, 1), 1)

    def error(self, channel: int) -> tuple[float, float]:
        """Return a channel's disagreement over what it should read, and that disagreement as a normal deviate."""
        read, due, weights = self.reading(channel)
        squares = float(weights @ (read - due) ** 2)
        size = np.sqrt(max(squares - (weights > 0).sum(), 0) / max(float(weights @ due**2), 1e-30))
        return float(size), self.significance(squares)


def compare(shapes: Array, expected: Array, noise: ShapeNoise, scales: Array) -> Comparison:
    """Set shapes against those expected, given that their error is `scales` times one baseline window's variance."""
    trusted = np.isfinite(shapes) & np.isfinite(expected)
    trusted &= trusted.sum(axis=1, keepdims=True) > 1
    shapes, expected, usual = (np.where(trusted, one, 0) for one in (shapes, expected, noise.shapes))
    whiten = noise.whiteners(trusted, scales)
    # Scale is now the direction of the expected shape, which weather or damage has turned from the baseline's.
    overlap = np.maximum((usual * expected).sum(axis=1), 0.1 * (usual**2).sum(axis=1) + 1e-30)
    whiten = whiten - (whiten @ expected[:, :, None]) * (usual / overlap[:, None])[:, None, :]
    precisions = whiten.transpose(0, 2, 1) @ whiten
    return Comparison(shapes, expected, trusted, precisions)


def diagnose(comparison: Comparison, names: tuple[str, ...], frequencies_moved: bool) -> dict[int, Finding]:
    """Return the channels whose faults would explain the misfit, if any would."""
    if comparison.is_ordinary and comparison.significance(comparison.reliefs.max(initial=0)) < SIGNIFICANT:
        return {}
    findings = {}
    if swap := _swap(comparison):
        for one, other in (swap, swap[::-1]):
            findings[one] = Finding("swapped", f"it reads what {names[other]} should", 1.0)
        comparison = comparison.without(*swap)
    suspects = _suspects(comparison)
    rest = comparison.without(*suspects)
    for channel in suspects:
        finding = name_fault(comparison.without(*(set(suspects) - {channel})), channel, LEAST_GAIN_ERROR)
        # Damage beside a sensor, or among few, can look like a fault. Once frequencies move, the fault must be plain.
        plain = ("flipped", "rescaled") if rest.freedom.max() >= 6 and rest.is_ordinary else ("flipped",)
        if finding and (finding.kind in plain or not frequencies_moved):
            findings[channel] = finding
    return findings


def _swap(comparison: Comparison) -> tuple[int, int] | None:
    """Return two channels that fit as well exchanged as left out."""
    shapes, pulls, precisions = comparison.shapes, comparison.pulls, comparison.precisions
    both = comparison.trusted[:, :, None] & comparison.trusted[:, None, :]
    steps = (shapes[:, None, :] - shapes[:, :, None]) * both
    diagonal = np.diagonal(precisions, axis1=1, axis2=2)
    change = 2 * steps * (pulls[:, :, None] - pulls[:, None, :])
    change += steps**2 * (diagonal[:, :, None] + diagonal[:, None, :] - 2 * precisions)
    before = comparison.cost(comparison.misfits).sum()
    after = comparison.cost(comparison.misfits[:, None, None] + change * comparison.scales[:, None, None]).sum(axis=0)
    first, second = (int(index) for index in np.unravel_index(np.argmin(after), after.shape))
    relief = before - after[first, second]
    if comparison.significance(max(relief, 0)) < SIGNIFICANT:
        return None
    freed = before - comparison.cost(comparison.without(first, second).misfits).sum()
    allowance = 2 * stray_bound((comparison.freedom > 0).sum())
    return (first, second) if freed - relief < min(allowance, relief / 2) else None


def _suspects(comparison: Comparison) -> list[int]:
    """Leave out the worst channel again and again, and return those up to the last that stands out from the next."""
    most = min(MOST_FAULTS, (comparison.freedom.max(initial=0) + 1) // 2)
    taken: list[int] = []
    count = 0
    for _ in range(most):
        taken.append(int(np.argmax(comparison.reliefs)))
        relief, significant = comparison.reliefs[taken[-1]], comparison.significance(comparison.reliefs[taken[-1]])
        comparison = comparison.without(taken[-1])
        if significant > SIGNIFICANT and relief > STANDS_OUT * comparison.reliefs.max():
            count = len(taken)
        if comparison.is_ordinary and comparison.significance(comparison.reliefs.max()) < SIGNIFICANT:
            break
    return taken[:count]


def name_fault(comparison: Comparison, channel: int, least_gain_error: float) -> Finding | None:
    """Say how a channel is wrong, or return None if its error is no more than damage nearby could cause."""
    read, due, weights = comparison.reading(channel)
    error, significance = comparison.error(channel)
    if significance < SIGNIFICANT:
        return None
    gain = float(weights @ (read * due) / (weights @ due**2))
    left = weights @ (read - gain * due) ** 2 / max(gain**2, 1) - (weights > 0).sum()
    if left < (1 - EXPLAINED) * (weights @ (read - due) ** 2) and abs(gain - 1) > least_gain_error:
        if abs(gain + 1) < 0.2:
            return Finding("flipped", "its sign is reversed in every mode", error)
        return Finding("rescaled", f"it reads {gain:.3g} times what it should in every mode", error, gain)
    if error > LEAST_LOOSE_ERROR:
        return Finding("loose", f"it differs from the other channels by {error:.0%}, unevenly over the modes", error)
    return None


def small_gain_error(comparison: Comparison, least: float) -> dict[int, Finding]:
    """Return the one channel, if there is one, whose gain alone explains the misfit of pooled shapes."""
    suspects = _suspects(comparison)
    if len(suspects) != 1 or not comparison.without(*suspects).is_ordinary:
        return {}
    finding = name_fault(comparison, suspects[0], least)
    return {suspects[0]: finding} if finding else {}
