"""Measured modes: those of one window, and those pooled over many."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np

from models.arrays import Array, Indices, Mask

WRONG_GAIN = "a sensor's gain or alignment would explain the shapes as well"
"""How the `failure` of a report begins when its findings are withheld for that reason."""

DEFAULT_FREQUENCY_NOISE = 0.002
"""Relative standard deviation of one window's frequency, where nothing better is known."""

DEFAULT_SHAPE_NOISE = 0.02
"""Standard deviation of one window's shape entries over the shape's RMS entry, where nothing better is known."""

GAUGE_LENGTH_M = 10.0
"""A shape holds strain as the stretch of this length, which puts it beside the displacements of a span or a storey."""

UNEVEN_WEATHER = 0.3
"""Weather moves all modes, and all members' stiffness, together, and each by this share more or less."""


@dataclass(frozen=True)
class Mode:
    """One mode of one window.

    Attributes:
        shape: Real, of any scale and sign, in the order of the observation's channels. NaN where not measured.
        shape_std: The error of each entry, relative to the shape's RMS entry.
        complexity: 0 for a shape whose entries move in phase, up to 1.
    """

    frequency_hz: float
    frequency_std_hz: float | None = None
    damping_ratio: float | None = None
    damping_std: float | None = None
    shape: Array | None = None
    shape_std: float | None = None
    complexity: float | None = None


@dataclass(frozen=True)
class Observation:
    """The modes of one window, in any order, and the conditions at the time."""

    channels: tuple[str, ...]
    modes: tuple[Mode, ...]
    time: datetime | None = None
    environment: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class PooledModes:
    """The mean modes of one state of a structure, with the covariance of those means.

    Attributes:
        frequencies_hz: Shape (mode,).
        frequency_covariance: Of ln(frequency), shape (mode, mode).
        shapes: Shape (mode, channel), in the structure's channel order and of any sign. NaN where not measured;
            the measured entries of a row have unit length.
        shape_covariances: Of those unit shapes, shape (mode, channel, channel). Ignored where not measured.
    """

    frequencies_hz: Array
    frequency_covariance: Array
    shapes: Array
    shape_covariances: Array
    windows: int = 1

    def with_errors(self, frequency: float, shape: float, common_frequency: float = 0.0) -> "PooledModes":
        """Add independent relative errors to each frequency and each shape, and one to all frequencies together."""
        modes, channels = self.shapes.shape
        return replace(
            self,
            frequency_covariance=self.frequency_covariance + frequency**2 * np.eye(modes) + common_frequency**2,
            shape_covariances=self.shape_covariances + shape**2 * np.eye(channels) / max(channels, 1),
        )

    def without_channels(self, channels: list[int]) -> "PooledModes":
        return self.without(np.isin(np.arange(self.shapes.shape[1]), channels))

    def without(self, entries: Mask) -> "PooledModes":
        """Leave out these entries of the shapes."""
        shapes = np.where(entries, np.nan, self.shapes)
        squares = np.maximum(np.nansum(shapes**2, axis=1), 1e-12)[:, None, None]
        return replace(self, shapes=unit_shapes(shapes), shape_covariances=self.shape_covariances / squares)

    def take(self, rows: Indices) -> "PooledModes":
        """Keep only these modes."""
        covariance = self.frequency_covariance[np.ix_(rows, rows)]
        return PooledModes(
            self.frequencies_hz[rows], covariance, self.shapes[rows], self.shape_covariances[rows], self.windows
        )


@dataclass(frozen=True)
class Uncorrected:
    """What the weather may have left in a change, as standard deviations of ln(stiffness) in each part.

    Attributes:
        wander: Of what comes and goes, and is never learned.
        learnable: Of what the present conditions do, before the shapes showed any of it.
        precision: With which they have shown it, in units of the data's own precision.
    """

    wander: Array | float = 0.0
    learnable: Array | float = 0.0
    precision: Array | float = 0.0

    def variances(self, strengths: Array) -> Array:
        """Return what is left in directions of the data that a unit change in every part gives these variances."""
        prior = self.learnable**2 * strengths
        return self.wander**2 * strengths + prior / (1 + self.precision * prior)


@dataclass(frozen=True)
class Evidence:
    """What damage is estimated from.

    Without a baseline, the model stands for the sound state.

    Attributes:
        rarity: How much less likely a loss is than when someone asks about one state.
        expected: Subjects that are known to have changed, with the loss that each may have. Only more is reported.
        softening: The share of its stiffness that shaking is likely to have taken from each component, for a while.
    """

    current: PooledModes
    baseline: PooledModes | None = None
    weather: Uncorrected = Uncorrected()
    rarity: float = 1.0
    expected: Mapping[str, float] = field(default_factory=dict)
    softening: Array | None = None


def time_at(hours: float) -> datetime:
    """Return the time so many hours after 1970 began."""
    return datetime.fromtimestamp(round(hours * 3600, 5), UTC)


def unit_shapes(shapes: Array) -> Array:
    """Scale the measured entries along the last axis to unit length. A shape of zeros becomes unmeasured."""
    lengths = np.sqrt(np.nansum(shapes**2, axis=-1, keepdims=True))
    return shapes / np.where(lengths > 0, lengths, np.nan)


def mac(first: Array, second: Array) -> Array:
    """Return the modal assurance criterion of every pair, shape (first, second), over the channels both measured.

    A pair that shares fewer than two channels gets NaN: it says nothing about shape.
    """
    has_first, has_second = np.isfinite(first).astype(float), np.isfinite(second).astype(float)
    first, second = np.nan_to_num(first), np.nan_to_num(second)
    lengths = (first**2 @ has_second.T) * (has_first @ (second**2).T)
    comparable = (has_first @ has_second.T >= 2) & (lengths > 0)
    return (first @ second.T) ** 2 / np.where(comparable, lengths, np.nan)


def as_pooled(observation: Observation) -> PooledModes:
    """Take one window as a state of its own, with its stated noise or else the default."""
    count = len(observation.channels)
    frequencies = np.array([mode.frequency_hz for mode in observation.modes])
    relative = [
        mode.frequency_std_hz / mode.frequency_hz if mode.frequency_std_hz else DEFAULT_FREQUENCY_NOISE
        for mode in observation.modes
    ]
    rows = [np.full(count, np.nan) if mode.shape is None else mode.shape for mode in observation.modes]
    shapes = unit_shapes(np.array(rows).reshape(len(rows), count))
    noise = np.array([mode.shape_std or DEFAULT_SHAPE_NOISE for mode in observation.modes])
    variances = noise**2 / np.maximum(np.isfinite(shapes).sum(axis=1), 1)
    return PooledModes(frequencies, np.diag(np.square(relative)), shapes, variances[:, None, None] * np.eye(count))
