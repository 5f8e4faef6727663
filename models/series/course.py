"""The course of one series, in the monitor's Kalman filter with onsets:

    y = level + regressors · coefficients + wander + noise

A gauge has no natural scale, so the filter works in units of a scatter that it learns as it goes (the variance
discounting of West and Harrison). It is a batch of two. The wandering one follows the series closely, and so tells a
step from noise. But it would follow a drift as well, so the steady one has no wander: it is the regression on the
weather that corrects the series, and whose residuals are its scatter.
"""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.monitor import robust
from models.monitor.course import ABSENT, MONTH_H, RECENT
from models.monitor.filter import CHANGE, LEVEL, Filter
from models.monitor.weather import HOURS_A_YEAR, LAGS_H, PER_DEGREE, Weather
from models.series.variogram import FAST_H, USUAL_SHARES

WANDERING, STEADY = 0, 1
DAY_H = 24.0
# The wanders: over hours, over days, over weeks, and of what a thermometer that is not read would have said.
WANDERS_H = np.array([*FAST_H, MONTH_H, DAY_H])
# Prior standard deviations in scatters. Of the level, a step, a degree at each lag, another reading's usual swing, the
# time of day, the running means' settling from their unknown start, and the wander over weeks.
VAGUE, PER_DEGREE_AT, PER_SWING, PER_DAY, PER_SETTLING, MONTHLY = 1e4, np.array([30, 30, 30, 30, 0.04]), 30, 3, 10, 0.5
# What a few weeks could fit to anything is held back until months have shown it: the slowest lag above, the time of
# year, and a degree's worth of the monitor's bends and ice.
PER_SEASON, PER_CURVE = 0.03, 0.05
# Each filter's scatter is followed over at most so many steps, and a step is tried for so many.
MEMORIES, ONSETS = np.array([300, HOURS_A_YEAR]), 30


def regressors_of(weather: Weather, age_h: float) -> Array:
    anomalies = weather.lagged - weather.usual
    day, year = 2 * np.pi * weather.hours / DAY_H, 2 * np.pi * weather.hours / HOURS_A_YEAR
    waves = np.exp([1j * day, 2j * day, 1j * year]) * [PER_DAY, PER_DAY, PER_SEASON]
    return np.concatenate(
        [
            PER_DEGREE_AT * anomalies[:, 0],
            PER_SWING * (anomalies[:3:2, 1:] / weather.swings).ravel(),
            waves.view(float),
            [PER_SETTLING * np.exp(-age_h / LAGS_H[3])],
            PER_CURVE / PER_DEGREE * weather.regressors(),
        ]
    )


def prior_filter(level: float, size: int, wanders: Array) -> Filter:
    """A batch that knows nothing yet, given the variances of its wanders, shape (wander, filter)."""
    priors = np.ones((wanders.shape[1], size))
    priors[:, LEVEL], priors[:, CHANGE], priors[:, -len(wanders) :] = VAGUE**2, 0, wanders.T
    own = Filter.of(priors[:, :, None] * np.eye(size), 1, 1, np.full(len(priors), VAGUE**2))
    own.means[:, LEVEL] = level
    return own


def free_level(own: Filter, shift: float) -> None:
    """Take the level to have moved by about so much, and keep what has been learned of the weather."""
    own.means[:, LEVEL] += shift
    own.covariances[:, LEVEL, LEVEL] += VAGUE**2


