"""Batches laid side by side in one array, with NaN for the gaps.

Channels that came in the same batches are one stream. A stream's samples keep their order and follow one another,
whatever their stamps' jitter, except where its clock shows a gap.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from app.services.samples.batch import LARGEST_DRIFT, ROUNDING_US, Batch, Stamp, duration_us, largest_slip_us, steps
from app.services.samples.clock import Clock, fit_clock, regular_stretch
from app.services.samples.overlaps import Piece, follows, without_repeats
from models.arrays import Array, Indices
from models.signal.seams import skips_at_seams

IN_STEP = 0.01
"""Gateways whose samples fall within this share of a sample of one another need no resampling."""

NEGLIGIBLE_DOUBT = 1e-4
"""Of the rate, as a share: as much as a crystal's own error."""


class Placed(NamedTuple):
    """The part of a stream's piece that lies in a period, and the row at which it begins there."""

    row: int
    piece: Piece
    segment: int

    @property
    def end_row(self) -> int:
        return self.row + len(self.piece.values)


@dataclass(frozen=True)
class Stream:
    """`rate_hz` is the nominal rate. `repeats` says that the gateway sent some of the samples twice."""

    channels: tuple[str, ...]
    pieces: list[Piece]
    rate_hz: float
    rate_stated: bool
    repeats: bool
    clock: Clock

    def _position(self, time_us: int) -> tuple[int, int]:
        """The piece and the row in it at which a cut falls. Where stamps overlap, the later piece's rule."""
        for index in reversed(range(len(self.pieces))):
            if (row := steps(time_us - self.pieces[index].start_us, self.rate_hz)) >= 0:
                return index, min(row, len(self.pieces[index].values))
        return 0, 0

    def placed(self, start_us: int, end_us: int, rows_per_s: float) -> tuple[list[Placed], int]:
        """The period's samples, each with its row, and the number of rows that the period takes."""
        (first, head), (last, tail) = self._position(start_us), self._position(end_us)
        found: list[Placed] = []
        for index in range(first, last + 1):
            whole, begin = self.pieces[index], head if index == first else 0
            stop = tail if index == last else len(whole.values)
            if begin >= stop:
                continue
            times_us = (whole.start_us + duration_us(row, self.rate_hz) for row in (begin, stop))
            piece = Piece(next(times_us), next(times_us), whole.values[begin:stop])
            row = found[-1].end_row if found else 0
            if not begin and (not index or self.clock.gaps[index]):
                row = max(row + bool(found), steps(piece.start_us - start_us, rows_per_s))
            found.append(Placed(row, piece, int(self.clock.segments[index])))
        if not found:
            return [], 0
        goes_on = tail < len(self.pieces[last].values) or not self.clock.gaps[last + 1 : last + 2].all()
        goes_on = goes_on and (tail > 0 or not self.clock.gaps[last])
        return found, found[-1].end_row + (0 if goes_on else max(steps(end_us - found[-1].piece.end_us, rows_per_s), 0))


def _times(periods: Sequence[tuple[int, int]]) -> tuple[Indices, Indices]:
    starts, ends = np.array(periods).T
    return starts, ends - starts


def streams_of(batches: Sequence[Batch], channels: Sequence[str], convert: Callable[[Batch], Array]) -> list[Stream]:
    """The streams of batches at one rate, the widest first. `convert` gives a batch's values in the wanted units."""
    layouts = list({batch.layout.channels for batch in batches})
    alike = defaultdict(list)
    for name in channels:
        alike[frozenset(sent for sent in layouts if name in sent)].append(name)
    converted = [(batch, convert(batch)) for batch in batches]
    streams = []
    for sent, names in alike.items():
        columns = {each: slice(None) if each == tuple(names) else [each.index(n) for n in names] for each in sent}
        own = [(batch, values) for batch, values in converted if batch.layout.channels in sent]
        if not own:
            continue
        rate_hz, stated = own[0][0].layout.rate_hz, all(batch.layout.rate_stated for batch, _ in own)
        whole = [Piece(b.start_us, b.end_us, values[:, columns[b.layout.channels]]) for b, values in own]
        pieces = without_repeats(whole, rate_hz)
        repeats = sum(len(piece.values) for piece in pieces) < sum(len(piece.values) for piece in whole)
        clock = fit_clock(*_times([piece[:2] for piece in pieces]), rate_hz, stated)
        streams.append(Stream(tuple(names), pieces, rate_hz, stated, repeats, clock))
    return sorted(streams, key=lambda stream: -len(stream.channels))


