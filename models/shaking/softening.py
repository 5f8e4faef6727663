"""Recoverable softening, as a nuisance in the estimate of damage.

Strong shaking leaves a structure softer, by up to some tens of percent and most where it was strained most. It recovers
about as the logarithm of time, over hours to days. How much it has softened as a whole is read from its frequencies, up
to what such shaking could still have left. Only a loss that stands clear of that softening's unevenness is damage.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array
from models.modal import Evidence
from models.modal.pairing import UNPAIRED, pair
from models.monitor import robust
from models.structure.solver import Modes

FELT_M_S2, STRONG_M_S2 = 0.02, 1.0
"""The strength of shaking rises with the logarithm of the response, from the first of these to the second."""

MOST = 0.35
"""The share of its stiffness that a structure may recover."""

FIRST_S, RECOVERED_S = 60.0, 30 * 86_400.0
NEGLIGIBLE = 0.02
"""Softening by less than this share, a fifth of the least loss that is called, does a baseline no harm."""

WITH_DRIFT, MOST_CONTRAST = 0.5, 2.0
"""A part softens as this power of its drift, and within this factor of the usual part."""


@dataclass(frozen=True)
class Changes:
    """Each measured mode's frequency in the baseline, and the change in its logarithm.

    Attributes:
        score: Of all the changes together, as a standard normal deviate.
    """

    baseline_hz: Array
    shifts: Array
    score: float


def strength(peaks_m_s2: Sequence[float]) -> float:
    """From 0 to 1. The median channel stands for the structure."""
    peak = max(float(np.median(peaks_m_s2)) if len(peaks_m_s2) else 0, FELT_M_S2)
    return min(float(np.log(peak / FELT_M_S2) / np.log(STRONG_M_S2 / FELT_M_S2)), 1.0)


def most_softening(strength: float, elapsed_s: float) -> float:
    return MOST * strength**2 * max(1 - float(np.log1p(elapsed_s / FIRST_S) / np.log1p(RECOVERED_S / FIRST_S)), 0)


def softened_spells(shakings: Iterable[tuple[float, float]]) -> Array:
    """When a structure may be more than negligibly soft, as first and last times in seconds, shape (spell, 2).

    Spells that overlap are joined, and end with the longest recovery: for a structure that is shaken without end, that
    is its usual state.

    Args:
        shakings: When each one ended, and its strength.
    """
    spells: list[list[float]] = []
    for end_s, each in sorted(shakings):
        if (most := most_softening(each, 0)) > NEGLIGIBLE:
            until_s = end_s + FIRST_S * np.expm1((1 - NEGLIGIBLE / most) * np.log1p(RECOVERED_S / FIRST_S))
            if spells and end_s <= spells[-1][1]:
                spells[-1][1] = max(spells[-1][1], until_s)
            else:
                spells.append([end_s, until_s])
    return np.reshape([(first_s, min(last_s, first_s + RECOVERED_S)) for first_s, last_s in spells], (-1, 2))


def changes(evidence: Evidence) -> Changes:
    current, baseline = evidence.current, evidence.baseline
    assert baseline
    rows = pair(
        current.frequencies_hz, current.shapes, Modes(baseline.frequencies_hz, baseline.shapes, np.zeros(0))
    ).partners
    paired = np.flatnonzero(rows != UNPAIRED)
    baseline_hz, covariance = baseline.frequencies_hz[rows[paired]], current.take(paired).frequency_covariance
    shifts = np.log(current.frequencies_hz[paired] / baseline_hz)
    score = robust.normal_score(shifts @ np.linalg.solve(covariance, shifts), len(shifts)) if len(shifts) else 0
    return Changes(baseline_hz, shifts, max(float(score), 0.0))


def allowing(evidence: Evidence, most: float, drifts: Array) -> Evidence:
    """Take the softening as a whole out of the frequencies, and say how much of it each component is likely to have.

    Args:
        most: From `most_softening`.
        drifts: Each component's peak drift, or NaN where it is not known.
    """
    found = changes(evidence)
    if not len(found.shifts):
        return evidence
    level = float(np.clip(-np.expm1(2 * np.mean(found.shifts)), 0, most))
    current = replace(evidence.current, frequencies_hz=evidence.current.frequencies_hz / np.sqrt(1 - level))
    logs = np.log(drifts)
    contrasts = (
        np.exp(WITH_DRIFT * np.nan_to_num(logs - np.nanmean(logs))) if np.isfinite(logs).any() else np.ones(len(logs))
    )
    return replace(evidence, current=current, softening=level * np.clip(contrasts, 1 / MOST_CONTRAST, MOST_CONTRAST))
