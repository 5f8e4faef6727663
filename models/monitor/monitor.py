"""The monitor: learned from a baseline, then given one window at a time. Its `step` returns what is published.

Its state grows only with the logarithm of its age, so a window costs about the same in the tenth year as in the first.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import numpy as np

from models.arrays import Array, Indices
from models.errors import ObservationError
from models.modal import Evidence, Observation, time_at
from models.monitor import robust
from models.monitor.baseline import learn_baseline
from models.monitor.course import RECENT, Course, Forecast, loadings_of
from models.monitor.diagnosis import compare, small_gain_error
from models.monitor.evidence import evidence_of
from models.monitor.judge import Judge
from models.monitor.sensors import CONFIRM_WINDOWS, ChannelFacts, SensorFault, SensorWatch
from models.monitor.standing import CLEAR_LIMIT, LIMIT, Estimate, Standing
from models.monitor.tracking import ModeSet, despite_shapes, mode_set, track
from models.monitor.weather import HOURS_A_YEAR, Weather

# No environmental channel can have this name.
AMPLITUDE = "\tamplitude"
LEAST_POOLED_GAIN_ERROR = 0.02
# A window whose weather leaves ln(frequency) in this much doubt could hide a moderate change.
UNCERTAIN = 0.01

Verdict = Literal["learning", "normal", "changed", "uncertain"]


@dataclass(frozen=True)
class Step:
    """What is published about one window. Frequencies are in track order, with NaN for a mode that the window lacks.

    Attributes:
        tracks: The track of each of the observation's modes, or -1.
        expected_hz: What the window's conditions call for, and `corrected_hz` what was measured less their effect.
        score: None in the baseline, and for a window with no tracked mode.
        state: The verdict of the change test, and `condition` the state of the damage report.
        since: The onset of the present change.
        estimate: A new one. Without it, the last stands.
        set_aside: The channels left out: those faulty, and those under suspicion.
        provisional: True until a year's seasons have been seen.
    """

    time: datetime | None
    tracks: Indices
    frequencies_hz: Array
    expected_hz: Array
    corrected_hz: Array
    score: float | None = None
    limit: float = LIMIT
    state: Verdict = "learning"
    condition: str = "learning"
    direction: str | None = None
    since: datetime | None = None
    estimate: Estimate | None = None
    faults: tuple[SensorFault, ...] = ()
    set_aside: tuple[str, ...] = ()
    provisional: bool = True


@dataclass
class Monitor:
    """Tracks the modes, follows the weather, watches the sensors, and decides what has changed.

    Attributes:
        began: The baseline's first window, in hours since 1970.
        complete: False while the baseline is still to be learned again from more windows.
        tracked: For each recent window, the share of the dependable tracks that it had, or -1 if it had too few modes.
    """

    course: Course
    weather: Weather
    sensors: SensorWatch
    standing: Standing
    began: float
    complete: bool = True
    tracked: list[float] = field(default_factory=list)

    @classmethod
    def learn(
        cls,
        observations: Sequence[Observation],
        quantities: Mapping[str, str],
        facts: Sequence[ChannelFacts | None] | None = None,
        found: Indices | None = None,
        alone: bool = False,
        sensors: SensorWatch | None = None,
    ) -> tuple["Monitor", list[Step]]:
        """Learn a baseline, and return with the monitor the steps of the baseline's own windows.

        Args:
            quantities: What each environmental channel measures: "temperature", or anything else.
            found: The mode of each track in each window, or -1, shape (window, track), if they are tracked already.
            alone: Whether later windows will each come alone, with no record of the weather before them.
            sensors: What is known of the channels already. A faulty one is left out from when it began.
        """
        if not observations:
            raise ObservationError("no mode recurs in the baseline's 0 windows")
        known = [each or ChannelFacts() for each in facts or [None] * len(observations)]
        environments = [_environment(*both) for both in zip(observations, known, strict=True)]
        hours, quantities = _hours(observations), {**quantities, AMPLITUDE: "amplitude"}
        # Lines without times say nothing of the season, nor of how long the weather had to change.
        weather = Weather.before(environments, quantities, hours, seasonal=not alone or bool(observations[0].time))
        loadings, unread = [], []
        for hour, environment in zip(hours, environments, strict=True):
            weather.advance(hour, environment, quantities, alone)
            loadings.append(loadings_of(weather))
            unread.append(weather.unread_ice)
        channels, windows = observations[0].channels, [mode_set(each) for each in observations]
        if sensors:
            since = {fault.channel: fault.since.timestamp() / 3600 for fault in sensors.faults}
            faulty = np.array([since.get(name, np.inf) for name in channels]) <= hours[:, None]
            windows = [each.without(row) for each, row in zip(windows, faulty, strict=True)]
        days = len(hours) if alone else max(len(np.unique(hours // 24)), 1)
        baseline, found = learn_baseline(channels, windows, np.array(loadings)[:, 2:-3], hours, days, found)
        course, steps = Course.of(baseline, weather), []
        for row, (hour, modes) in enumerate(zip(hours, windows, strict=True)):
            course.advance(hour - hours[max(row - 1, 0)] if weather.seasonal else np.inf)
            if 2 * row >= len(hours):  # A loss may have begun unnoticed since the baseline was half as long.
                course.try_onset(hour)
            loadings[row] = course.with_ice(loadings[row], unread[row])
            course.take_in(modes.pick(found[row]), loadings[row], course.forecast(loadings[row]), trusting=row < RECENT)
        course.settle()
        for row, observation in enumerate(observations):
            steps.append(_described(observation, windows[row], found[row], course, course.forecast(loadings[row])))
        watch = SensorWatch.learn(channels, known, float(np.exp(baseline.tracks.log_frequencies.max())))
        return cls(
            course, weather, watch.keeping(sensors) if sensors else watch, Standing(windows=RECENT), float(hours[0])
        ), steps

    @property
    def channels(self) -> tuple[str, ...]:
        return self.course.baseline.channels

    def step(
        self,
        observation: Observation,
        quantities: Mapping[str, str],
        facts: ChannelFacts | None = None,
        judge: Judge | None = None,
        found: Indices | None = None,
    ) -> Step:
        """Take in the next window, whose channels are the baseline's.

        Args:
            judge: The structure's model, if it has one.
            found: The mode of each track, or -1, if the modes are tracked already.
        """
        course, standing, facts = self.course, self.standing, facts or ChannelFacts()
        loadings, modes = self._advance(observation, quantities, facts), mode_set(observation)
        forecast = course.forecast(loadings)
        found = self._track(forecast, modes, facts) if found is None else found
        dependable = course.baseline.presence > 0.8 * course.baseline.presence.max()
        enough = 2 * len(modes.shapes) >= dependable.sum()
        self.tracked = [*self.tracked, float((found[dependable] >= 0).mean()) if enough else -1.0][1 - RECENT :]
        step, hours = _described(observation, modes, found, course, forecast), self.weather.hours
        if (found >= 0).any():
            self._find_wrong_gain(forecast)
            course.try_onset(hours, standing.best)
            course.take_in(modes.without(self.sensors.set_aside).pick(found), loadings, forecast)
            estimate = standing.review(course, ~self.sensors.set_aside, judge, hours)
            step = replace(step, score=max(standing.score, course.unconfirmed(forecast)), estimate=estimate)
        # Modes are being found, and they are not the baseline's; or none is.
        strange = sum(0 <= share < 1 / 3 for share in self.tracked) > RECENT // 2
        blind = step.score is None and len(self.tracked) == RECENT - 1 and max(self.tracked) <= 0
        condition = standing.condition
        if condition == "normal" and (strange or blind):
            condition = "stale" if not strange else "unexplained" if judge else "changed"
        doubtful = step.score is None or np.median(forecast.variances) > UNCERTAIN**2
        return replace(
            step,
            state="changed" if standing.changed or strange else "uncertain" if doubtful else "normal",
            condition=condition,
            direction=standing.direction if standing.changed else None,
            since=time_at(standing.disturbed[-1][0]) if standing.changed else None,
            faults=self.sensors.faults,
            set_aside=tuple(name for name, aside in zip(self.channels, self.sensors.set_aside, strict=True) if aside),
            provisional=hours - self.began < HOURS_A_YEAR,
        )

    def evidence(self) -> Evidence:
        """Return the windows since the last change, or else of the last week, pooled and set against the baseline."""
        return self.standing.evidence(self.course, ~self.sensors.set_aside, self.weather.hours)[0]

    def alone(self, observation: Observation, quantities: Mapping[str, str]) -> Evidence:
        """Set one observation against the baseline, and learn nothing from it."""
        course, weather, modes = deepcopy(self.course), deepcopy(self.weather), mode_set(observation)
        hours = _hours([observation])[0] if observation.time and weather.seasonal else weather.hours
        course.advance(abs(hours - weather.hours) if weather.seasonal else np.inf)
        weather.advance(hours, observation.environment, quantities, alone=True)
        forecast = course.forecast(loadings := course.with_ice(loadings_of(weather), weather.unread_ice))
        found = track(forecast.tracks, modes)
        # Among many strangers, the odd mode that pairs does so by chance.
        if (found < 0).all() or 2 * (found >= 0).sum() < min(len(found), len(observation.modes)):
            raise ObservationError("too few of the observation's modes are the baseline's")
        course.try_onset(hours)
        course.take_in(picked := modes.pick(found), loadings, forecast, trusting=True)
        # It is worth as many of the baseline's windows as its stated noise says.
        worth = 1 / float(np.median(course.baseline.shape_noise.window_scales(picked.shape_variances)))
        evidence = evidence_of(course.supposing(-1), worth, np.isfinite(picked.shapes))[0]
        return replace(evidence, current=replace(evidence.current, windows=1))

    def declare_works(self, expected: Sequence[str] | None, time: datetime) -> None:
        """Take the structure from its next window, at `time`, as the baseline, keeping what is known of weather.

        Args:
            expected: What may have changed. The old baseline guards all else, until a day has shown nothing more. With
                None, whatever the next windows show is taken as it is.
        """
        self.standing.declare_works(self.course, time.timestamp() / 3600, None if expected is None else list(expected))

    def _advance(self, observation: Observation, quantities: Mapping[str, str], facts: ChannelFacts) -> Array:
        if observation.channels != self.channels:
            raise ObservationError("a window's channels differ from the baseline's")
        hours = _hours([observation], self.weather.hours)[0]
        if hours < self.weather.hours:
            raise ObservationError(f"the window at {observation.time} comes before one already taken in")
        self.course.advance(hours - self.weather.hours)
        self.weather.advance(hours, _environment(observation, facts), quantities, alone=False)
        return self.course.with_ice(loadings_of(self.weather), self.weather.unread_ice)

    def _track(self, forecast: Forecast, modes: ModeSet, facts: ChannelFacts) -> Indices:
        """Pair the modes with the tracks, judging the sensors on the way, since a bad one can hide every mode."""
        baseline, aside, tracks = self.course.baseline, self.sensors.set_aside, forecast.tracks
        found = track(tracks, modes.without(aside))
        if not self.channels:
            return found
        paired = modes.pick(despite_shapes(tracks, modes, found, baseline.presence.sum()))
        scales = baseline.shape_noise.window_scales(paired.shape_variances) + forecast.shape_scales
        stds = np.sqrt(np.diag(baseline.window_noise(paired.variances)) + forecast.variances)
        moves = (paired.log_frequencies - tracks.log_frequencies) / stds
        moved = robust.normal_score(np.nansum(moves**2), np.isfinite(moves).sum()) > CLEAR_LIMIT
        comparison, faulty = compare(paired.shapes, tracks.shapes, baseline.shape_noise, scales), self.sensors.faulty
        self.sensors.review(comparison, facts, bool(moved), self.weather.hours, self.standing.changed)
        if self.standing.changed and (faulty & ~self.sensors.faulty).any():
            self.standing.measure_afresh(self.course, self.weather.hours)  # A mended channel has not seen the change.
        self.course.forget(self.sensors.set_aside & self.sensors.faulty[:-1])
        return (
            found if (aside == self.sensors.set_aside).all() else track(tracks, modes.without(self.sensors.set_aside))
        )

    def _find_wrong_gain(self, forecast: Forecast) -> None:
        """Look in the likeliest step for a gain error too small for one window, before it passes for a change."""
        course, best = self.course, self.standing.best
        if (
            best is None
            or not self.channels
            or course.counts[best] <= RECENT // 2
            or self.standing.clearest < CLEAR_LIMIT
        ):
            return
        bends, scales = (each[best, :, 0] for each in course.shapes.steps())
        expected = np.where(self.sensors.set_aside, np.nan, forecast.tracks.shapes)
        comparison = compare(expected + bends, expected, course.baseline.shape_noise, scales[:, 0])
        if findings := small_gain_error(comparison, LEAST_POOLED_GAIN_ERROR):
            self.sensors.strike(findings, float(course.onsets[best]), CONFIRM_WINDOWS)


def _hours(observations: Sequence[Observation], previous: float = -1.0) -> Array:
    """Return hours since 1970. A window without a time comes an hour after the one before."""
    hours = []
    for observation in observations:
        previous = observation.time.timestamp() / 3600 if observation.time else previous + 1
        hours.append(previous)
    return np.array(hours)


def _environment(observation: Observation, facts: ChannelFacts) -> Mapping[str, float]:
    """Add the level of vibration to the readings. The median keeps one bad sensor from moving it."""
    if facts.rms is None or not (facts.rms > 0).any():
        return observation.environment
    return {**observation.environment, AMPLITUDE: float(np.median(np.log(facts.rms[facts.rms > 0])))}


def _described(observation: Observation, modes: ModeSet, found: Indices, course: Course, forecast: Forecast) -> Step:
    tracks = np.full(len(observation.modes), -1)
    tracks[found[found >= 0]] = np.flatnonzero(found >= 0)
    measured = np.append(modes.log_frequencies, np.nan)[found]
    expected = course.anchor.log_frequencies + forecast.weather
    return Step(observation.time, tracks, *np.exp([measured, expected, measured - forecast.weather]))