def _side_by_side(
    parts: Sequence[tuple[Stream, Sequence[tuple[int, Array]]]], channels: Sequence[str], rows: int, dtype: type
) -> Array:
    samples: Array = np.full((rows, len(channels)), np.nan, dtype=dtype, order="F")  # As stored, by channel.
    for stream, blocks in parts:
        columns = slice(None) if stream.channels == tuple(channels) else [channels.index(n) for n in stream.channels]
        for row, values in blocks:
            samples[row : row + len(values), columns] = values
    return samples


def as_sent(
    streams: Sequence[Stream], channels: Sequence[str], start_us: int, end_us: int, rate_hz: float
) -> tuple[Array, Indices]:
    """Every sample of the period with its value unchanged, shape (instant, channel), and each row's time in µs."""
    laid = [(stream, *stream.placed(start_us, end_us, rate_hz)) for stream in streams]
    laid = [each for each in laid if each[1]]
    rows = max((count for *_, count in laid), default=steps(end_us - start_us, rate_hz))
    single = laid and all(each.piece.values.dtype == np.float32 for _, placed, _ in laid for each in placed)
    parts = [(stream, [(each.row, each.piece.values) for each in placed]) for stream, placed, _ in laid]
    samples = _side_by_side(parts, channels, rows, np.float32 if single else np.float64)
    anchors = {0: 0, rows: end_us - start_us}
    for each in laid[0][1] if laid else ():
        anchors |= {each.row: each.piece.start_us - start_us, each.end_row: min(each.piece.end_us, end_us) - start_us}
    offsets_us = np.interp(np.arange(rows), sorted(anchors), [anchors[row] for row in sorted(anchors)])
    return samples, start_us + np.round(offsets_us).astype(np.int64)


@dataclass(frozen=True)
class Record:
    """A window for analysis.

    Attributes:
        samples: In m/s², m/s or microstrain, shape (instant, channel).
        rate_hz: Of those rows, as the stamps show it.
        doubt: How far that may be wrong, as a share.
        wrong_rate_hz: The rate of a gateway that is too far from the nominal one for a clock's error.
        lag: The part of the doubt that comes of not knowing a slow clock from pauses.
    """

    samples: Array
    rate_hz: float
    doubt: float
    wrong_rate_hz: float | None
    lag: float


def for_analysis(
    batches: Sequence[Batch],
    channels: Sequence[str],
    start_us: int,
    end_us: int,
    rate_hz: float,
    surroundings: Callable[[], Sequence[Stamp]] = tuple,
) -> Record:
    """The period with all gateways on one clock. `rate_hz` is the nominal rate, which all the batches have."""
    return on_one_clock(timed_streams(batches, channels, surroundings), channels, start_us, end_us, rate_hz)


def timed_streams(
    batches: Sequence[Batch], channels: Sequence[str], surroundings: Callable[[], Sequence[Stamp]]
) -> list[Stream]:
    """`surroundings` gives the stamps of a longer period, for a clock that the batches alone do not settle."""
    return [_timed(stream, surroundings) for stream in streams_of(batches, channels, Batch.in_default_units)]


def on_one_clock(
    streams: Sequence[Stream], channels: Sequence[str], start_us: int, end_us: int, rate_hz: float, alone: bool = True
) -> Record:
    """Two gateways whose crystals differ by 100 ppm are nine samples apart after a quarter of an hour at 100 Hz, which
    would wreck the mode shapes. So where there are several, each is resampled by its own clock.

    Args:
        alone: No record at another rate has to keep time with this one.
    """
    wrong = next(filter(None, map(_wrong_stretch, streams)), None)
    real_hz = rate_hz / (1 + streams[0].clock.stretch) if streams and not wrong else rate_hz
    laid = [(stream, *stream.placed(start_us, end_us, real_hz)) for stream in streams]
    rows = max((count for *_, count in laid), default=0) or steps(end_us - start_us, real_hz)
    parts = []
    for stream, placed, _ in laid:
        if (alone and len(streams) == 1) or wrong:
            parts.append((stream, [(each.row, each.piece.values) for each in placed]))
        else:
            runs = (list(run) for _, run in groupby(placed, lambda each: each.segment))
            parts.append((stream, [_resampled(run, stream, start_us, real_hz, rows) for run in runs]))
    doubt = max((stream.clock.doubt for stream in streams), default=0.0)
    lag = max((stream.clock.lag for stream in streams), default=0.0)
    samples = _side_by_side(parts, channels, rows, np.float64)
    return Record(samples, real_hz, doubt, wrong and rate_hz / (1 + wrong), lag)


