"""Which peaks are a stay's harmonics, and which harmonic each is.

Every force and bending stiffness on a grid predicts a comb of frequencies. It is scored by the likelihood of the peaks,
against that of their all being something else, such as the deck's modes. A harmonic with a peak on it counts for the
comb, and one without counts against it. That holds only inside the band that the sensor hears, which is found with
the comb. So the fundamental need not be there.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import gammaln

from models.arrays import Array, Indices
from models.cables.peaks import Peaks
from models.cables.stay import Stay, frequency_ratios

SLOWEST_M_S, FASTEST_M_S = 30.0, 450.0
"""Of a wave, √(T / m). In bare steel these are stresses of 7 and 1,600 MPa."""

WORKING_M_S, OVERSTRESS = 330.0, 0.06
"""Stays work below 45% of a strand's strength, or 850 MPa. Beyond it the prior falls, by a factor e for this share."""

MISFIT = 0.003
"""The standard deviation of a real harmonic about the ideal stay's, as a share. It is also the grid's step."""

HEARD = 0.75
"""The chance that a harmonic inside the band shows. The others have a node near the sensor, or are not excited."""

MOST_HARMONICS, MOST_PEAKS = 40, 24
_ALL = np.arange(1, MOST_HARMONICS + 1)
_ROWS = ((_ALL, 0.9), (_ALL[::2], 0.1), (_ALL[1::2], 0.005))
"""The harmonics that can show, and how often: all; only the odd ones, at mid-length or under an even load; or only
the even ones, where something damps the middle. Those pass for a whole row at 4 times the force and 16 times EI."""

DAILY_CHANGE = 0.01
"""Weather and traffic move the frequencies by about this share in a day. The tails are Cauchy's, since stays fail."""

LEAST_SLENDERNESS = 5.0
"""Below this a member is a beam, whose frequencies say little of its force."""


@dataclass(frozen=True)
class Numbering:
    """The likeliest comb.

    Attributes:
        places: Of the peaks that are on it, and `numbers` their harmonics.
        string_hz: √(T / m) / 2L.
        evidence: The logarithm of the odds for this comb against there being none.
        probability: Of this numbering, among all combs.
    """

    places: Indices
    numbers: Indices
    string_hz: float
    slenderness: float
    evidence: float
    probability: float


