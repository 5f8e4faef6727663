"""Drift: a ramp from each of some earlier days, tried in a Kalman filter that takes a day of a series at a time.

    day's median = level + regressors · coefficients + wander over days + wander over weeks + noise + ramp

How well a ramp can be told from wander hangs on how much the series wanders, which it shows only slowly. So the filter
is a batch with a range of wanders, each weighed by the likelihood of the record given the ramp, with their common scale
integrated out. A gauge whose residuals are noise is thus judged keenly within weeks, and one that wanders as keenly as
it allows.
"""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from models.arrays import Array, Indices
from models.monitor.filter import Filter
from models.series.course import DAY_H, STEADY, WANDERS_H, Course, prior_filter

# By filter, as shares of the variance of a step: what stays in a day's median however many steps it has, and the
# wanders over days and over weeks. The first two are those of noise that lasts for no time, for hours and for days.
LASTING, OVER_DAYS, OVER_WEEKS = np.array(
    [(*fast, slow**2) for fast in ((0.02, 0.01), (0.3, 0.15), (0.05, 0.7)) for slow in (0.1, 0.4, 1.2)]
).T
WANDERS = np.array([0 * LASTING, OVER_DAYS, OVER_WEEKS, np.ones_like(LASTING)])
# The scatter of the steps counts for so many days towards the scale.
PRIOR_DAYS = 2
# Onsets are kept no further apart than this share of their age, up to this age.
ONSET_SPACING, OLDEST_H = 0.7, 200 * DAY_H


@dataclass
class Drift:
    """Onsets are oldest first.

    Attributes:
        squares: Each filter's sum of squared innovations over their variances, and `logs` of the logarithms of those.
        means: With `covariances`, the steady filter at each onset, before it could learn a drift.
        onsets: For each, its hour, its record's days, and the variances of its steps and of its days.
    """

    filter: Filter
    squares: Array
    logs: Array
    means: Array
    covariances: Array
    onsets: Array
    last_h: float
    count: int = 0

    @classmethod
    def of(cls, course: Course, level: float, hours: float) -> "Drift":
        size, sums = len(course.state), np.zeros((2, len(LASTING)))
        banks = np.empty((0, size)), np.empty((0, size, size)), np.empty((0, 4))
        return cls(prior_filter(level, size, WANDERS), sums[0], sums[1], *banks, hours)

    def after(self, hours: float, median: float, loadings: Array) -> "Drift":
        """Return what would be known after a day, given its median and the loadings of its steps."""
        own, usual, onsets_h = deepcopy(self.filter), loadings.mean(axis=0), self.onsets[:, 0]
        own.decay(np.exp((self.last_h - hours) / WANDERS_H), WANDERS[:, :, None, None])
        # A ramp is a step that keeps growing, and is measured by its present size.
        reached = ((self.last_h - onsets_h) / (hours - onsets_h))[:, None, None, None]
        own.absorbed, own.scores = own.absorbed * reached, own.scores * reached
        own.information = own.information * reached**2
        noise = LASTING + (1 - LASTING - OVER_DAYS) / len(loadings)
        innovations, variances = median - own.means[:, :, 0] @ usual, own.covariances @ usual @ usual + noise
        own.update(usual, innovations[:, None, None], noise[:, None, None])
        squares, logs = self.squares + innovations**2 / variances, self.logs + np.log(variances)
        return replace(self, filter=own, squares=squares, logs=logs, last_h=hours, count=self.count + 1)

    def ramps(self) -> tuple[Array, Array, Array]:
        """Return the size of a ramp from each onset, its score as a normal deviate, and its log likelihood."""
        information, scores = self.filter.information[:, :, 0, 0], self.filter.scores[:, :, 0, 0]
        # A day goes to the level, one to the ramp, and to each coefficient as much as it has lost of its unit prior.
        left = self.filter.covariances.diagonal(axis1=1, axis2=2)[:, 2 : -len(WANDERS)]
        freedom = max(self.count - 2 - (1 - left).sum(axis=1).mean(), 0) + PRIOR_DAYS
        sizes = scores / information
        squares = np.maximum(self.squares - sizes * scores, 0) + PRIOR_DAYS * self.onsets[:, 2:3]
        likelihoods = -(self.logs + np.log(information) + freedom * np.log(squares)) / 2
        totals = np.logaddexp.reduce(likelihoods, axis=1)
        weights = np.exp(likelihoods - totals[:, None])
        means = np.sum(weights * sizes, axis=1)
        variances = np.sum(weights * (squares / freedom / information + (sizes - means[:, None]) ** 2), axis=1)
        return means, -special.ndtri(special.stdtr(freedom, -np.abs(means) / np.sqrt(variances))), totals

    def add_onset(self, course: Course, days: float, daily: float) -> None:
        kept: list[int] = []
        ages_h = [*(self.last_h - self.onsets[:, 0]).tolist(), 0]
        for number, following in enumerate(ages_h[1:]):
            if following < OLDEST_H and (not kept or ages_h[kept[-1]] - following > ONSET_SPACING * following):
                kept.append(number)
        self._keep(np.array(kept, dtype=int), add=True)
        self.means = np.concatenate([self.means, [course.state]])
        self.covariances = np.concatenate([self.covariances, course.filter.covariances[None, STEADY]])
        self.onsets = np.concatenate([self.onsets, [[self.last_h, days, course.scales[STEADY], daily]]])

    def restore(self, onset: int, course: Course) -> float:
        """Put the steady filter back as it stood at an onset, and return the variance of its days.

        The daily filters keep what they saw of the ramp: if it goes away by itself, it was wander, and may come again.
        """
        steady = course.filter
        steady.means[STEADY, :, 0], steady.covariances[STEADY] = self.means[onset], self.covariances[onset]
        course.scales[STEADY], daily = self.onsets[onset, 2:]
        course.forget_onsets()
        self.forget_after(-np.inf)
        return float(daily)

    def forget_after(self, hours: float) -> None:
        self._keep(np.flatnonzero(self.onsets[:, 0] <= hours))

    def _keep(self, kept: Indices, add: bool = False) -> None:
        self.filter.keep_onsets(kept, add)
        self.means, self.covariances, self.onsets = self.means[kept], self.covariances[kept], self.onsets[kept]
