"""A batch of samples, and how it lies in time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.formats.structure_sensors import CHANNEL_UNITS, METRES_PER_S2
from models.arrays import Array

LONGEST_BATCH_S = 3600
BLOCK_SAMPLES = 2_000_000
ROUNDING_US = 2
BEYOND_ANY_SENSOR = 1e12
_SIZES = {unit: size for units in CHANNEL_UNITS.values() for unit, size in units.items()}

JITTER_US = 125_000
"""How far two stamps may disagree by chance. NTP itself lets a clock be 128 ms off before it steps it."""

LARGEST_STEP_US = 1_000_000
"""A leap second, or a stamp in whole seconds."""

LARGEST_DRIFT = 0.02
"""The error of an oscillator without a crystal. A rate that is further off has been set wrongly."""


def duration_us(count: int, rate_hz: float) -> int:
    return round(count * 1e6 / rate_hz)


def steps(microseconds: float, rate_hz: float) -> int:
    """The nearest whole number of samples. Halves always round down, so that adjacent reads share no sample."""
    return math.ceil(microseconds * rate_hz / 1e6 - 0.5)


def sample_us(rate_hz: float) -> int:
    """One sample, with room for the rounding of two times."""
    return duration_us(1, rate_hz) + ROUNDING_US


def largest_slip_us(earlier_us: int, later_us: int, rate_hz: float) -> int:
    """The largest gap or overlap between two batches of these lengths that is put down to the gateway's clock.

    It is always well short of a batch, so that their order is beyond doubt and a lost one is still a gap.
    """
    jitter = min(JITTER_US, max(earlier_us, later_us) * 2 // 5)
    step = min(LARGEST_STEP_US + round(LARGEST_DRIFT * earlier_us), min(earlier_us, later_us) // 4)
    return max(sample_us(rate_hz), jitter, step)


@dataclass(frozen=True)
class Layout:
    """What the columns of a batch mean.

    Attributes:
        units: Each channel's unit when the batch was sent.
        scale: That unit for each count, if the values are counts.
        rate_hz: The channels' nominal rate, when the batch was sent.
        rate_stated: Whether the gateway itself said what its rate is.
    """

    channels: tuple[str, ...]
    units: tuple[str, ...]
    scale: tuple[float, ...] | None
    rate_hz: float
    rate_stated: bool

    def renamed(self, names: Mapping[str, str]) -> "Layout":
        return replace(self, channels=tuple(names.get(name, name) for name in self.channels))


class Stamp(NamedTuple):
    """A batch without its samples."""

    layout: Layout
    start_us: int
    end_us: int


@dataclass(frozen=True)
class Batch:
    """Samples as they were sent, shape (instant, channel), with NaN for those that are missing."""

    layout: Layout
    start_us: int
    values: NDArray[Any]

    @property
    def length_us(self) -> int:
        return duration_us(len(self.values), self.layout.rate_hz)

    @property
    def end_us(self) -> int:
        return self.start_us + self.length_us

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.layout, self.start_us, self.end_us)

    def scaled(self) -> Array:
        """The samples in their channels' units."""
        if self.layout.scale:
            return self.values * np.array(self.layout.scale)
        return self.values if self.values.dtype.kind == "f" else self.values.astype(float)

    def in_m_s2(self) -> Array:
        """The accelerations, with NaN in the columns of other quantities."""
        return self._times([METRES_PER_S2.get(unit, np.nan) for unit in self.layout.units])

    def in_default_units(self) -> Array:
        """In m/s², m/s and microstrain."""
        return self._times([_SIZES[unit] for unit in self.layout.units])

    def _times(self, factors: list[float]) -> Array:
        values = self.scaled()
        # Loggers write such numbers as 9.9e37 for "no reading".
        return np.where(np.abs(values) < BEYOND_ANY_SENSOR, values, np.nan) * np.array(factors)

    def of_channel(self, name: str) -> "Batch":
        layout, column = self.layout, self.layout.channels.index(name)
        own = slice(column, column + 1)
        alone = replace(layout, channels=(name,), units=layout.units[own], scale=layout.scale and layout.scale[own])
        return Batch(alone, self.start_us, self.values[:, own])

    def blocks(self) -> list["Batch"]:
        """The batch in parts that are small enough to be copied while they are worked on."""
        rows, rate_hz = max(BLOCK_SAMPLES // self.values.shape[1], 1), self.layout.rate_hz
        return [
            Batch(self.layout, self.start_us + duration_us(first, rate_hz), self.values[first : first + rows])
            for first in range(0, len(self.values), rows)
        ]

    def between(self, start_us: int, end_us: int) -> "Batch":
        """The samples from the one nearest to the start, up to but without the one nearest to the end."""
        rate_hz = self.layout.rate_hz
        first, last = (max(0, steps(time_us - self.start_us, rate_hz)) for time_us in (start_us, end_us))
        return replace(self, start_us=self.start_us + duration_us(first, rate_hz), values=self.values[first:last])
