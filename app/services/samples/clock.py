"""A gateway's clock, estimated from the stamps of its batches.

A converter samples evenly, and it is the stamps that are late, rounded or reset. So the model of batch k's stamp is

    start[k] = offset[segment[k]] + (1 + stretch) * elapsed[k] + jitter[k]

where `elapsed` is the nominal length of the batches before it, and a new segment begins at each gap or step.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.services.samples.batch import JITTER_US, LARGEST_DRIFT, LARGEST_STEP_US, largest_slip_us, sample_us
from models.arrays import Array, Indices

FEWEST_SLIPS = 3
"""Fewer spacings than this cannot tell a rate from a step."""

MAD_TO_STD = 1.4826
CLEAR_STEP_STDS = 4.5
MOST_HIDDEN_STEPS, FEWEST_FOR_HIDDEN_STEP = 10, 8
SIGNIFICANT_STDS = 3

LARGEST_DOUBT = 5e-4
"""Of the sample rate, as a share: about the scatter of a well-identified frequency from window to window."""

LONE_STEPS = 2
"""More steps than this may be a drifting clock that is set right again and again."""


@dataclass(frozen=True)
class Clock:
    """What the stamps of one gateway's batches show.

    Attributes:
        stretch: How much longer than nominal a sample lasts, as a share.
        doubt: How far `stretch` may be wrong.
        gaps: For each batch, whether samples are missing just before it.
        segments: For each batch, a number that it shares with those between the same two gaps or steps.
        settled: There were enough stamps, and no step among them, so more stamps would teach nothing.
        lag: The share by which the batches fall behind, if that may be a slow clock or pauses. It is part of `doubt`.
    """

    stretch: float
    doubt: float
    gaps: NDArray[np.bool_]
    segments: Indices
    settled: bool
    lag: float = 0.0


@dataclass(frozen=True)
class _Line:
    slope: float
    std: float
    centred: Array
    residuals: Array
    freedom: int


def fit_clock(
    starts_us: Indices, lengths_us: Indices, rate_hz: float, rate_stated: bool, pauses: bool | None = None
) -> Clock:
    """Fit the clock of batches that are in order and share no sample.

    Args:
        lengths_us: At the nominal rate, `rate_hz`.
        rate_stated: The gateway vouches for its rate, so regular gaps between its batches are likelier to be pauses.
        pauses: Whether they are, if that is known. The stamps of a slow clock are just the same.
    """
    slips, lengths = np.diff(starts_us) - lengths_us[:-1], lengths_us[:-1]
    pairs = zip(lengths.tolist(), lengths_us[1:].tolist(), strict=True)
    near = slips <= np.array([largest_slip_us(*pair, rate_hz) for pair in pairs])
    sample = sample_us(rate_hz)
    if near.sum() < FEWEST_SLIPS:
        doubt = abs(slips[near].sum()) / lengths[near].sum() if near.any() else 0.0
        return _nominal(slips, sample, float(doubt))
    surprises = slips - _middle(slips[near] / lengths[near]) * lengths
    # The spread of a handful of slips is often underestimated severalfold.
    limit = sample + (4 + 60 / near.sum()) * MAD_TO_STD * _middle(np.abs(surprises[near]))
    breaks = ~near | (np.abs(surprises) > limit)
    elapsed = np.concatenate([[0.0], np.cumsum(lengths)])
    line, segments = _line_with_steps(elapsed, starts_us - starts_us[0] - elapsed, breaks, sample)
    doubt = _doubt(line)
    pause_us = (line.slope - doubt) * float(np.median(lengths[near]))
    is_ambiguous = pause_us > sample and LARGEST_DOUBT < line.slope <= LARGEST_DRIFT
    if is_ambiguous and pauses:
        return _nominal(slips, sample, 0.0)
    lag = line.slope if is_ambiguous and pauses is None else 0.0
    if pause_us > (sample if rate_stated else LARGEST_STEP_US) and (lag or not is_ambiguous):
        return replace(_nominal(slips, sample, line.slope if line.slope <= LARGEST_DRIFT else 0.0), lag=lag)
    steps = surprises[near & breaks]
    doubt += abs(steps[np.argsort(np.abs(steps))[:-LONE_STEPS]].sum()) / lengths[near].sum()
    stretch = line.slope if abs(line.slope) > SIGNIFICANT_STDS * line.std else 0.0
    gaps = np.concatenate([[False], breaks & (surprises > 0) & (slips > sample)])
    return Clock(stretch, float(doubt) + lag, gaps, segments, bool(segments[-1] == np.count_nonzero(~near)), lag)


def _doubt(line: _Line) -> float:
    """A step just too small to be found tilts the line by √3 times as many standard errors as it takes to find one.

    With few stamps the standard error is itself uncertain, so the count is widened as Student's t would be.
    """
    freedom = max(line.freedom, FEWEST_SLIPS - 1)
    stds = math.sqrt(3 * freedom * math.expm1(CLEAR_STEP_STDS**2 / freedom))
    return min(line.std * stds, LARGEST_DRIFT)


def _nominal(slips: Indices, sample: int, doubt: float) -> Clock:
    gaps, breaks = (np.concatenate([[False], each > sample]) for each in (slips, np.abs(slips)))
    return Clock(0.0, doubt, gaps, np.cumsum(breaks), settled=False)


def _middle(values: NDArray[Any]) -> float:
    """The median; of two middle values, the one nearer to zero."""
    ordered = np.sort(values)
    return float(min(ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2], key=abs))


def _line(elapsed: Array, late: Array, segments: Indices) -> _Line:
    """Least squares with one slope, and an offset for each segment."""
    counts = np.bincount(segments)
    x, y = (each - (np.bincount(segments, each) / counts)[segments] for each in (elapsed, late))
    freedom = max(len(x) - len(counts) - 1, 1)
    slope = float(x @ y / (x @ x))
    residuals = y - slope * x
    return _Line(slope, float(np.sqrt(residuals @ residuals / freedom / (x @ x))), x, residuals, freedom)


def _line_with_steps(elapsed: Array, late: Array, breaks: NDArray[np.bool_], sample: int) -> tuple[_Line, Indices]:
    """Fit the line, adding one by one the steps that the jitter hides in a single slip but not in the mean."""
    segments = np.concatenate([[0], np.cumsum(breaks)])
    line = _line(elapsed, late, segments)
    for _ in range(MOST_HIDDEN_STEPS):
        if line.freedom < FEWEST_FOR_HIDDEN_STEP:
            break
        sizes = np.bincount(segments)[segments]
        before = np.arange(len(segments)) - np.searchsorted(segments, segments) + 1
        # For a step after each stamp: its regressor's squared length once the offsets and the slope are taken out.
        weight = before * (sizes - before) / sizes - np.cumsum(line.centred) ** 2 / (line.centred @ line.centred)
        step = np.divide(-np.cumsum(line.residuals), weight, out=np.zeros(len(weight)), where=weight > 1e-6)
        gain = step**2 * weight
        best = int(gain.argmax())
        variance = (line.residuals @ line.residuals - gain[best]) / (line.freedom - 1)
        if abs(step[best]) <= sample or gain[best] <= CLEAR_STEP_STDS**2 * variance:
            break
        segments = segments + (np.arange(len(segments)) > best)
        line = _line(elapsed, late, segments)
    return line, segments


def regular_stretch(starts_us: Indices, lengths_us: Indices, rate_hz: float) -> float | None:
    """The stretch of a gateway that samples far slower than the structure says, if its batches give that away.

    They all stop short of the next by the same share. Batches that are lost leave whole multiples of their length.
    """
    spacings, lengths = np.diff(starts_us), lengths_us[:-1]
    if len(spacings) < FEWEST_SLIPS:
        return None
    ratio = float(np.median(spacings / lengths))
    jitter = np.maximum(np.minimum(JITTER_US, lengths / 4), sample_us(rate_hz))
    regular, whole = (np.abs(spacings - each * lengths) <= jitter for each in (ratio, round(ratio)))
    return ratio - 1 if ratio > 1 + LARGEST_DRIFT and np.mean(regular & ~whole) > 0.75 else None