@dataclass
class Course:
    """Arrays are by filter.

    Attributes:
        variances: Of the noise and of each wander, shape (1 + wander, filter).
        scales: The variance of the scatter, in the series' own unit.
        onsets: The hour of each, and the `scales` until then; shape (onset, 1 + filter). There is one for each step.
        states: The steady filter's at each onset, which has learned nothing of a step since.
        recent: The wandering filter's latest innovations.
        freedom: The count of steps, less what went to finding the coefficients and so said nothing of the scatter.
    """

    filter: Filter
    variances: Array
    scales: Array
    onsets: Array
    states: Array
    recent: Array
    count: int = 0
    freedom: float = 0.0

    @classmethod
    def of(cls, weather: Weather, level: float) -> "Course":
        variances = np.zeros((1 + len(WANDERS_H), 2))
        variances[:, WANDERING], variances[0, STEADY] = [*USUAL_SHARES, MONTHLY**2, 1], 1
        size = 2 + len(regressors_of(weather, 0)) + len(WANDERS_H)
        own = prior_filter(level, size, variances[1:])
        return cls(own, variances, np.zeros(2), np.empty((0, 3)), np.empty((0, size)), np.zeros(RECENT))

    @property
    def state(self) -> Array:
        return self.filter.means[STEADY, :, 0]

    @property
    def per_degree_at(self) -> Array:
        """What a degree does at each lag."""
        return self.state[2 : 2 + len(LAGS_H)] * PER_DEGREE_AT

    def loadings(self, weather: Weather, age_h: float, doubt: float) -> Array:
        """The weight of each term. `doubt` is how far off the correction may be, in the series' unit."""
        unread = doubt / self.scales[WANDERING] ** 0.5 if self.count else 0
        return np.concatenate([[1, 1], regressors_of(weather, age_h), [1, 1, 1, unread]])

    def advance(self, hours: float, elapsed_h: float) -> None:
        """Move on to the next step, and try an onset just before it."""
        self.filter.decay(np.exp(-elapsed_h / WANDERS_H), self.variances[1:, :, None, None])
        self.filter.keep_onsets(np.arange(len(self.onsets))[1 - ONSETS :], add=True)
        self.onsets = np.concatenate([self.onsets[1 - ONSETS :], [[hours, *self.scales]]])
        self.states = np.concatenate([self.states[1 - ONSETS :], [self.state]])

    def take_in(self, value: float, loadings: Array, doubt: float, floor: float, trusting: bool) -> None:
        """Update with a step. Unless `trusting`, one that disagrees with its neighbours counts for little.

        Args:
            floor: The least scatter that the series can be said to have.
        """
        own = self.filter
        innovations = value - own.means[:, :, 0] @ loadings
        known, noise = own.covariances @ loadings @ loadings, self.variances[0].copy()
        self.recent = np.append(self.recent[1:], innovations[WANDERING])
        if self.count:  # The error of a missing thermometer lasts, so a day of it counts as one reading.
            noise[STEADY] += DAY_H * doubt**2 / self.scales[STEADY]
        squares, heeded = innovations**2 / (known + noise), 1 / np.array([1, noise[STEADY]])
        telling = float(noise[STEADY] / (known + noise)[STEADY])
        if not trusting:
            stray = (self.recent[-1] - sorted(self.recent.tolist())[RECENT // 2]) ** 2
            bound = (robust.STRAY_STDS + 1) ** 2 * self.scales[WANDERING] * (known + noise)[WANDERING]
            trust = max((bound / max(stray, bound)) ** 4, 1 / ABSENT**2)
            noise += (known + noise) * (1 / trust - 1)
            squares = np.minimum(squares, (robust.STRAY_STDS + 1) ** 2 * self.scales)
            heeded *= max(trust, 1 / RECENT)
        own.update(loadings, innovations[:, None, None], noise[:, None, None])
        self.count, self.freedom = self.count + 1, self.freedom + telling
        # The first days, which knew least, fade.
        rates = heeded * telling * np.maximum(2 / (self.freedom + telling), 1 / MEMORIES)
        self.scales = np.maximum(self.scales + rates * (squares - self.scales), floor**2)

    def steps(self) -> tuple[Array, Array]:
        """Return the size of a step at each onset, and its score in standard deviations."""
        information, scores = self.filter.information[:, WANDERING, 0, 0], self.filter.scores[:, WANDERING, 0, 0]
        return scores / information, np.abs(scores) / np.sqrt(information * self.onsets[:, 1 + WANDERING])

    def undo_step(self, onset: int) -> None:
        """Take it that there was a step, and unlearn it: the filters then say what the series would have been."""
        own = self.filter
        own.accept(onset)
        own.means[:, CHANGE] = own.covariances[:, CHANGE] = own.covariances[:, :, CHANGE] = 0
        self.scales = self.onsets[onset, 1:].copy()
        self.forget_onsets()

    def forget_onsets(self) -> None:
        self.filter.keep_onsets(np.empty(0, dtype=int))
        self.onsets, self.states, self.recent = self.onsets[:0], self.states[:0], np.zeros(RECENT)
