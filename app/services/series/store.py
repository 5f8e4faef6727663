"""Where the values of series are kept.

Recording adds one row to a journal. Now and then the journal is folded into blocks, which hold a day of one series,
and into summaries by the day and by eight days. Reading lays the journal over the blocks, and takes each part of a
period from the coarsest level that will do, so that ten years cost about as much as a month.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, and_, bindparam, func, select

from app.db.series import series_blocks as blocks
from app.db.series import series_journal as journal
from app.services.samples.intervals import Interval, difference, union
from app.services.series import encoding
from models.series.bins import BIN, POINT, Records, as_bins, between, binned, joined, overlaid, points_of

DAY_US = 86_400_000_000
ALWAYS: Interval = (0, 2**62)

WIDTHS_US = (1, DAY_US, 8 * DAY_US)
SPANS_US = (DAY_US, 32 * DAY_US, 512 * DAY_US)
"""At each level, what a record covers and what a block does. A block is made of whole records of the next level."""

JOURNAL_ROWS, JOURNAL_ROW_VALUES = 48, 2000
KEYS_AT_A_TIME = 2000

Values = Mapping[str, Mapping[int, float | None]]
"""By name and by time in µs. None or NaN removes the value at that time."""

Blocks = dict[tuple[str, int], Records]
"""By name and start."""

_JOURNAL = select(journal.c.content).where(journal.c.structure_id == bindparam("id")).order_by(journal.c.id)
_JOURNAL_ROWS = select(func.count()).where(journal.c.structure_id == bindparam("id"))
_BLOCK = and_(*(column == bindparam(f"at_{column.name}") for column in blocks.primary_key))


@dataclass(frozen=True)
class Summary:
    count: int
    mean: float
    low: float
    high: float


def corrected(name: str) -> str:
    """The name under which a series' weather-corrected values are kept. No series can have it."""
    return f"{name}\ncorrected"


def write(connection: Connection, structure_id: int, values: Values) -> None:
    """Store values in place of any at the same times, with the structure locked."""
    times = [time for each in values.values() for time in each]
    if not times:
        return
    is_small = len(times) <= JOURNAL_ROW_VALUES and max(times) - min(times) <= DAY_US
    if is_small and connection.execute(_JOURNAL_ROWS, {"id": structure_id}).scalar_one() < JOURNAL_ROWS:
        content = encoding.entry_bytes({name: each for name, each in values.items() if each})
        connection.execute(journal.insert(), {"structure_id": structure_id, "content": content})
    else:
        _fold(connection, structure_id, values)


def erase(connection: Connection, structure_id: int, names: Collection[str], period: Interval = ALWAYS) -> list[str]:
    """Remove the values of a period, with the structure locked. Return the names of the series that had any."""
    erased = []
    for name in names:  # One at a time, since years of them all might not fit in memory.
        if len(times := points(connection, structure_id, [name], period)[name]["time_us"]):
            _fold(connection, structure_id, {name: dict.fromkeys(times.tolist())})
            erased.append(name)
    return erased


def rename(connection: Connection, structure_id: int, names: Mapping[str, str]) -> None:
    """Give series other names, in order, with the structure locked. No values may have the new name by then."""
    _fold(connection, structure_id, {})
    for old, new in names.items():
        connection.execute(
            blocks.update().where(blocks.c.structure_id == structure_id, blocks.c.name == old).values(name=new)
        )


def points(
    connection: Connection, structure_id: int, names: Collection[str], period: Interval = ALWAYS
) -> dict[str, Records]:
    """Each series' values, as POINT records. The end of the period is excluded."""
    return _points(connection, structure_id, names, [period], _recent(connection, structure_id, names))


def latest(
    connection: Connection, structure_id: int, names: Collection[str], before_us: int = ALWAYS[1]
) -> dict[str, Records]:
    """Each series' values before a time, going back at least to the start of the last day that has any."""
    newer = blocks.alias()
    own = (newer.c.structure_id == structure_id, newer.c.level == 0, newer.c.start_us < before_us - DAY_US)
    found = {}
    recent = _recent(connection, structure_id, names)
    for name in names:
        start = func.coalesce(select(func.max(newer.c.start_us)).where(*own, newer.c.name == name).scalar_subquery(), 0)
        stored = _load(connection, structure_id, 0, [name], blocks.c.start_us >= start, blocks.c.start_us < before_us)
        old = joined(list(stored.values()), POINT)
        new = between(recent[name], int(old["time_us"][0]) if len(old) else 0, before_us)
        found[name] = between(overlaid(old, new), 0, before_us)
    return found


