"""Which sensors are set aside, and which faults have lasted long enough to be reported."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array, Indices, Mask
from models.modal import time_at
from models.monitor import robust
from models.monitor.diagnosis import LEAST_GAIN_ERROR, SIGNIFICANT, Comparison, Finding, diagnose

if TYPE_CHECKING:
    from models.oma.results import ChannelReport

CONFIRM_WINDOWS = 3
CLEAR_WINDOWS = 6
LEAST_PHASE_ERROR = 0.1
"""In radians at the highest mode. A delay below this changes no shape by more than 0.5%."""

ALL_CHANNELS = "all channels"
SCRAMBLED = Finding("scrambled", "most shapes changed and no frequency did: check the channels' order and wiring", 1.0)


@dataclass(frozen=True)
class ChannelFacts:
    """What identification found about the channels of a window. Arrays are in channel order, with NaN for unknown.

    Attributes:
        faults: Why each channel that could not be used was left out.
        delay_s: How far each channel lags the others.
    """

    faults: Mapping[str, str] = field(default_factory=dict)
    rms: Array | None = None
    delay_s: Array | None = None
    delay_std_s: Array | None = None

    @classmethod
    def of(cls, reports: Iterable["ChannelReport"]) -> "ChannelFacts":
        reports = list(reports)
        faults = {report.name: report.faults[0] for report in reports if report.faults and not report.used}
        rows = [(report.rms, report.delay_s, report.delay_std_s) for report in reports]
        return cls(faults, *np.array(rows, dtype=float).reshape(-1, 3).T)


@dataclass(frozen=True)
class SensorFault:
    """A fault that has lasted. `kind` is flipped, swapped, rescaled, loose, unsynchronised or scrambled, or else the
    reason for which identification left the channel out."""

    channel: str
    kind: str
    detail: str
    since: datetime


@dataclass
class SensorWatch:
    """The standing of each channel and, in the last place of the arrays and tuples, of all of them together.

    Attributes:
        usual_delay_s: Each channel's over the baseline, with `delay_spread_s` its scatter. These have no last place.
        usual_levels: Nor has this: each channel's ln(RMS) less the median of them all.
        strikes: Windows in which it disagreed, less those in which it did not.
        since: The hours of its first strike.
        calm: Consecutive windows in which a faulty channel has agreed.
    """

    channels: tuple[str, ...]
    usual_delay_s: Array
    delay_spread_s: Array
    least_delay_s: float
    usual_levels: Array
    strikes: Indices
    calm: Indices
    errors: Array
    since: Array
    kinds: tuple[str, ...]
    details: tuple[str, ...]

    @classmethod
    def learn(cls, channels: tuple[str, ...], facts: Sequence[ChannelFacts], highest_hz: float) -> "SensorWatch":
        unknown = np.full(len(channels), np.nan)
        delays = np.array([unknown if one.delay_s is None else one.delay_s for one in facts])
        levels = robust.median(np.array([unknown if one.rms is None else _levels(one.rms) for one in facts]))
        usual, places = robust.median(delays), len(channels) + 1
        spread = robust.filled(robust.spread(delays - usual)) * np.sqrt(
            robust.small_sample_factor(np.isfinite(delays).sum(axis=0))
        )
        least = LEAST_PHASE_ERROR / (2 * np.pi * highest_hz)
        counts, words = np.zeros(places, dtype=int), ("",) * places
        return cls(
            channels,
            robust.filled(usual),
            spread,
            least,
            levels,
            counts,
            counts.copy(),
            np.zeros(places),
            np.zeros(places),
            words,
            words,
        )

    def keeping(self, earlier: "SensorWatch") -> "SensorWatch":
        """Return this watch with the faults of an earlier one, and with what that took as usual for faulty channels."""
        own, names = deepcopy(self), (*self.channels, ALL_CHANNELS)
        for was, name in enumerate((*earlier.channels, ALL_CHANNELS)):
            if earlier.faulty[was] and name in names:
                for field_name, values in vars(own).items():
                    if isinstance(values, np.ndarray) and names.index(name) < len(values):
                        values[names.index(name)] = getattr(earlier, field_name)[was]
        known = {fault.channel: fault for fault in earlier.faults}
        own.kinds, own.details = (
            tuple(getattr(known.get(name), part, "") for name in names) for part in ("kind", "detail")
        )
        return own

    @property
    def faulty(self) -> Mask:
        return self.strikes >= CONFIRM_WINDOWS

    @property
    def set_aside(self) -> Mask:
        """A channel is set aside from its first strike, well before its fault is reported, shape (channel,)."""
        return (self.strikes[:-1] > 0) | (self.strikes[-1] > 0)

    @property
    def faults(self) -> tuple[SensorFault, ...]:
        names = (*self.channels, ALL_CHANNELS)
        return tuple(
            SensorFault(names[i], self.kinds[i], self.details[i], time_at(self.since[i]))
            for i in np.flatnonzero(self.faulty)
        )

    def review(
        self, comparison: Comparison, facts: ChannelFacts, frequencies_moved: bool, hours: float, changed: bool
    ) -> None:
        """Judge every channel on one more window.

        Args:
            changed: Whether the structure has. What a channel that was set aside should now read is then less sure.
        """
        findings = self._from_identification(facts)
        known = {*findings, *(int(channel) for channel in np.flatnonzero(self.faulty[:-1]))}
        trusted = comparison.without(*known)
        if not self.faulty[-1]:
            diagnosed = diagnose(trusted, self.channels, frequencies_moved)
            findings |= {channel: self._with_level(channel, one, facts) for channel, one in diagnosed.items()}
        rest = trusted.without(*(findings.keys() - known))
        if _scrambled(rest) and (self.faulty[-1] or not frequencies_moved):
            findings[len(self.channels)] = SCRAMBLED
        for channel in np.flatnonzero(self.strikes).tolist():
            if channel in findings or not (comparison.trusted[:, channel : channel + 1].any() or self._whole(channel)):
                continue
            others = {*known, *findings} - {channel, len(self.channels)}
            if not self.faulty[channel]:
                self.strikes[channel] -= 1
            elif self._agrees(channel, comparison.without(*others), facts, changed):
                self.calm[channel] += 1
            else:
                self.calm[channel] = 0
        cleared = self.calm >= CLEAR_WINDOWS
        self.strikes[cleared] = self.calm[cleared] = 0
        self.strike(findings, hours)

    def strike(self, findings: Mapping[int, Finding], hours: float, count: int = 1) -> None:
        kinds, details = list(self.kinds), list(self.details)
        for channel, finding in findings.items():
            if not self.strikes[channel]:
                self.since[channel] = hours
            if not self.faulty[channel]:
                kinds[channel], details[channel], self.errors[channel] = finding.kind, finding.detail, finding.error
            self.strikes[channel], self.calm[channel] = min(self.strikes[channel] + count, CONFIRM_WINDOWS), 0
        self.kinds, self.details = tuple(kinds), tuple(details)

    def _whole(self, place: int) -> bool:
        """Whether a place stands for all channels, or for a fault that shapes play no part in."""
        return place == len(self.channels) or not self.errors[place]

    def _from_identification(self, facts: ChannelFacts) -> dict[int, Finding]:
        findings = {}
        if facts.delay_s is not None:
            late = facts.delay_s - self.usual_delay_s
            stds = np.fmax(self.delay_spread_s, 0 if facts.delay_std_s is None else facts.delay_std_s)
            for channel in np.flatnonzero(np.abs(late) > np.maximum(SIGNIFICANT * stds, self.least_delay_s)):
                detail = f"it runs {abs(late[channel]) * 1e3:.3g} ms {'behind' if late[channel] > 0 else 'ahead of'}"
                findings[int(channel)] = Finding("unsynchronised", f"{detail} the other channels", 0.0)
        for name, kind in facts.faults.items():
            findings[self.channels.index(name)] = Finding(kind, "identification could not use its samples", 0.0)
        return findings

    def _with_level(self, channel: int, finding: Finding, facts: ChannelFacts) -> Finding:
        """A wrong gain scales the whole signal. A sensor that loses its modes but not its level is rattling."""
        if facts.rms is None or not 0 < finding.gain < 0.9:
            return finding
        if _levels(facts.rms)[channel] - self.usual_levels[channel] > np.log(finding.gain) + 0.2:
            return Finding("loose", f"it follows only {finding.gain:.0%} of the motion, and rattles", finding.error)
        return finding

    def _agrees(self, place: int, comparison: Comparison, facts: ChannelFacts, changed: bool) -> bool:
        if place == len(self.channels):
            return bool(comparison.freedom.any())
        if self.kinds[place] == "unsynchronised" and (facts.delay_s is None or np.isnan(facts.delay_s[place])):
            return False
        error, significance = comparison.error(place)
        original, is_near = self.errors[place] or np.inf, changed and error < self.errors[place] / 4
        return error < original / 2 and (significance < SIGNIFICANT or error < LEAST_GAIN_ERROR or is_near)


def _levels(rms: Array) -> Array:
    levels = np.log(np.where(rms > 0, rms, np.nan))
    return levels - robust.median(levels)


def _scrambled(comparison: Comparison) -> bool:
    """Whether most shapes are far beyond both their noise and what damage could do without moving a frequency."""
    ours, theirs = comparison.shapes * comparison.trusted, comparison.expected * comparison.trusted
    likeness = (ours * theirs).sum(axis=1) ** 2 / ((ours**2).sum(axis=1) * (theirs**2).sum(axis=1) + 1e-30)
    wild = (comparison.misfits > 10 * (comparison.freedom + 3)) & (likeness < 0.95)
    return bool(wild.sum() >= max(2, 0.6 * (comparison.freedom > 0).sum()))