def _timed(stream: Stream, surroundings: Callable[[], Sequence[Stamp]]) -> Stream:
    """Where the stamps may be those of a slow clock or of pauses, the samples are asked which."""
    timed = _with_best_rate(stream, surroundings)
    if not timed.clock.lag:
        return timed
    starts_us, lengths_us = _times([piece[:2] for piece in stream.pieces])
    slips_us = np.abs(np.diff(starts_us) - lengths_us[:-1])
    # The blocks of one batch follow on exactly, and lost batches leave real gaps. Neither is in question.
    bounds_us = (largest_slip_us(*pair, stream.rate_hz) for pair in pairwise(lengths_us.tolist()))
    seams = [index for index, bound_us in enumerate(bounds_us) if ROUNDING_US < slips_us[index] <= bound_us]
    skipped = max(steps(timed.clock.lag * float(np.median(lengths_us)), stream.rate_hz), 1)
    if (pauses := skips_at_seams([piece.values for piece in stream.pieces], seams, skipped)) is None:
        return timed
    clock = fit_clock(starts_us, lengths_us, stream.rate_hz, stream.rate_stated, pauses)
    return _with_best_rate(replace(stream, clock=clock), surroundings, pauses)


def _with_best_rate(stream: Stream, surroundings: Callable[[], Sequence[Stamp]], pauses: bool | None = None) -> Stream:
    """Stamps alone would take samples that are sent twice for a fast clock, so a stream with those stands alone."""
    if stream.repeats or (stream.clock.settled and stream.clock.doubt < NEGLIGIBLE_DOUBT):
        return stream
    periods: list[tuple[int, int]] = []
    for layout, start_us, end_us in surroundings():
        is_own = layout.rate_hz == stream.rate_hz and stream.channels[0] in layout.channels
        if is_own and (not periods or follows(periods[-1], (start_us, end_us), stream.rate_hz)):
            periods.append((start_us, end_us))
    if len(periods) < 2:
        return stream
    wider = fit_clock(*_times(periods), stream.rate_hz, stream.rate_stated, pauses)
    return replace(stream, clock=replace(stream.clock, stretch=wider.stretch, doubt=wider.doubt, lag=wider.lag))


def _wrong_stretch(stream: Stream) -> float | None:
    if abs(stream.clock.stretch) > LARGEST_DRIFT + stream.clock.doubt:
        return stream.clock.stretch
    if stream.rate_stated:
        return None
    return regular_stretch(*_times([piece[:2] for piece in stream.pieces]), stream.rate_hz)


def _resampled(run: Sequence[Placed], stream: Stream, origin_us: int, rate_hz: float, rows: int) -> tuple[int, Array]:
    """Return the first row of the common clock that a segment covers, and its samples from there on."""
    from scipy import ndimage  # Slow to import, and the web process has no use for it.

    values = np.concatenate([each.piece.values for each in run])
    pace = (1 + stream.clock.stretch) * rate_hz / stream.rate_hz  # Common rows for each of its own.
    stamped = np.array([each.piece.start_us - origin_us for each in run]) * rate_hz / 1e6
    offset = float(np.mean(stamped - pace * np.array([each.row - run[0].row for each in run])))
    start, end = np.clip(np.round([offset, offset + pace * len(values)]), 0, rows).astype(int)
    positions = np.clip((np.arange(start, end) - offset) / pace, 0, len(values) - 1)
    nearest = np.round(positions).astype(int)
    if np.abs(positions - nearest).max(initial=0) <= IN_STEP:
        return int(start), values[nearest]
    resampled = np.full((len(positions), values.shape[1]), np.nan)
    for column, channel in enumerate(values.T):
        if (there := ~np.isnan(channel)).any():
            filled = np.interp(np.arange(len(channel)), np.flatnonzero(there), channel[there])
            smooth = ndimage.map_coordinates(filled, [positions], order=3, mode="mirror")
            resampled[:, column] = np.where(there[nearest], smooth, np.nan)
    return int(start), resampled
