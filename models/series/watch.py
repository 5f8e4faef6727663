"""The change test of one series: whether it has moved by more than the weather explains, since when, and how far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

import numpy as np

from models.arrays import Array
from models.monitor import robust
from models.monitor.course import MONTH_H, RECENT
from models.monitor.filter import LEVEL
from models.monitor.spans import FIRST_SPAN_H, FIRST_WINDOWS
from models.monitor.standing import LIMIT, SETTLING_H
from models.monitor.weather import DAILY_SWING_C, LAGS_H, Weather
from models.series.bins import Records
from models.series.course import DAY_H, MEMORIES, STEADY, WANDERING, Course, free_level
from models.series.drift import Drift
from models.series.steps import HOUR_US, conditions, despiked
from models.series.variogram import Variogram

# A series is judged once its scatter is known with so many degrees of freedom.
FIRST_FREEDOM, TRIAL_FREEDOM = 12.0, 2.0
# Sun, wind and traffic have heavier tails than the filter supposes. So in scatters, a step must also be this large and
# last most of a day, or be far larger. A change has gone once the series has stayed within the last.
STEP_SIZE, LASTING_STEPS, SUDDEN_SIZE, GONE_SIZE = 3.25, 18, 12.0, 2.0
# A drift must be this large and have this score, and is looked for this often.
DRIFT_SIZE, DRIFT_LIMIT, DRIFT_EVERY_H = 4.0, 3.8, 6.0
# A record of so many days has yet to show much of its noise, or of its wander.
SHORT_DAYS, YOUNG_DAYS = 4.0, 15.0
# The variance of a day's median is updated after so many steps.
DAILY_EVERY = 4
# A series is stuck if, over so many steps, the weather called for a travel of this many scatters and it made under the
# first share of that. It is free again at the second.
TRAVEL_STEPS, TELLING_TRAVEL, STUCK_SHARE, FREE_SHARE = 48, 8.0, 0.3, 0.6
FIRST_TRAVEL_DAYS = 7


def _spread(variance: Array, daily: Array | float, days: Array | float, doubt: float) -> Array:
    """The standard deviation to expect of a series, given the variances of its steps and days in a record so long."""
    return np.sqrt(variance * (1 + SHORT_DAYS / days) + daily * (YOUNG_DAYS / days) ** 2 + doubt**2)


@dataclass(frozen=True)
class Verdict:
    """How a series stands after a step. Values are in its own unit.

    Attributes:
        corrected: The value, brought to the conditions of the series' first two days.
        since_h: When the change began, in hours since 1970, and `size` how far it has gone.
        travel: While it is stuck, the share of the expected travel that it makes.
        pause_h: The longest that it usually goes without a value.
    """

    time_us: int
    state: Literal["learning", "normal", "changed"]
    corrected: float
    scatter: float
    per_degree: float
    since_h: float | None
    size: float
    travel: float | None
    pause_h: float


@dataclass
class Watch:
    """All that is remembered of a series. Times are in hours since 1970.

    Attributes:
        is_trial: It is judged without waiting for a day's weather.
        floor: The least scatter that it can be said to have.
        opening: Its first values without their spikes, which the filter cannot yet tell from the weather.
        history: The latest values, what the weather did to each, their residuals, hours and doubts; shape (step, 5).
        loadings: Of the last day's steps.
        days: How long a record it has, and `daily` the variance of a day's median residual.
        doubts_c: How far off each running mean of the temperature may be, and `doubt` the correction that they give.
        usual_travel: The share of the expected travel that it has made in the last week or so, if that is short.
        rezeroed: How many more steps go to finding a new level.
    """

    weather: Weather
    course: Course
    drift: Drift
    is_trial: bool
    floor: float
    opening: Array
    first_h: float
    last_h: float
    loadings: Array
    history: Array = field(default_factory=lambda: np.empty((0, 5)))
    variogram: Variogram = field(default_factory=Variogram)
    days: float = 0.0
    daily: float = 0.0
    doubts_c: Array = field(default_factory=lambda: np.zeros(len(LAGS_H)))
    doubt: float = 0.0
    since_h: float | None = None
    disturbed_h: float = 0.0
    travel: float | None = None
    usual_travel: float = 1.0
    rezeroed: int = 0

    @classmethod
    def before(
        cls, steps: Records, readings: Mapping[str, Records], quantities: Mapping[str, str], floor: float, trial: bool
    ) -> "Watch":
        """Get ready for a series, given its first steps."""
        environments, kinds = conditions(readings, quantities, steps["time_us"])
        hours, opening = steps["time_us"] / HOUR_US, despiked(steps["value"], floor)
        weather = Weather.before(list(environments), kinds, hours, seasonal=False)
        course, start = Course.of(weather, float(opening[0])), float(hours[0])
        drift, loadings = Drift.of(course, float(opening[0]), start), np.empty((0, len(course.state)))
        return cls(weather, course, drift, trial, floor, opening, start, start - 1, loadings)

    @property
    def scatter(self) -> float:
        return max(float(self.course.scales[STEADY]) ** 0.5, self.floor)

    def follow(
        self,
        steps: Records,
        readings: Mapping[str, Records],
        quantities: Mapping[str, str],
        works_us: Sequence[int] = (),
    ) -> Iterator[Verdict]:
        """Take the next steps. The weather also goes through the hours between them, which a structure remembers.

        Args:
            works_us: When declared works ended. The level that the series then comes back at is the normal one.
        """
        times = steps["time_us"]
        lasts = np.append(round(self.last_h * HOUR_US), times)[:-1]
        counts = np.round((times - lasts) / HOUR_US).clip(1, MONTH_H).astype(int)
        ends = np.cumsum(counts)
        wanted = np.repeat(times, counts) - HOUR_US * (np.repeat(ends, counts) - 1 - np.arange(counts.sum()))
        environments, kinds = conditions(readings, quantities, wanted)
        hours = (wanted / HOUR_US).tolist()
        for (time_us, value), end, count in zip(steps.tolist(), ends.tolist(), counts.tolist(), strict=True):
            for index in range(end - count, end):
                self._advance_weather(hours[index], environments[index], kinds)
            if self.course.count and any(round(self.last_h * HOUR_US) < at <= time_us for at in works_us):
                self._rezero()
            yield self._step(time_us, value)

    def _rezero(self) -> None:
        self.drift.forget_after(-np.inf)
        self.history, self.loadings = self.history[:0], self.loadings[:0]
        self.since_h, self.travel, self.rezeroed = None, None, RECENT

    def _advance_weather(self, hours: float, environment: Mapping[str, float], quantities: Mapping[str, str]) -> None:
        weather, elapsed_h = self.weather, hours - self.weather.hours
        weather.advance(hours, environment, quantities, alone=False)
        # A thermometer that repeats itself may be stuck, long before the weather gives it up.
        own = [each for name, each in weather.thermometers.items() if name in quantities]
        still_h = [hours - moved_at for _, _, moved_at in own if hours - moved_at < DAY_H]
        stuck_c = DAILY_SWING_C * min(max(max(still_h, default=0) - 2, 0) / 4, 1) / max(len(own), 1)
        unread_c = max(weather.doubt_c, stuck_c)
        self.doubts_c = unread_c + (self.doubts_c - unread_c) * np.exp(-max(elapsed_h, 0) / LAGS_H)
        # The lags may cancel in a lasting error, and still pass on one that changes.
        self.doubt = max(map(abs, accumulate((self.course.per_degree_at * self.doubts_c).tolist())))

    def _step(self, time_us: int, value: float) -> Verdict:
        course, hours, doubt = self.course, time_us / HOUR_US, self.doubt
        age_h, elapsed_h, self.last_h = hours - self.first_h, hours - self.last_h, hours
        least_freedom, least_h = (TRIAL_FREEDOM, 0.0) if self.is_trial else (FIRST_FREEDOM, FIRST_SPAN_H)
        learning = course.count < FIRST_WINDOWS or course.freedom < least_freedom or age_h < least_h
        loadings = course.loadings(self.weather, age_h, doubt)
        expected = float(loadings @ course.state)
        value = float(self.opening[course.count]) if learning and course.count < len(self.opening) else value
        weather = expected - float(course.state[LEVEL])
        self.history = np.concatenate(
            [self.history[1 - TRAVEL_STEPS :], [[value, weather, value - expected, hours, doubt]]]
        )
        self.loadings = np.concatenate([self.loadings[1 - round(DAY_H) :], [loadings]])
        if self.rezeroed:
            self._find_level()
        elif self.since_h is not None:  # Nothing is learned meanwhile, or the change would be taken for weather.
            self._check_return(hours)
        else:
            self.days += min(elapsed_h, DAY_H) / DAY_H
            course.advance(hours, elapsed_h)
            course.take_in(value, loadings, doubt, self.floor, trusting=learning)
            self._learn(hours, elapsed_h, learning)
            if not learning:
                self._review(hours, elapsed_h)
        self._check_travel()
        state: Literal["learning", "normal", "changed"] = "normal" if self.since_h is None else "changed"
        size = 0.0 if self.since_h is None else self._residual(RECENT)
        times_h = self.history[:, 3]
        pauses_h = sorted((times_h[1:] - times_h[:-1]).tolist())  # The longest of all may have been an outage.
        pause_h = pauses_h[-2] if len(pauses_h) > 1 else elapsed_h
        figures = (
            value - weather,
            self.scatter,
            float(course.per_degree_at.sum()),
            self.since_h,
            size,
            self.travel,
            pause_h,
        )
        return Verdict(time_us, "learning" if learning else state, *figures)

    def _residual(self, count: int) -> float:
        """The median of the last so many."""
        recent = sorted(self.history[-count:, 2].tolist())
        return recent[len(recent) // 2]

    def _doubt_of(self, count: int) -> float:
        """That of the last so many steps, which may have gone without a thermometer although it is back now."""
        return float(np.sqrt(np.mean(self.history[-count:, 4] ** 2)))

    def _within(self, span_h: float) -> int:
        """How many steps the last so many hours hold, but no more than one an hour, and enough to outvote a stray."""
        return min(max(int(np.sum(self.history[:, 3] > self.last_h - span_h)), RECENT), round(span_h))

    def _find_level(self) -> None:
        self.rezeroed -= 1
        if not self.rezeroed:
            shift = self._residual(RECENT)
            free_level(self.course.filter, shift)
            free_level(self.drift.filter, shift)
            self.course.forget_onsets()
            self.history[:, 2] -= shift

    def _learn(self, hours: float, elapsed_h: float, learning: bool) -> None:
        course, variance = self.course, self.scatter**2
        if learning:
            course.forget_onsets()
            self.daily = variance / 2
            return
        if self.doubt < self.scatter:
            self.variogram.take_in(self.history[:, 2], self.history[:, 3], variance)
            if course.count % DAILY_EVERY == 0:
                square = min(self._residual(self._within(DAY_H)) ** 2, (robust.STRAY_STDS + 1) ** 2 * variance)
                rate = DAILY_EVERY * max(2 / (course.count + 1), 1 / MEMORIES[STEADY])
                self.daily = float(min(self.daily + rate * (square - self.daily), variance))
        if hours // DAY_H != (hours - elapsed_h) // DAY_H:
            course.variances[:3, WANDERING] = self.variogram.shares()

    def _review(self, hours: float, elapsed_h: float) -> None:
        course = self.course
        if (onset := self._step_found(hours)) is not None:
            self.since_h, self.disturbed_h = float(course.onsets[onset, 0]), hours
            self.drift.forget_after(self.since_h)
            course.undo_step(onset)
        elif hours // DRIFT_EVERY_H != (hours - elapsed_h) // DRIFT_EVERY_H:
            supposed = self.drift.after(hours, *self._last_day())
            if (onset := self._drift_found(supposed)) is not None:
                self.since_h, self.disturbed_h = float(self.drift.onsets[onset, 0]), hours
                self.daily = self.drift.restore(onset, course)
            elif hours // DAY_H != (hours - elapsed_h) // DAY_H and not self._may_have_stepped():
                self.drift = supposed
                self.drift.add_onset(course, self.days, self.daily)
        if self.since_h is not None:
            recent = self.history[-len(self.loadings) :]
            recent[:, 2] = recent[:, 0] - self.loadings @ course.state

    def _last_day(self) -> tuple[float, Array]:
        """Its median at its mean weather, and its loadings. If its few steps stray, the latest others stand in."""
        recent, state = self.history[-len(self.loadings) :], self.course.state
        residuals, today = recent[:, 0] - self.loadings @ state, recent[:, 3] > self.last_h - DAY_H
        own, usual = np.median(residuals[today]), np.median(residuals[-self._within(DAY_H) :])
        residual = own if abs(own - usual) < robust.STRAY_STDS * self.scatter else usual
        return float(self.loadings[today].mean(axis=0) @ state + residual), self.loadings[today]

    def _may_have_stepped(self) -> bool:
        """A step that has yet to last would be learned as wander, and blunt the test of drift for months."""
        sizes, scores = self.course.steps()
        return bool(np.any((scores > LIMIT) & (np.abs(sizes) > STEP_SIZE * self.scatter)))

    def _drift_found(self, drift: Drift) -> int | None:
        """A ramp overshoots a bump, so the last day must also lie that far from where its onset would have put it."""
        count, (_, days, variances, daily) = min(self._within(DAY_H), len(self.loadings)), drift.onsets.T
        sizes, scores, likelihoods = drift.ramps()
        departures = np.median(self.history[-count:, 0] - drift.means @ self.loadings[-count:].T, axis=1)
        reached = np.minimum(np.abs(sizes), np.sign(sizes) * departures)
        usual = _spread(variances, daily, days, self._doubt_of(count))
        credible = (scores > DRIFT_LIMIT) & (reached > DRIFT_SIZE * usual)
        return int(np.argmax(np.where(credible, likelihoods, -np.inf))) if credible.any() else None

    def _step_found(self, hours: float) -> int | None:
        course, values, counts = (
            self.course,
            self.history[-len(self.loadings) :, 0],
            np.arange(len(self.course.onsets), 0, -1),
        )
        sizes, scores = course.steps()
        if not (credible := (scores > LIMIT) & (counts > RECENT // 2)).any():
            return None
        departures = np.sign(sizes)[:, None] * (values - course.states @ self.loadings.T)
        lately, all_day = (
            np.minimum(np.abs(sizes), np.median(departures[:, -count:], axis=1))
            for count in (RECENT, self._within(LASTING_STEPS))
        )
        variances = course.onsets[:, 1 + STEADY]
        usual = _spread(variances, self.daily, self.days, self._doubt_of(LASTING_STEPS))
        lasted = (counts >= LASTING_STEPS) | (hours - course.onsets[:, 0] >= LASTING_STEPS)
        sudden = SUDDEN_SIZE / (2 if self.is_trial else 1)  # A trial is over before a step could have lasted.
        sudden *= np.sqrt(1 + TRIAL_FREEDOM / course.freedom)
        credible &= (lately > sudden * np.sqrt(variances + self._doubt_of(RECENT) ** 2)) | (
            lasted & (all_day > STEP_SIZE * usual)
        )
        # The first steps of a large change count for next to nothing, so its true onset is the earliest of a tie.
        return int(np.argmax(credible & (scores >= 0.99 * scores[credible].max()))) if credible.any() else None

    def _check_return(self, hours: float) -> None:
        if abs(self._residual(RECENT)) > GONE_SIZE * self.scatter or self.travel is not None:
            self.disturbed_h = hours
        elif hours - self.disturbed_h >= SETTLING_H:
            self.since_h = None

    def _check_travel(self) -> None:
        """A bearing that has seized stays where it is, which shows as a lack of movement."""
        is_known = self.days >= FIRST_TRAVEL_DAYS and self.course.freedom >= FIRST_FREEDOM + TRAVEL_STEPS
        if len(self.history) < TRAVEL_STEPS or not is_known or self._doubt_of(TRAVEL_STEPS) > self.scatter:
            return
        ordered, tail = np.sort(self.history[:, :2], axis=0), TRAVEL_STEPS // 10
        made, expected = (ordered[-1 - tail] - ordered[tail]).tolist()
        if self.since_h is None and expected > self.scatter:  # What holds in frost may not hold in summer.
            self.usual_travel += (min(made / expected, 1) - self.usual_travel) / (FIRST_TRAVEL_DAYS * DAY_H)
        expected *= self.usual_travel
        if expected < TELLING_TRAVEL * self.scatter:
            return
        if made < (STUCK_SHARE if self.travel is None else FREE_SHARE) * expected:
            self.travel, self.since_h = made / expected, self.since_h or float(self.history[0, 3])
            self.course.forget_onsets()
        else:
            self.travel = None