def bins(
    connection: Connection, structure_id: int, names: Collection[str], period: Interval, width_us: int
) -> dict[str, Records]:
    """Each series as BIN records, which start at multiples of the width. Multiples of WIDTHS_US are the quickest."""
    level = max(level for level, own in enumerate(WIDTHS_US) if width_us % own == 0)
    covers = _covers(connection, structure_id, names, period, level)
    return {name: binned(cover, width_us) for name, cover in covers.items()}


def summaries(
    connection: Connection, structure_id: int, names: Collection[str], period: Interval = ALWAYS
) -> dict[str, Summary]:
    """Of the series that have values in the period."""
    covers = _covers(connection, structure_id, names, period, len(WIDTHS_US) - 1)
    return {name: Summary(*binned(cover, ALWAYS[1])[0].item()[1:]) for name, cover in covers.items() if len(cover)}


def first_points(connection: Connection, structure_id: int, name: str, period: Interval, count: int) -> Records:
    """The earliest values of a period, without reading the rest."""
    days = bins(connection, structure_id, [name], period, DAY_US)[name]
    beyond = days["time_us"][np.searchsorted(days["count"].cumsum(), count) + 1 :]
    return points(connection, structure_id, [name], (period[0], int(min(beyond, default=period[1]))))[name][:count]


