"""Whether a signal runs on from one piece into the next, or skips some samples at each seam.

A structure rings, so the end of a piece foretells what follows it. Two linear predictors are fitted within the pieces,
one of the next samples and one of those after a skip, and each seam votes for the one that suits it. How often such
a vote is wrong is measured within the pieces too, so a signal that foretells nothing decides nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from models.arrays import Array, Indices

BEFORE, AFTER, DIRECTIONS = 24, 8, 3
"""The samples on each side of a seam that are compared, and in how many principal directions of the channels."""

WIDTHS = (1, 4, 16)
"""Slow modes show only in the means of several samples."""

FEWEST_TRIALS, MOST_TRIALS = 2000, 6000
LEAST_ERROR, MOST_ERROR = 0.05, 0.35
"""Of a vote. A footfall can spoil any seam, and votes that are nearly a toss would add up their bias."""

ODDS = 1000.0


def skips_at_seams(pieces: Sequence[Array], seams: Sequence[int], skipped: int) -> bool | None:
    """Return whether about `skipped` samples are missing at each seam or none are, or None if the signal cannot tell.

    Args:
        pieces: Each of shape (instant, channel).
        seams: The pieces that are followed by a seam in question.
    """
    if not seams or (motion := _principal_motion(pieces)) is None:
        return None
    error = 1.0
    votes: Array = np.empty(0)
    for width in WIDTHS:
        if error > LEAST_ERROR and (poll := _poll(motion, list(map(len, pieces)), seams, skipped, width)):
            error, votes = poll if poll[0] < error else (error, votes)
    if error > MOST_ERROR:
        return None
    error, share = max(error, LEAST_ERROR), float(votes.mean())
    log_odds = len(votes) * abs(2 * share - 1) * np.log((1 - error) / error)
    is_mixed = min(share, 1 - share) > error + 3 * np.sqrt(error * (1 - error) / len(votes))
    return share > 0.5 if log_odds > np.log(ODDS) and not is_mixed else None


def _principal_motion(pieces: Sequence[Array]) -> Array | None:
    """The pieces end to end, shape (instant, direction), without the channels that are dead or mostly missing."""
    samples = np.concatenate(pieces, dtype=float)
    some = samples[:: len(samples) // MOST_TRIALS + 1]
    live = np.flatnonzero(np.isfinite(some).mean(axis=0) > 0.5)
    some = some[np.isfinite(some[:, live]).all(axis=1)][:, live]
    if len(some) < 2 or not (moves := some.std(axis=0) > 0).any():
        return None
    some, stds = some[:, moves], some.std(axis=0)[moves]
    axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(some, rowvar=False)))[1][:, -DIRECTIONS:]
    return samples[:, live[moves]] @ (axes / stds[:, None])


def _poll(
    motion: Array, lengths: list[int], seams: Sequence[int], skipped: int, width: int
) -> tuple[float, Array] | None:
    """Return how often a vote is wrong and each seam's vote for a skip, going by the means of `width` samples."""
    back, on, ends = BEFORE * width, AFTER * width, np.cumsum(lengths)
    means = np.column_stack([np.convolve(each, np.ones(width) / width)[width - 1 :] for each in motion.T])

    def spans(places: Indices, *skips: int) -> list[Array]:
        rows = [np.arange(-back, 0, width), *(skip + np.arange(0, on, width) for skip in skips)]
        # Differences, since a gateway may take each piece's own mean off it.
        found = [np.hstack(np.diff(means[places + each[:, None]], axis=0)) for each in rows]
        return [each[np.isfinite(np.hstack(found)).all(axis=1)] for each in found]

    inner = np.concatenate(
        [np.arange(end - n + back, end - on - skipped) for end, n in zip(ends, lengths, strict=True)]
    )
    before, following, skipping = spans(inner[:: len(inner) // MOST_TRIALS + 1], 0, skipped)
    asked = spans(ends[[n for n in seams if lengths[n] >= back and lengths[n + 1] >= on]], 0)
    if len(before) < FEWEST_TRIALS or not len(asked[0]):
        return None
    half = len(before) // 2
    joined, broken = (_predictor(before[:half], after[:half]) for after in (following, skipping))

    def votes(before: Array, after: Array) -> Array:
        return 1.0 * (broken(before, after) < joined(before, after))

    errors = votes(before[half:], following[half:]).mean(), 1 - votes(before[half:], skipping[half:]).mean()
    return float(max(errors)), votes(*asked)


def _predictor(before: Array, after: Array) -> Callable[[Array, Array], Array]:
    """Fit by least squares, and return a function that gives each row's -2 ln(likelihood)."""
    weights = np.linalg.lstsq(before, after)[0]
    variances, axes = np.linalg.eigh(np.cov(after - before @ weights, rowvar=False))
    variances = np.maximum(variances, 1e-12)
    return lambda before, after: np.sum(((after - before @ weights) @ axes) ** 2 / variances + np.log(variances), 1)