def number(peaks: Peaks, stay: Stay) -> Numbering:
    """Number the lowest peaks, of which there must be at least two."""
    peaks = peaks.take(slice(MOST_PEAKS))
    logs = np.log(peaks.frequencies_hz)
    log_strings = np.arange(np.log(SLOWEST_M_S), np.log(FASTEST_M_S), MISFIT) - np.log(2 * stay.length_m)
    slenderness, prior = _prior(stay, log_strings, logs[-1])
    log_ratios = np.log(frequency_ratios(np.arange(1, MOST_HARMONICS + 1), slenderness[:, None], stay.fixity))
    shifts = np.round(log_ratios / MISFIT).astype(np.intp)
    gains = _gains(peaks, log_strings[0] + MISFIT * np.arange(len(log_strings) + shifts.max()))
    scores = [_best_bands(gains, shifts, row, len(log_strings)) + prior + math.log(chance) for row, chance in _ROWS]
    kind, row, column = np.unravel_index(np.argmax(posterior := np.array(scores)), posterior.shape)
    numbers = _heard(gains[column + shifts[row, _ROWS[kind][0] - 1]], _ROWS[kind][0])
    places = np.abs(log_strings[column] + log_ratios[row, numbers - 1, None] - logs).argmin(axis=1)
    weights = np.exp((posterior - posterior[kind, row, column]).clip(-80)).sum(axis=0)
    # Combs have the same numbering if they put the middle harmonic on the same peak.
    middle = numbers[len(numbers) // 2] if len(numbers) else 1
    predicted = log_strings + log_ratios[:, [middle - 1]]
    alike = np.abs(predicted - predicted[row, column]) < min(0.3 / middle, 0.05)
    # The gains allow for other peaks as if the comb took them all. The more it leaves, the likelier a chance fit is.
    clutter = len(places) * np.log(len(peaks) / np.e) - gammaln(len(peaks) + 1) + gammaln(len(peaks) - len(places) + 1)
    evidence = float(posterior[kind, row, column] + np.log(weights[alike].sum()) + clutter)
    if stay.recent_force_n:
        # It may only cast doubt. If it chose the comb or vouched for it, the last force would be found again in noise.
        weights *= (likelier := _given_recent(stay, stay.recent_force_n, log_strings))
        evidence += min(float(np.log(likelier[column])), 0)
    string_hz, probability = float(np.exp(log_strings[column])), float(weights[alike].sum() / weights.sum())
    return Numbering(places, numbers, string_hz, float(slenderness[row]), evidence, probability)


def _given_recent(stay: Stay, force_n: float, log_strings: Array) -> Array:
    """How much likelier each string is after a day at this force than it would be with nothing known."""
    changes = log_strings - np.log(np.sqrt(force_n / stay.mass_kg_m) / (2 * stay.length_m))
    return np.ptp(log_strings) * DAILY_CHANGE / (np.pi * (DAILY_CHANGE**2 + changes**2))


def _prior(stay: Stay, log_strings: Array, log_highest: float) -> tuple[Array, Array]:
    """Return the grid's slendernesses, and the logarithm of each cell's prior, shape (slenderness, string).

    The steps are as long as they can be without any harmonic that could have a peak moving by much.
    """
    mean, spread = stay.stiffness_prior
    usual = log_strings + np.log(2 * stay.length_m**2) + (np.log(stay.mass_kg_m) - mean) / 2
    rows, lowest = [max(usual[0] - 1.5 * spread, np.log(LEAST_SLENDERNESS))], 1.5 * spread
    while rows[-1] < usual[-1] + lowest or len(rows) < 2:
        string = log_strings[0] + max(rows[-1] - lowest - usual[0], 0)
        reach = np.exp(log_highest - string)  # The highest peak, over the lowest string that this row is likely for.
        stiffening = 0.5 * (1 - 1 / np.hypot(1, 2 * np.pi * min(reach, MOST_HARMONICS) / np.exp(rows[-1])))
        rows.append(rows[-1] + min(2 * MISFIT / stiffening, spread / 2))
    grid = np.array(rows)
    density = -0.5 * (2 * (grid[:, None] - usual) / spread) ** 2 + np.log(2 / (spread * np.sqrt(2 * np.pi)))
    density -= np.maximum(log_strings + np.log(2 * stay.length_m / WORKING_M_S), 0) / OVERSTRESS
    return np.exp(grid), (density + np.log(np.gradient(grid) / len(log_strings))[:, None]).astype(np.float32)


def _gains(peaks: Peaks, logs: Array) -> Array:
    """The logarithm of the likelihood ratio that a harmonic at each of these log frequencies earns."""
    frequencies_hz, spreads = peaks.frequencies_hz, np.hypot(MISFIT, peaks.errors)
    # Other peaks are spread half evenly and half by octaves, over a little more than the band that has any.
    low_hz, high_hz = frequencies_hz[0] / 1.5, frequencies_hz[-1] * 1.5
    clutter = len(peaks) / np.e * (frequencies_hz / (high_hz - low_hz) + 1 / np.log(high_hz / low_hz)) / 2
    densities = np.exp(-0.5 * ((logs[:, None] - np.log(frequencies_hz)) / spreads) ** 2) / (
        spreads * np.sqrt(2 * np.pi)
    )
    return np.log(1 - HEARD + HEARD * (densities / clutter).max(axis=1)).astype(np.float32)


def _opening(numbers: Indices) -> Array:
    """The logarithm of the chance that each harmonic of a row is the lowest to be heard."""
    return -np.log(numbers / numbers[0] * (numbers / numbers[0] + 1))


def _best_bands(gains: Array, shifts: Indices, numbers: Indices, strings: int) -> Array:
    """The best score of any run of these harmonics, shape (slenderness, string)."""
    combs, end = sliding_window_view(gains, strings), int(np.flatnonzero(gains > 0).max(initial=0)) + 1
    run, best = np.full((2, len(shifts), strings), -np.inf, np.float32)
    for shift, opening in zip(shifts.T[numbers - 1], _opening(numbers).tolist(), strict=True):
        if (width := min(end - shift.min(), strings)) <= 0:
            break
        first = int(np.argmax(shift < end))
        own = run[first:, :width]
        np.maximum(own, opening, out=own)
        own += combs[shift[first:], :width]
        np.maximum(best[first:, :width], own, out=best[first:, :width])
    return best


def _heard(gains: Array, numbers: Indices) -> Indices:
    """The harmonics that have a peak, in one comb's best run. `gains` has an entry for each of `numbers`."""
    sums = np.cumsum(gains)
    openings = _opening(numbers) - (sums - gains)
    last = int(np.argmax(sums + np.maximum.accumulate(openings)))
    run = slice(np.argmax(openings[: last + 1]), last + 1)
    return numbers[run][gains[run] > 0]
