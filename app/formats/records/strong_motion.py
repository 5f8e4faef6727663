"""Strong-motion archives: CSMIP's volume 2, and COSMOS volumes 0 to 2.

Both write one series after another, several numbers to a line in fixed columns, each under a line that gives its
length, its unit and its Fortran format. Only accelerations are read: the velocities and displacements are derived from
them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from app.errors import FormatError
from app.formats.records.trace import Recording, Trace
from app.formats.tables import ReadOptions
from app.formats.tables.options import report_truncation
from app.formats.units import STANDARD_GRAVITY, quantity_of
from models.arrays import Array

_FORMAT = r"\( *(?P<columns>\d*) *[fegi](?P<width>[1-9]\d?)[^)\n]{0,8}\)"
_CSMIP = re.compile(
    r"^ *(?P<count>\d{1,9}) +points of acc\w* data equally spaced at +(?P<step>\d*\.\d+) +sec\w*[,.]? +"
    rf"(?:in +|\(units: *)(?P<unit>[\w/^]+)[^\n(]*(?:{_FORMAT})?.*\n",
    re.IGNORECASE | re.MULTILINE,
)
_COSMOS = re.compile(
    r"^ *(?P<count>\d{1,9}) +(?:\w+ +)?acc\w*\.? +pts[^\n]{0,40}?units *= *(?P<unit>[\w/^]+)[^\n]{0,12}?"
    rf"format *= *{_FORMAT}.*\n",
    re.IGNORECASE | re.MULTILINE,
)
_REAL_HEADER = re.compile(
    rf"^ *(?P<count>\d{{1,4}}) +real.header values follow[^\n(]*{_FORMAT}.*\n", re.IGNORECASE | re.MULTILINE
)
_ANNOUNCEMENT = re.compile(r" points of acc\w* data equally| acc\w*\.? +pts\b.*format *=", re.IGNORECASE)
_COSMOS_TITLE = re.compile(r"\(format v\d", re.IGNORECASE)
_TIME = re.compile(
    r"(?:start|trigger) time: *(\d+)[/-] ?(\d+)[/-] ?(\d+),? +(\d+): ?(\d+): *(\d*\.?\d+) *(?:UTC|GMT)", re.IGNORECASE
)
_NOT_NUMBERS = re.compile(r"[^-+.\deE \n]")
HEADER_CHARACTERS = 20_000

# Places in COSMOS's real header, from 0.
COUNT_MICROVOLTS, STEP_S, VOLTS_A_G, GAIN, STEP_MS = 21, 33, 41, 46, 61


def read_csmip(data: bytes, source: str, options: ReadOptions) -> Recording:
    """A channel is named by its number at the station."""
    traces: list[Trace] = []
    notes: list[str] = []
    for header, announced, body in _series(_CSMIP, data, source):
        numbers = re.findall(r"(?i)sta chn: *(\d+)", header) or re.findall(r"(?im)^chan +(\d+)", header)
        name = numbers[-1] if numbers else str(len(traces) + 1)
        values = _numbers(announced, body, f"{source}: channel {name}")
        notes += _if_short(values, announced, name, source, options)
        rate_hz = _rate_hz(float(announced["step"]), name, source)
        traces.append(Trace(name, values, _unit(announced, name, source), _start(header, source), rate_hz))
    return _recording(source, traces, notes)


def read_cosmos(data: bytes, source: str, options: ReadOptions) -> Recording:
    """A channel is named by its SEED codes if the file gives them, and otherwise by its number at the station."""
    traces: list[Trace] = []
    notes: list[str] = []
    for before, announced, body in _series(_COSMOS, data, source):
        header = before[max((each.start() for each in _COSMOS_TITLE.finditer(before)), default=0) :]
        name = _cosmos_name(header) or str(len(traces) + 1)
        if not (stated := _REAL_HEADER.search(header)):
            raise FormatError(f"{source}: channel {name} has no real header, so its sample rate is not known")
        reals = _numbers(stated, header[stated.end() :], f"{source}: the real header of channel {name}")
        known = {place: value for place, value in enumerate(reals.tolist()) if value > 0}
        values = _numbers(announced, body, f"{source}: channel {name}")
        notes += _if_short(values, announced, name, source, options)
        unit = _unit(announced, name, source)
        if quantity_of(unit) == "counts" and {COUNT_MICROVOLTS, VOLTS_A_G} <= known.keys():
            g_a_count = known[COUNT_MICROVOLTS] * 1e-6 / known[VOLTS_A_G] / known.get(GAIN, 1)
            values, unit = values * g_a_count * STANDARD_GRAVITY, "m/s2"
        # The recorder's own step, which holds unless the series has been resampled.
        rate_hz = _rate_hz(known.get(STEP_MS, 0) / 1000 or known.get(STEP_S, 0), name, source)
        traces.append(Trace(name, values, unit, _start(header, source), rate_hz))
    return _recording(source, traces, notes)


def _series(pattern: re.Pattern[str], data: bytes, source: str) -> Iterator[tuple[str, re.Match[str], str]]:
    """For each acceleration: the text before it, the line that announces it, and the text after it."""
    text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")
    found = list(pattern.finditer(text))
    if not found:
        raise FormatError(f"{source}: this strong-motion file holds no series of accelerations; use its V2 file")
    for mention in _ANNOUNCEMENT.finditer(text):
        if not any(each.start() <= mention.start() < each.end() for each in found):  # Or a channel would go unread.
            line = text.count("\n", 0, mention.start()) + 1
            raise FormatError(f"{source}, line {line}: it announces accelerations, but its length or format is unclear")
    starts, stops = [0, *(each.end() for each in found)], [*(each.start() for each in found[1:]), len(text)]
    for announced, start, stop in zip(found, starts, stops, strict=False):
        header = text[max(start, announced.start() - HEADER_CHARACTERS) : announced.start()]
        yield header, announced, text[announced.end() : stop]


def _numbers(announced: re.Match[str], body: str, where: str) -> Array:
    """The announced numbers, or as many as there are. They may touch, so only their columns part them."""
    count, width = int(announced["count"]), int(announced["width"] or 10)
    columns = max(int(announced["columns"] or 1), 1) if announced["width"] else 8
    rows = -(-count // columns)
    lines = [line.rstrip() for line in body.split("\n", rows)[:rows]]
    is_last = body.count("\n") < len(lines)
    if lines and is_last and len(lines[-1]) % width and not _NOT_NUMBERS.search(lines[-1]):
        lines.pop()  # The file ends within a number.
    text = "".join(lines)
    if _NOT_NUMBERS.search(text) or any(len(line) % width for line in lines if line):
        row = next(row for row, line in enumerate(lines) if _NOT_NUMBERS.search(line) or len(line) % width)
        raise FormatError(f"{where}: row {row + 1} of {rows} is not numbers {width} wide: {lines[row][:80]!r}")
    try:
        return np.frombuffer(text.encode(), f"S{width}")[:count].astype(float)
    except ValueError as error:
        raise FormatError(f"{where}: {error}") from error


def _if_short(values: Array, announced: re.Match[str], name: str, source: str, options: ReadOptions) -> list[str]:
    if len(values) == int(announced["count"]):
        return []
    return [report_truncation(source, f"channel {name} has {len(values)} of {announced['count']} samples", options)]


def _rate_hz(step_s: float, name: str, source: str) -> float:
    if not step_s > 0:
        raise FormatError(f"{source}: channel {name} does not state its time step")
    return round(1 / step_s, 6)


def _unit(announced: re.Match[str], name: str, source: str) -> str:
    if quantity_of(unit := announced["unit"].lower()) not in ("acceleration", "counts"):
        raise FormatError(f"{source}: channel {name} is in {unit!r}, which is no unit of acceleration")
    return unit


def _start(header: str, source: str) -> datetime | None:
    if not (stated := _TIME.findall(header)):
        return None
    *date, hour, minute = map(int, stated[-1][:5])
    year, month, day = date if date[0] > 31 else (date[2], *date[:2])
    if year < 100:  # The first strong-motion record is from 1933, and the first with a time of day from the 1960s.
        year += 1900 if year >= 60 else 2000
    try:
        return datetime(year, month, day, hour, minute, tzinfo=UTC) + timedelta(seconds=float(stated[-1][5]))
    except (ValueError, OverflowError) as error:
        raise FormatError(f"{source}: the start time is no date: {error}") from error


def _cosmos_name(header: str) -> str | None:
    if codes := re.search(r"SCNL[>:] *(\w+)\.(\w+)\.(\w+)\.([\w-]*)", header):
        station, channel, network, location = codes.groups()
        return f"{network}.{station}.{location.strip('-')}.{channel}"
    number = re.search(r"(?i)sta chan *(\d+)", header)
    return number[1] if number else None


def _recording(source: str, traces: list[Trace], notes: list[str]) -> Recording:
    name, count = Counter(trace.name for trace in traces).most_common(1)[0]
    if count > 1:
        raise FormatError(f"{source}: channel {name} is there {count} times; keep one station and event to a file")
    if not all(trace.start for trace in traces):
        traces = [replace(trace, start=None) for trace in traces]
    return Recording(source, tuple(traces), tuple(notes))
