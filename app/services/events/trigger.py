"""What starts an event: shaking far beyond what a structure usually feels.

A batch is checked as it arrives, so that an earthquake is reported within seconds. Its window is checked again when it
is analysed, which covers history that arrives before the levels have been learned.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from sqlalchemy import Connection, Row, select

from app.db.core import structures, windows
from app.formats.structure import Structure
from app.formats.structure_sensors import METRES_PER_S2
from app.services.samples.batch import Batch, Layout, duration_us
from app.services.structures import StoredStructure
from app.settings import Settings
from models.arrays import Array
from models.shaking.bracket import quietest_second

USUAL_WINDOWS, FEWEST_WINDOWS = 200, 3
OVER_MEDIAN, OVER_RARE, RARE = 10, 2, 0.98
"""A shock is ten times the usual window's peak, and twice that of one window in fifty, such as a heavy train's."""

BARELY_FELT_M_S2 = 0.05
OVER_QUIETEST, WIDELY_FELT_M_S2 = 30, 0.2
"""Until windows have shown what is usual, a shock is this many times the quietest second, and at least 2% of g."""

FEWEST_CHANNELS, FEWEST_SAMPLES = 2, 4
"""One channel alone is a knock on a sensor, and fewer samples within a second are spikes."""

SAME_EVENT_US = 60_000_000
GATEWAYS_REMEMBERED = 20_000


@dataclass(frozen=True)
class Shock:
    """When the levels were first and last passed, and each channel's peak in m/s².

    Attributes:
        seen_us: The end of the samples in which it was found.
        confirmed: If not, too few channels felt it, but others that may have came in other batches.
    """

    start_us: int
    end_us: int
    peaks: dict[str, float]
    seen_us: int
    confirmed: bool = True


def _means(samples: Array) -> Array:
    """Each channel's level at rest, which may hold gravity. NaN for a channel with no samples."""
    means = samples.mean(axis=0)
    for column in np.flatnonzero(np.isnan(means)):
        if len(there := samples[~np.isnan(samples[:, column]), column]):
            means[column] = there.mean()
    return means


def _peaks(samples: Array, means: Array, channels: Sequence[str]) -> dict[str, float]:
    peaks = np.fmax(np.fmax.reduce(samples) - means, means - np.fmin.reduce(samples)).tolist()
    return {name: float(f"{peak:.4g}") for name, peak in zip(channels, peaks, strict=True) if peak > 0}


def peaks_of(samples: Array, channels: Sequence[str]) -> dict[str, float]:
    return _peaks(samples, _means(samples), channels) if len(samples) else {}


def _levels(settings: Settings, file: Structure, learned: Mapping[str, float], channels: Sequence[str]) -> Array:
    stated = file.trigger_m_s2 or settings.event_peak_m_s2
    own = {name: file.channels[name].trigger_m_s2 or stated or learned.get(name) for name in file.shaken_channels}
    return np.array([own.get(name) or np.inf for name in channels])


def _shocks(
    file: Structure, samples: Array, channels: Sequence[str], levels: Array, start_us: int, rate_hz: float
) -> list[Shock]:
    shaken = set(file.shaken_channels)
    means = np.where([name in shaken for name in channels], _means(samples), np.nan)
    over = np.abs(samples - means) > levels
    rows = np.flatnonzero(over.any(axis=1))
    found = []
    for burst in np.split(rows, np.flatnonzero(np.diff(rows) > SAME_EVENT_US / 1e6 * rate_hz) + 1):
        times = [burst[column] for column in over[burst].T]
        spans = [each[FEWEST_SAMPLES - 1 :] - each[: 1 - FEWEST_SAMPLES] for each in times]
        felt = sum((span <= max(rate_hz, FEWEST_SAMPLES)).any() for span in spans)
        confirmed = bool(felt >= min(FEWEST_CHANNELS, len(shaken)))
        if felt and (confirmed or not shaken.issubset(channels)):
            first, stop = int(burst[0]), int(burst[-1]) + 1
            first_us, stop_us, seen_us = (start_us + duration_us(row, rate_hz) for row in (first, stop, len(samples)))
            found.append(Shock(first_us, stop_us, _peaks(samples[first:stop], means, channels), seen_us, confirmed))
    return found


def _gate_key(settings: Settings, structure: StoredStructure, layout: Layout) -> tuple[Any, ...]:
    return settings.event_peak_m_s2, structure.digest, layout, *(structure.shock_levels or {}).values()


