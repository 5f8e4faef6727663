"""One channel's gain as a rival to what a model has found.

Among few channels or modes, a wrong gain may bend the shapes just as a loss would, and the model has no term for it.
Only the frequencies can then tell the two apart. Until they do, neither is believed: calling the loss might close a
sound structure, and setting the channel aside might hide a real one.
"""

from dataclasses import replace

import numpy as np

from models.arrays import Array, Mask
from models.inversion.assessment import Assessment
from models.modal import WRONG_GAIN
from models.monitor.course import Course
from models.monitor.detection import SHAPE_MARGIN, Steps
from models.monitor.evidence import MatchedFilter
from models.monitor.shape_noise import stray_bound

CHANCE_GAIN = 4.0
"""A normal deviate that noise alone seldom gives to the best gain of a hundred channels."""

GAINS = np.geomspace(0.5, 2, 693)
"""In steps of 0.2%, about as finely as a shape can be known."""


def rival_gain(course: Course, trusted: Mask, matched: MatchedFilter, limit: float) -> tuple[int, float] | None:
    """Return a channel and a gain of it that would explain the accepted change, if there are any.

    Args:
        limit: The normal deviate from which a frequency has moved, or a loss fits the shapes better than the gain.
    """
    steps = Steps.of(course, trusted, tried=False)
    if not steps.freedom.any() or steps.frequency_scores()[0] > limit:
        return None
    weights = steps.scales[0, :, None] ** -0.5
    bends = steps.bends[0] * weights
    reliefs = _gain_reliefs(course, trusted, bends, weights)
    gain, channel = np.unravel_index(np.argmax(reliefs), reliefs.shape)
    losses = (matched.signatures @ matched.directions).reshape(-1, *bends.shape) * weights
    along = np.sum(losses * bends, axis=(1, 2)) / np.sqrt(np.sum(losses**2, axis=(1, 2)) + 1e-30)
    fits = np.sum(bends**2) - reliefs.max() < SHAPE_MARGIN * stray_bound(steps.freedom.sum())
    is_beaten = along.max(initial=0) ** 2 - reliefs.max() > limit**2
    return (int(channel), float(GAINS[gain])) if fits and not is_beaten and reliefs.max() > CHANCE_GAIN**2 else None


def _gain_reliefs(course: Course, trusted: Mask, bends: Array, weights: Array) -> Array:
    """Return what each gain of each channel takes off the chi-squared of whitened `bends`, shape (gain, channel)."""
    shapes = np.nan_to_num(course.anchor.shapes)
    alone = np.eye(len(trusted))[:, None, :] * shapes
    effects = course.baseline.shape_noise.whitened(alone, trusted) * weights
    gains = GAINS[:, None, None]
    sizes = (gains - 1) / np.sqrt(1 + (gains**2 - 1) * shapes.T**2)  # The shape keeps its unit length.
    return np.sum(2 * sizes * np.sum(effects * bends, axis=2) - sizes**2 * np.sum(effects**2, axis=2), axis=2)


def withheld(assessment: Assessment, channel: str, gain: float) -> Assessment:
    """Return the assessment with nothing called, and the gain as the reason."""
    return replace(
        assessment,
        state="unexplained",
        converged=False,
        failure=f"{WRONG_GAIN}, such as {channel} reading {gain:.2f} times what it should",
        findings=(),
        called=np.zeros_like(assessment.called),
        status=tuple(np.where(assessment.called, "suspect", assessment.status).tolist()),
    )