def first_bins(
    connection: Connection, structure_id: int, name: str, period: Interval, width_us: int, count: int
) -> Records:
    """The earliest bins of a period, read a stretch at a time."""
    found, start = np.empty(0, BIN), period[0]
    while len(found) < count and len(first := first_points(connection, structure_id, name, (start, period[1]), 1)):
        end = min((int(first["time_us"][0]) // width_us + max(count, DAY_US // width_us)) * width_us, period[1])
        found, start = joined([found, bins(connection, structure_id, [name], (start, end), width_us)[name]], BIN), end
    return found[:count]


def extent(connection: Connection, structure_id: int, names: Collection[str]) -> Interval:
    """A period that holds all the values of the series. It may begin some days early."""
    top, recent = len(WIDTHS_US) - 1, _recent(connection, structure_id, names)
    stored = _during(connection, structure_id, top, names, [ALWAYS])
    times = [
        int(time) for each in (*stored.values(), *recent.values()) for time in each["time_us"][[0, -1][: 2 * len(each)]]
    ]
    if not times:
        return 0, 0
    last = _points(connection, structure_id, names, [(max(times), max(times) + WIDTHS_US[top])], recent)
    return min(times), max((int(each["time_us"][-1]) for each in last.values() if len(each)), default=max(times)) + 1


def stored_names(connection: Connection, structure_id: int) -> set[str]:
    own = blocks.c.structure_id == structure_id, blocks.c.level == len(WIDTHS_US) - 1
    return {*connection.scalars(select(blocks.c.name).where(*own).distinct()), *_journal(connection, structure_id)}


def _journal(connection: Connection, structure_id: int, names: Collection[str] | None = None) -> dict[str, Any]:
    values: dict[str, dict[int, float | None]] = defaultdict(dict)
    for content in connection.scalars(_JOURNAL, {"id": structure_id}):
        for name, times, numbers in zip(*encoding.entry_of(content), strict=True):
            if names is None or name in names:
                values[name].update(zip(times, numbers, strict=True))
    return values


def _recent(connection: Connection, structure_id: int, names: Collection[str]) -> dict[str, Records]:
    values = _journal(connection, structure_id, set(names))
    return {name: points_of(values[name]) for name in names}


def _load(connection: Connection, structure_id: int, level: int, names: Iterable[str], *where: Any) -> Blocks:
    own = (blocks.c.structure_id == structure_id, blocks.c.level == level, blocks.c.name.in_(list(names)))
    rows = connection.execute(select(*blocks.c["name", "start_us", "records"]).where(*own, *where)).all()
    return {(name, start): encoding.block_of(records, level) for name, start, records in sorted(map(tuple, rows))}


def _during(
    connection: Connection, structure_id: int, level: int, names: Collection[str], periods: Sequence[Interval]
) -> dict[str, Records]:
    pieces: dict[str, list[Records]] = {name: [] for name in names}
    # A query for each period: given them all, a database may choose to read the whole of each series.
    for start, end in union((start - start % SPANS_US[level], end) for start, end in periods):
        near = blocks.c.start_us >= start, blocks.c.start_us < end
        for (name, _), records in _load(connection, structure_id, level, names, *near).items():
            pieces[name].append(records)
    dtype = BIN if level else POINT
    return {name: _within(joined(own, dtype), periods) for name, own in pieces.items()}


def _within(records: Records, periods: Sequence[Interval]) -> Records:
    return joined([between(records, *period) for period in periods], records.dtype)


def _points(
    connection: Connection,
    structure_id: int,
    names: Collection[str],
    periods: Sequence[Interval],
    recent: Mapping[str, Records],
) -> dict[str, Records]:
    stored = _during(connection, structure_id, 0, names, periods)
    return {name: overlaid(stored[name], _within(recent[name], periods)) for name in names}


def _covers(
    connection: Connection, structure_id: int, names: Collection[str], period: Interval, top: int
) -> dict[str, Records]:
    """Bins of any width up to that of level `top`, which together hold each value of the period once."""
    recent = _recent(connection, structure_id, names)
    days = {day for each in recent.values() for day in (each["time_us"] // DAY_US).tolist()}
    left, found = [period], []
    for level in range(top, 0, -1):
        folded, width = difference(left, ((day * DAY_US, (day + 1) * DAY_US) for day in days)), WIDTHS_US[level]
        whole = [(start + -start % width, end - end % width) for start, end in folded]
        whole = [(start, end) for start, end in whole if start < end]
        found.append(_during(connection, structure_id, level, names, whole))
        left = difference(left, whole)
    found.append(_points(connection, structure_id, names, left, recent))
    covers = {name: joined([as_bins(level[name]) for level in found], BIN) for name in names}
    return {name: cover[np.argsort(cover["time_us"], kind="stable")] for name, cover in covers.items()}


def _fold(connection: Connection, structure_id: int, values: Values) -> None:
    """Move the journal, and then these values, into the blocks of every level."""
    pending = _journal(connection, structure_id)
    connection.execute(journal.delete().where(journal.c.structure_id == structure_id))
    for name, each in values.items():
        pending[name].update(each)
    changed: Blocks = {}
    for name, new in ((name, points_of(each)) for name, each in pending.items()):
        days, firsts = np.unique(new["time_us"] // DAY_US, return_index=True)
        changed |= {
            (name, day * DAY_US): own for day, own in zip(days.tolist(), np.split(new, firsts[1:]), strict=False)
        }
    old = _load_keys(connection, structure_id, 0, changed)
    changed = {key: overlaid(old.get(key, new[:0]), new) for key, new in changed.items()}
    for level in range(len(SPANS_US)):
        _replace(connection, structure_id, level, old, changed)
        if level + 1 < len(SPANS_US):
            old, changed = _summarised(connection, structure_id, level + 1, changed)


def _summarised(connection: Connection, structure_id: int, level: int, below: Blocks) -> tuple[Blocks, Blocks]:
    """The blocks of a level before and after some of the level below have changed."""
    parts: dict[tuple[str, int], dict[int, Records]] = defaultdict(dict)
    for (name, start), records in sorted(below.items()):
        parts[name, start - start % SPANS_US[level]][start] = records
    old, new = _load_keys(connection, structure_id, level, parts), {}
    for key, own in parts.items():
        new[key] = binned(joined(list(own.values()), BIN if level > 1 else POINT), WIDTHS_US[level])
        if key in old:
            times = old[key]["time_us"]
            kept = [start not in own for start in (times - times % SPANS_US[level - 1]).tolist()]
            both = joined([old[key][kept], new[key]], BIN)
            new[key] = both[np.argsort(both["time_us"])]
    return old, new


def _load_keys(connection: Connection, structure_id: int, level: int, keys: Iterable[tuple[str, int]]) -> Blocks:
    starts, alike = defaultdict(list), defaultdict(list)
    for name, start in keys:
        starts[name].append(start)
    for name, own in starts.items():
        alike[tuple(own)].append(name)
    found: Blocks = {}
    for shared, names in alike.items():
        for first in range(0, len(shared), KEYS_AT_A_TIME):
            some = blocks.c.start_us.in_(shared[first : first + KEYS_AT_A_TIME])
            found |= _load(connection, structure_id, level, names, some)
    return found


def _replace(connection: Connection, structure_id: int, level: int, old: Blocks, new: Blocks) -> None:
    added, altered, emptied = [], [], []
    for (name, start), records in new.items():
        key = {"structure_id": structure_id, "name": name, "level": level, "start_us": start}
        place = {f"at_{column}": value for column, value in key.items()}
        if not len(records):
            emptied += [place] if (name, start) in old else []
        elif (name, start) not in old:
            added.append(key | {"records": encoding.block_bytes(records)})
        elif records.tobytes() != old[name, start].tobytes():
            altered.append(place | {"records": encoding.block_bytes(records)})
    changes = (
        (blocks.insert(), added),
        (blocks.update().where(_BLOCK), altered),
        (blocks.delete().where(_BLOCK), emptied),
    )
    for statement, rows in changes:
        if rows:
            connection.execute(statement, rows)
