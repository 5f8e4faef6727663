"""The course of the tracked modes: their filters, the onsets that are being tried, and the evidence for each.

Frequencies share one filter, so that what moves them together is known for weather. Each shape has a filter of its own,
in units of its noise, with the same regressors; except that how much ice there is, the frequencies measure for it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from models.arrays import Array, Mask
from models.modal import PooledModes, unit_shapes
from models.monitor import robust
from models.monitor.baseline import FREQUENCY_FLOOR, Baseline, together
from models.monitor.filter import LEVEL, Filter
from models.monitor.shape_noise import stray_bound
from models.monitor.tracking import ModeSet, Tracks, aligned
from models.monitor.weather import ICE_TERMS, PER_DEGREE, PER_ICE, Weather

# Three wanders, of ln(frequency): the weather's daily leftover, with and without a thermometer; what changes over
# weeks; and what the regressors miss of ice, as a share of its effect.
DAILY_LEFTOVER, DAILY_UNMEASURED, MONTHLY, ICE_LEFTOVER = 7e-4, 4e-3, 2e-3, 0.3
MONTH_H, ICE_H = 700.0, 24.0
# Weather acts on surfacing, bearings and soil, which each mode strains in its own way.
UNEVEN_SENSITIVITY = 0.7
# A track that is seldom found may for a while be given another mode, this far off in ln(frequency).
MISTRACKED = 0.03
# Weather bends a unit shape by this multiple of what it does to ln(frequency).
BENDING = 0.3
# The prior of a step: in ln(frequency), and in the length of a unit shape.
LARGEST_STEP = 0.3
# A window is judged against the median of this many, so a change must last for most of them to count.
RECENT = 7
# Onsets are kept no further apart than this share of their age.
SPACING = 0.3
ABSENT = 1e12


@dataclass(frozen=True)
class Forecast:
    """What a window should show, with the variance of each ln(frequency), and of each shape in units of its noise."""

    tracks: Tracks
    variances: Array
    shape_scales: Array
    weather: Array


@dataclass
class Course:
    """Filters whose zero is the baseline's tracks.

    Attributes:
        anchor: The modes that change is counted from.
        onsets: The hours of the first window after each step that is being tried, and `counts` its windows since. The
            oldest is tried as a steady drift instead, or decay would be learned as a season.
        recent: The latest windows' residuals, of ln(frequency) and then the shape; shape (window, mode, 1 + channel).
        risen: How far the latest window's ln(frequency) stood above what the weather called for.
        frosty: Whether there may be ice, and `freezing` whether the last days' frost is enough for much of it.
        wanders: The stationary covariances of the frequencies' wanders, and `bends` those of the shapes'.
    """

    baseline: Baseline
    anchor: Tracks
    frequencies: Filter
    shapes: Filter
    wanders: Array
    bends: Array
    onsets: Array
    counts: Array
    recent: Array
    risen: float = 0.0
    frosty: bool = False
    freezing: bool = False

    @classmethod
    def of(cls, baseline: Baseline, weather: Weather) -> "Course":
        (modes, channels), regressors = baseline.tracks.shapes.shape, len(weather.regressors())
        daily = DAILY_UNMEASURED if weather.read_at is None else DAILY_LEFTOVER
        priors = np.array([daily, MONTHLY, 1]) * [weather.seasonal, weather.seasonal, 1]
        usual, uneven = together(modes), together(modes, UNEVEN_SENSITIVITY)
        wanders = priors[:, None, None] ** 2 * np.array([usual, usual, uneven]) + np.multiply.outer(
            [1, 0.5, 0], baseline.wander
        )
        seldom = (1 - baseline.presence / baseline.presence.max()) ** 4 * weather.seasonal
        wanders[0] += np.diag(MISTRACKED**2 * seldom)
        blocks = [LARGEST_STEP**2 * np.eye(modes), np.zeros((modes, modes)), *[uneven] * regressors, *wanders]
        frequencies = Filter.of(linalg.block_diag(*blocks)[None], modes, 1, np.array([LARGEST_STEP**2]))

        per_noise = 1 / baseline.shape_noise.lengths**2
        # A noisy shape is noisy mostly along its neighbours, and can show a step of many times its noise elsewhere.
        vague = np.maximum(LARGEST_STEP**2 * per_noise, 400)
        bends = np.outer((BENDING * priors) ** 2, per_noise) + np.outer(
            [1, 0.1, 0], baseline.shape_noise.slow_share + seldom
        )
        variances = np.vstack([vague, 0 * per_noise, *[BENDING**2 * per_noise] * (regressors + 1 - ICE_TERMS), bends])
        shapes = Filter.of(variances.T[:, :, None] * np.eye(len(variances)), 1, channels, vague)
        recent = np.full((RECENT, modes, 1 + channels), np.nan)
        return cls(
            baseline,
            baseline.tracks,
            frequencies,
            shapes,
            wanders[:, None],
            bends[:, :, None, None],
            np.empty(0),
            np.empty(0),
            recent,
        )

    def advance(self, elapsed_h: float) -> None:
        kept = np.exp(-elapsed_h / np.array([self.baseline.memory_h, MONTH_H, ICE_H]))
        self.frequencies.decay(kept, self.wanders)
        self.shapes.decay(kept, self.bends)

    def with_ice(self, loadings: Array, unread: bool) -> Array:
        """Add to the last wander a share of what ice is doing, or could be: `unread` if no thermometer says."""
        own, ice = self.frequencies, loadings * np.isin(np.arange(len(loadings)), 2 + np.arange(ICE_TERMS))
        effect = own.combined(ice, own.means)[0, :, 0] ** 2 + np.diag(
            own.combined(ice, own.combined(ice, own.covariances).mT)[0]
        )
        # Ice only stiffens. So in frost any rise may be ice, however little was expected.
        self.frosty = bool(unread or self.baseline.stiff_spells or ice.max() > PER_ICE / 50)
        self.freezing = bool(unread or ice[2:5].max() > PER_ICE / 4)
        squares = loadings[-1] ** 2 + ICE_LEFTOVER**2 * np.mean(effect) + self.frosty * max(self.risen, 0) ** 2
        return np.append(loadings[:-1], np.sqrt(squares))

    def forecast(self, loadings: Array) -> Forecast:
        tracks, own = self.baseline.tracks, self.frequencies
        shifts, variances = (
            own.combined(loadings, own.means)[0, :, 0],
            own.combined(loadings, own.combined(loadings, own.covariances).mT),
        )
        variances = np.diag(variances[0])
        spreads = np.sqrt(variances + np.diag(self.baseline.white)).clip(max=0.05)
        bending = self._shape_loadings(loadings)
        shapes = tracks.shapes + self.shapes.combined(bending, self.shapes.means)[:, 0]
        unmeasured = (BENDING * loadings[-1] / self.baseline.shape_noise.lengths) ** 2
        weather = loadings[2:-3] @ own.means[0].reshape(len(loadings), -1)[2:-3]
        return Forecast(
            Tracks(tracks.log_frequencies + shifts, spreads, shapes),
            variances,
            self.shapes.covariances @ bending @ bending + unmeasured,
            weather,
        )

    def _shape_loadings(self, loadings: Array) -> Array:
        ice = np.isin(np.arange(len(loadings)), [*range(2, 2 + ICE_TERMS), len(loadings) - 1])
        effects = self.frequencies.combined(loadings * ice, self.frequencies.means)[0, :, 0]
        effect = np.average(effects, weights=self.baseline.presence / np.diag(self.baseline.white))
        return np.concatenate([loadings[:2], [effect], loadings[2 + ICE_TERMS : -1], [ICE_LEFTOVER * loadings[-1]]])

    def try_onset(self, hours: float, best: int | None = None) -> None:
        """Try a step just before this window, and thin out the older onsets, sparing the best."""
        kept: list[int] = []
        for number, following in enumerate(np.append(self.onsets[1:], hours)[: len(self.onsets)].tolist()):
            if not kept or number == best or following - self.onsets[kept[-1]] > SPACING * (hours - following):
                kept.append(number)
        self._keep(kept, hours)

    def _keep(self, kept: list[int], new: float | None = None) -> None:
        for each in (self.frequencies, self.shapes):
            each.keep_onsets(np.array(kept, dtype=int), new is not None)
        added = [] if new is None else [new]
        self.onsets, self.counts = np.append(self.onsets[kept], added), np.append(self.counts[kept], [0] * len(added))

    def take_in(self, modes: ModeSet, loadings: Array, forecast: Forecast, trusting: bool = False) -> None:
        """Update with a window whose modes are in track order. Unless `trusting`, a stray one counts for little."""
        shifts = modes.log_frequencies - forecast.tracks.log_frequencies
        bends = aligned(modes.shapes, forecast.tracks.shapes) - forecast.tracks.shapes
        noise, shape_noise = self.baseline.window_noise(modes.variances), self.baseline.shape_noise
        scales = shape_noise.window_scales(modes.shape_variances)
        self.recent = np.concatenate([self.recent[1:], np.column_stack([shifts, bends])[None]])
        weights: Array = 1.0 * np.isfinite(shifts)
        shape_weights = 1.0 * np.isfinite(bends).any(axis=1)
        if not trusting:
            usual = np.median(robust.filled(self.recent), axis=0)
            seen = np.where(np.isfinite(self.recent).sum(axis=0) > RECENT // 2, robust.median(self.recent), usual)
            weights = robust.trust((shifts - seen[:, 0]) ** 2 / (np.diag(noise) + forecast.variances)) ** 2
            whiten = shape_noise.whiteners(np.isfinite(bends), scales + forecast.shape_scales)
            squares = np.sum((whiten @ robust.filled(bends - seen[:, 1:])[:, :, None]) ** 2, axis=(1, 2))
            shape_weights *= robust.trust(squares, stray_bound(shape_noise.freedom)) ** 2
        doubts = np.diag(np.diag(noise) * (1 / np.maximum(weights, 1 / ABSENT) - 1))
        if len(self.counts) and self.counts[0] and np.isfinite(shifts).any():
            for each in (self.frequencies, self.shapes):
                each.grow(0, 1 + 1 / self.counts[0])
        self.frequencies.update(loadings, robust.filled(shifts)[None, :, None], (noise + doubts)[None])
        white = scales * np.maximum(1 - shape_noise.slow_share, 0.1) / np.maximum(shape_weights, 1 / ABSENT)
        bending = self._shape_loadings(loadings)
        bends += (
            forecast.tracks.shapes
            - self.baseline.tracks.shapes
            - self.shapes.combined(bending, self.shapes.means)[:, 0]
        )
        self.shapes.update(bending, robust.filled(bends)[:, None], white[:, None, None])
        stiffened = np.maximum(self.frequencies.change()[0][0, :, 0], 0)  # A rise back to the baseline is no ice.
        risen = modes.log_frequencies - self.anchor.log_frequencies - stiffened - forecast.weather
        self.risen = float(robust.filled(robust.median(risen[:, None]))[0])
        self.counts += np.isfinite(shifts).any()

    def unconfirmed(self, forecast: Forecast) -> float:
        """Return the score of what the last two windows' frequencies agree on, which may be too few to count yet."""
        moves = self.recent[-2:, :, 0] / np.sqrt(np.diag(self.baseline.white) + forecast.variances)
        agreed = (abs(moves).min(axis=0) * (moves.prod(axis=0) > 0))[np.isfinite(moves).all(axis=0)]
        return float(robust.normal_score(agreed @ agreed, len(agreed))) if len(agreed) else 0.0

    def along_change(self) -> tuple[Array, Array]:
        """Return the pull and the precision, at each onset, of a step that is a multiple of the frequencies' change."""
        own = self.frequencies
        change = own.change()[0][0, :, 0]
        return own.scores[:, 0, :, 0] @ change, own.information[:, 0] @ change @ change

    def accept(self, onset: int) -> None:
        """Take it that there was a step, and try only later onsets from now on."""
        for each in (self.frequencies, self.shapes):
            each.accept(onset)
        self._keep([])
        self.recent[:] = np.nan

    def rule_out_change(self) -> None:
        for each in (self.frequencies, self.shapes):
            each.rule_out_change()

    def absorb_change(self) -> None:
        shifts, bends = self.frequencies.change()[0][0, :, 0], self.shapes.change()[0][:, 0]
        self.anchor = replace(
            self.anchor,
            log_frequencies=self.anchor.log_frequencies + shifts,
            shapes=unit_shapes(self.anchor.shapes + bends),
        )
        for each in (self.frequencies, self.shapes):
            each.absorb_change()

    def settle(self) -> None:
        """Count change from the level that the filters have found, at the baseline's usual weather."""
        tracks, own = self.baseline.tracks, self.frequencies
        shapes = unit_shapes(tracks.shapes + self.shapes.means[:, LEVEL])
        self.anchor = Tracks(tracks.log_frequencies + own.means[0, own.term(LEVEL), 0], tracks.spreads, shapes)

    def forget(self, channels: Mask) -> None:
        """Drop what faulty channels have said of the steps that are being tried."""
        self.shapes.scores[..., channels] = 0

    def pooled(self) -> PooledModes:
        """Return the anchor. Its error is counted in that of the change from it."""
        (modes, channels), anchor = self.anchor.shapes.shape, self.anchor
        exact = FREQUENCY_FLOOR**2 * np.eye(modes), np.zeros((modes, channels, channels))
        return PooledModes(np.exp(anchor.log_frequencies), exact[0], anchor.shapes, exact[1], self.baseline.windows)

    def measured(self) -> PooledModes:
        """Return the anchor with the error of the baseline's mean."""
        baseline, counts = self.baseline, self.baseline.presence * self.baseline.windows
        covariance = baseline.white / np.sqrt(np.outer(counts, counts))
        return replace(
            self.pooled(), frequency_covariance=covariance, shape_covariances=baseline.shape_noise.scaled(1 / counts)
        )

    def supposing(self, onset: int) -> "Course":
        """Return the course as it would be if there had been a step at an onset."""
        frequencies, shapes = (
            replace(each, means=each.means.copy(), covariances=each.covariances.copy())
            for each in (self.frequencies, self.shapes)
        )
        for each in (frequencies, shapes):
            each.accept(onset)
        return replace(self, frequencies=frequencies, shapes=shapes)


def loadings_of(weather: Weather) -> Array:
    """The weight of each term of the filters in the latest window."""
    return np.concatenate([[1, 1], weather.regressors(), [1, 1, 2 * PER_DEGREE * weather.doubt_c]])
