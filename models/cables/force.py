"""A stay's force and bending stiffness from one record, or the reason why the record does not give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Array, Indices, Mask
from models.cables.forcing import of_footfall, of_machines
from models.cables.numbering import MISFIT, Numbering, number
from models.cables.peaks import Peaks, find_peaks
from models.cables.stay import Stay, frequency_ratios

FEWEST_HARMONICS = 3
LEAST_ODDS, RIVAL_ODDS = 100, 5
"""Against a chance fit: for a row to give a force, and for a second row to cast doubt on it."""

LEAST_PROBABILITY = 0.99
LOUDER = 4.0
"""In power. A stay's own harmonics are so much stronger, at least, than a neighbour's that come through the deck."""

TWINS = 0.015
"""A harmonic's two planes, or its two sides of a deck mode, lie within this share of each other."""

IDEALISATION = 0.005
"""The standard deviation of the force that no harmonic shows: anchorages give, and the force varies along the stay."""

WIDEST = 0.1
STEPS = 8


@dataclass(frozen=True)
class Force:
    """The force at mid-length, with a 95% interval that takes the stated length and mass as exact.

    Attributes:
        frequency_hz: Of the first mode across the stay's plane, whether or not it was heard.
        harmonics: The measured frequency of each that was used, by its number.
    """

    force_n: float
    force_low_n: float
    force_high_n: float
    frequency_hz: float
    bending_stiffness_nm2: float
    sag_m: float
    harmonics: dict[int, float]


def estimate_force(values: Array, rate_hz: float, stay: Stay, machines_hz: Sequence[float] = ()) -> Force | str:
    """Return the force, or why there is none: a wrong numbering would give a wrong force with a narrow interval.

    Args:
        values: A channel on the stay, with no mean and no gaps, and faded at its ends.
        machines_hz: Frequencies that are known not to be the stay's.
    """
    peaks = find_peaks(values, rate_hz)
    peaks = peaks.take(_apart(peaks, np.array(machines_hz), 2 * MISFIT))
    peaks = peaks.take(~of_machines(peaks, rate_hz / len(values)))
    comb, footfall = _comb(peaks, stay), of_footfall(peaks)
    unforced = peaks.take(~footfall)
    if comb and np.count_nonzero(~footfall[comb.places]) < FEWEST_HARMONICS:
        comb = _comb(peaks := unforced, stay)
    if comb is None:
        return f"no row of {FEWEST_HARMONICS} or more harmonics stands out from the other peaks"
    own = peaks.take(comb.places)
    if _has_rival(own, unforced.take(unforced.frequencies_hz < own.frequencies_hz[-1]), stay):
        return "the peaks hold two rows of harmonics, and either could be the stay's"
    if comb.probability < LEAST_PROBABILITY:
        return "the harmonics can be numbered in more than one way"
    force = _fit(own, comb.numbers, stay, comb)
    if not force.force_high_n <= (1 + WIDEST) * force.force_n:
        return f"the harmonics leave the force in doubt by more than {WIDEST:.0%}"
    return force


def _apart(peaks: Peaks, frequencies_hz: Array, reach: float) -> Mask:
    return np.abs(peaks.frequencies_hz[:, None] / frequencies_hz - 1).min(axis=1, initial=np.inf) > reach


def _has_rival(own: Peaks, peaks: Peaks, stay: Stay) -> bool:
    """Whether a second row is sure and nearly as loud, or is doubtful and louder.

    A loud row is sought among the loud peaks alone, where it stands out better, and may share the first row's loudest.
    """
    slope, level = np.polyfit(np.log(own.frequencies_hz), np.log(own.powers), 1)
    loudness = peaks.powers / np.exp(level + slope * np.log(peaks.frequencies_hz))
    apart = _apart(peaks, own.frequencies_hz, TWINS)
    for kept in (apart, apart | (loudness > 1), (apart & (loudness > 1)) | (loudness > LOUDER)):
        rival = _comb(peaks.take(kept), stay, RIVAL_ODDS)
        places = np.flatnonzero(kept)[rival.places if rival else []]
        least = 1 / LOUDER if rival and rival.probability >= LEAST_PROBABILITY else 1
        if apart[places].sum() >= FEWEST_HARMONICS and np.median(loudness[places]) > least:
            return True
    return False


def _comb(peaks: Peaks, stay: Stay, least_odds: float = LEAST_ODDS) -> Numbering | None:
    if len(peaks) < FEWEST_HARMONICS:
        return None
    comb = number(peaks, stay)
    return comb if len(comb.places) >= FEWEST_HARMONICS and comb.evidence >= np.log(least_odds) else None


def _fit(peaks: Peaks, numbers: Indices, stay: Stay, start: Numbering) -> Force:
    """Gauss-Newton on ln T, ln EI, the share of the most sag that shows, and the ends' fixity, each with its prior.

    The share is unknown since neither the stay's slope nor the sensor's plane is stated. Errors have heavy tails.
    """
    force_n = stay.mass_kg_m * (2 * stay.length_m * start.string_hz) ** 2
    log_stiffness, spread = stay.stiffness_prior
    means = np.array([np.log(force_n), log_stiffness, 0.4, stay.fixity])
    precisions = np.array([1.0, spread, 0.3, 1e-3 if stay.ends else 0.3]) ** -2
    state = np.array([means[0], np.log(force_n * (stay.length_m / start.slenderness) ** 2), *means[2:]])
    errors = np.hypot(MISFIT / 2, peaks.errors)
    for _ in range(STEPS):
        predicted = _log_frequencies(state, numbers, stay)
        slopes = np.transpose([_log_frequencies(state + 1e-6 * step, numbers, stay) - predicted for step in np.eye(4)])
        residuals, slopes = (np.log(peaks.frequencies_hz) - predicted) / errors, slopes / (1e-6 * errors[:, None])
        weights = 5 / (4 + residuals**2)  # Student's t with four degrees of freedom.
        covariance = np.linalg.inv(slopes.T @ (weights[:, None] * slopes) + np.diag(precisions))
        state += covariance @ (slopes.T @ (weights * residuals) + precisions * (means - state))
        state[2:] = state[2:].clip(0, 1)
    inflation = max(weights @ residuals**2 / (len(numbers) - 2), 1)
    reach = 1.96 * np.hypot(np.sqrt(inflation * covariance[0, 0]), IDEALISATION)
    force_n, low_n, high_n = np.exp(state[0] + np.array([0, -reach, reach])).tolist()
    first_hz = float(np.exp(_log_frequencies(state * [1, 1, 0, 1], np.array([1]), stay))[0])
    harmonics = dict(zip(numbers.tolist(), peaks.frequencies_hz.tolist(), strict=True))
    return Force(force_n, low_n, high_n, first_hz, float(np.exp(state[1])), stay.sag_m(force_n), harmonics)


def _log_frequencies(state: Array, numbers: Indices, stay: Stay) -> Array:
    force_n, stiffness_nm2 = np.exp(state[:2])
    slenderness, irvine = stay.length_m * np.sqrt(force_n / stiffness_nm2), state[2] * stay.most_irvine(force_n)
    string_hz = np.sqrt(force_n / stay.mass_kg_m) / (2 * stay.length_m)
    return np.log(string_hz * frequency_ratios(numbers, slenderness, state[3], irvine))