@cached(LRUCache(GATEWAYS_REMEMBERED), key=_gate_key, lock=Lock())
def _gate(settings: Settings, structure: StoredStructure, layout: Layout) -> tuple[Array, Array, float]:
    """The levels in m/s², the same in the numbers that the gateway sends, and the least of those."""
    levels = _levels(settings, structure.file, structure.shock_levels or {}, layout.channels)
    with np.errstate(over="ignore"):
        raw = levels / np.abs(layout.scale or 1.0) / np.array([METRES_PER_S2.get(unit, 1) for unit in layout.units])
    return levels, raw, float(raw.min())


def shocks_in_batch(settings: Settings, structure: StoredStructure, batch: Batch) -> list[Shock]:
    (levels, raw, least), values, layout = _gate(settings, structure, batch.layout), batch.values, batch.layout
    if float(values.max()) - float(values.min()) <= least:  # Nearly every batch ends here or, with gravity, just below.
        return []
    if not (np.fmax.reduce(values).astype(float) - np.fmin.reduce(values) > raw).any():
        return []
    return _shocks(structure.file, batch.in_m_s2(), layout.channels, levels, batch.start_us, layout.rate_hz)


def _first_levels(samples: Array, rate_hz: float, channels: Sequence[str]) -> dict[str, float]:
    levels = np.fmax(OVER_QUIETEST * quietest_second(samples, rate_hz), WIDELY_FELT_M_S2).tolist()
    known = zip(channels, levels, np.isfinite(samples).sum(axis=0), strict=True)
    return {name: float(f"{level:.4g}") for name, level, count in known if count >= FEWEST_SAMPLES}


def prime(connection: Connection, structure: StoredStructure, batch: Batch) -> StoredStructure:
    """Give a channel its first level, from its first batch. The structure must be locked."""
    known, layout = structure.shock_levels or {}, batch.layout
    if all(
        name in known or unit not in METRES_PER_S2 for name, unit in zip(layout.channels, layout.units, strict=True)
    ):
        return structure
    levels = _first_levels(batch.in_m_s2(), layout.rate_hz, layout.channels) | known
    return structure if levels == known else replace(structure, shock_levels=_keep(connection, structure.id, levels))


def _keep(connection: Connection, structure_id: int, levels: dict[str, float]) -> dict[str, float]:
    levels = dict(sorted(levels.items()))
    connection.execute(structures.update().where(structures.c.id == structure_id).values(shock_levels=levels))
    return levels


def learned_levels(connection: Connection, structure_id: int, until_us: int) -> dict[str, float]:
    """What counts as a shock on each channel, going by the windows that ended by that time."""
    known = (windows.c.structure_id == structure_id, windows.c.end_us <= until_us, windows.c.peaks.is_not(None))
    recent = select(windows.c.peaks).where(*known).order_by(windows.c.end_us.desc()).limit(USUAL_WINDOWS)
    history = connection.scalars(recent).all()
    levels = {}
    for channel in {name for peaks in history for name in peaks}:
        seen = sorted(peaks[channel] for peaks in history if channel in peaks)
        if len(seen) >= FEWEST_WINDOWS:
            median, rare = seen[len(seen) // 2], seen[int(RARE * (len(seen) - 1))]
            levels[channel] = max(OVER_MEDIAN * median, OVER_RARE * rare, BARELY_FELT_M_S2)
    return levels


def shocks_in_window(
    settings: Settings,
    file: Structure,
    learned: Mapping[str, float],
    start_us: int,
    samples: Array,
    rate_hz: float,
    peaks: Mapping[str, float],
    channels: Sequence[str],
) -> list[Shock]:
    """`peaks` are from `peaks_of`. A channel that has no learned level is held against its own quietest second."""
    if not peaks:
        return []
    if not peaks.keys() <= learned.keys():
        learned = _first_levels(samples, rate_hz, channels) | dict(learned)
    levels = _levels(settings, file, learned, channels)
    if not any(peaks.get(name, 0) > level for name, level in zip(channels, levels, strict=True)):
        return []
    return [each for each in _shocks(file, samples, channels, levels, start_us, rate_hz) if each.confirmed]


def learn(connection: Connection, window: Row[Any], peaks: Mapping[str, float]) -> None:
    """Keep a window's peaks, and renew the levels that arriving batches are held against."""
    connection.execute(windows.update().where(windows.c.id == window.id).values(peaks=peaks))
    known = connection.scalar(select(structures.c.shock_levels).where(structures.c.id == window.structure_id)) or {}
    _keep(connection, window.structure_id, known | learned_levels(connection, window.structure_id, 2**62))
