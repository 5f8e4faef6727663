"""What a gateway's columns mean, while the structure's file is revised under it.

A gateway knows the file as it was when it was set up. So it may use names that have changed or gone since, and if it
names no channels, its columns keep the meaning that they had in its first batch.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from sqlalchemy import CTE, Connection, Update, bindparam, select

from app.db.core import layouts, revisions
from app.db.database import to_json
from app.db.schema import UtcTime, now
from app.errors import FormatError
from app.formats.structure import Structure
from app.formats.structure_sensors import Channel
from app.services.samples.batch import Layout
from app.services.structures import StoredStructure

ARRIVAL_NOTED_EVERY = timedelta(seconds=1)
CACHED_STRUCTURES = 100_000
SENSOR_FIELDS = ("quantity", "unit", "sample_rate_hz", "node", "direction", "member", "at", "offset")
"""What a channel measures. Its other fields only say how that is analysed."""

_COLUMNS = layouts.c["channels", "units", "scale", "rate_hz", "rate_stated"]
_OF_STRUCTURE = layouts.c.structure_id == bindparam("structure_id")
_BY_DIGEST = select(*layouts.c["id", "received_at", "unnamed"]).where(
    _OF_STRUCTURE, layouts.c.digest == bindparam("digest")
)
_UNNAMED = select(layouts.c.channels).where(_OF_STRUCTURE, layouts.c.unnamed).order_by(layouts.c.id.desc())


@dataclass(frozen=True)
class _History:
    """The channels of every revision.

    Attributes:
        orders: Each revision's channels, newest first.
        renamed: Old names, with what they are called now.
        units: Of every channel that there has been, as last defined.
    """

    orders: list[tuple[str, ...]]
    renamed: dict[str, str]
    units: dict[str, str]

    def now_called(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.renamed.get(name, name) for name in names)


def renames(before: Mapping[str, Channel], after: Mapping[str, Channel]) -> dict[str, str]:
    """The new name of each channel that a revision has renamed.

    That is one which measures the same, in the same unit, and has its place in the list or on the structure.
    """
    gone, new = [name for name in before if name not in after], [name for name in after if name not in before]
    in_place = [(a, b) for a, b in zip(before, after, strict=False) if a in gone and b in new]
    placed = [(a, b) for a in gone for b in new if before[a].node or before[a].member]
    pairs: dict[str, str] = {}
    for old, name in (*in_place, *placed):
        is_same = all(getattr(before[old], field) == getattr(after[name], field) for field in SENSOR_FIELDS)
        if is_same and old not in pairs and name not in pairs.values():
            pairs[old] = name
    return pairs


def _history(files: Sequence[dict[str, Any]]) -> _History:
    renamed: dict[str, str] = {}
    units: dict[str, str] = {}
    before: dict[str, Channel] = {}
    for file in files:
        channels = {name: Channel.model_validate(fields) for name, fields in file.items()}
        pairs = renames(before, channels)
        renamed = {old: pairs.get(name, name) for old, name in renamed.items() if old not in channels} | pairs
        units |= {name: channel.unit for name, channel in channels.items()}
        before = channels
    return _History([tuple(file) for file in reversed(files)], renamed, units)


@cached(LRUCache(CACHED_STRUCTURES), key=lambda _, each: (each.id, each.revision, each.digest), lock=Lock())
def _history_of(connection: Connection, structure: StoredStructure) -> _History:
    known = (revisions.c.structure_id == structure.id, revisions.c.revision <= structure.revision)
    files = connection.scalars(select(revisions.c.document["channels"]).where(*known).order_by(revisions.c.revision))
    return _history([file or {} for file in files])


def former_names(connection: Connection, structure: StoredStructure) -> dict[str, str]:
    """The names that channels once had, and that their older samples are stored under, with what they are now."""
    return _history_of(connection, structure).renamed if structure.revision > 1 else {}


def columns(
    connection: Connection, structure: StoredStructure, named: Sequence[str] | None, width: int
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The channels of a batch's columns under today's names, and their units.

    Args:
        named: The names that the gateway gave, if any.
        width: Its number of columns.
    """
    current = structure.file.channels
    if (named is None and structure.revision == 1) or (named is not None and all(name in current for name in named)):
        channels = tuple(listed_order(structure.file, current) if named is None else named)
        return channels, tuple(current[name].unit for name in channels)
    history = _history_of(connection, structure)
    channels = _unnamed(connection, structure, history, width) if named is None else history.now_called(named)
    if unknown := [name for name in channels if name not in history.units]:
        raise FormatError(f"channels: the structure has no channel {unknown[0]!r}")
    return channels, tuple(history.units[name] for name in channels)


def listed_order(file: Structure, channels: Collection[str]) -> tuple[str, ...]:
    """What columns without names are: all the channels, or where their rates differ, those at the structure's rate."""
    if len({file.rate_of(name) for name in channels}) == 1:
        return tuple(channels)
    return tuple(name for name in channels if file.rate_of(name) == file.sample_rate_hz) or tuple(channels)


def rate_of(file: Structure, channels: Sequence[str]) -> float:
    """The rate that the columns of one array share. Channels that the file no longer has go with the others."""
    rates = {file.rate_of(name): name for name in channels if name in file.channels}
    if len(rates) > 1:
        examples = " and ".join(f"{name!r} is at {rate_hz:g} Hz" for rate_hz, name in list(rates.items())[:2])
        raise FormatError(f"channels: {examples}; name the channels of one rate at a time")
    return next(iter(rates), file.sample_rate_hz)


def _unnamed(connection: Connection, structure: StoredStructure, history: _History, width: int) -> tuple[str, ...]:
    orders = [listed_order(structure.file, history.now_called(order)) for order in history.orders]
    if len(set(orders)) == 1:
        return orders[0]
    listed = next((order for order in orders if len(order) == width), orders[0])
    used = [history.now_called(order) for order in connection.scalars(_UNNAMED, {"structure_id": structure.id})]
    if own := next((order for order in used if len(order) == width), None):
        # If no channel has changed places, the file has only put a new sensor where an old one was.
        return own if any(a != b and (a in listed or b in own) for a, b in zip(own, listed, strict=False)) else listed
    if len(listed) == width and used and [n for n in used[0] if n in listed] != [n for n in listed if n in used[0]]:
        raise FormatError(
            f"channels: name the {width} columns, since earlier batches came as {', '.join(used[0])} and the "
            "structure's file has another order now"
        )
    return listed


@lru_cache(CACHED_STRUCTURES)
def _digest(layout: Layout) -> str:
    return hashlib.sha256(to_json(layout)).hexdigest()


def note_arrival(connection: Connection, structure_id: int, layout: Layout, *, unnamed: bool) -> int:
    """Record that these channels have been heard from, and return the layout's id."""
    key = {"structure_id": structure_id, "digest": _digest(layout)}
    row = connection.execute(_BY_DIGEST, key).first()
    if row is None:
        statement = layouts.insert().values(**key, **vars(layout), received_at=now(), unnamed=unnamed)
        return connection.execute(statement.returning(layouts.c.id)).scalar_one()
    if now() - row.received_at > ARRIVAL_NOTED_EVERY or unnamed > row.unnamed:
        changes = {"received_at": now(), "unnamed": unnamed or row.unnamed}
        connection.execute(layouts.update().where(layouts.c.id == row.id).values(changes))
    return row.id


def arrival_noted_for(source: CTE) -> Update:
    """The same as an UPDATE with the values from `arrival`, if a query gives a `layout_id`."""
    stale = layouts.c.received_at < bindparam("noted_before", type_=UtcTime)
    statement = layouts.update().where(layouts.c.id == select(source.c.layout_id).scalar_subquery(), stale)
    return statement.values(received_at=bindparam("arrived_at", type_=UtcTime))


def arrival() -> dict[str, datetime]:
    return {"arrived_at": (time := now()), "noted_before": time - ARRIVAL_NOTED_EVERY}


def by_id(connection: Connection, ids: Collection[int]) -> dict[int, Layout]:
    rows = connection.execute(select(layouts.c.id, *_COLUMNS).where(layouts.c.id.in_(ids))) if ids else ()
    return {
        row.id: Layout(tuple(row.channels), tuple(row.units), row.scale and tuple(row.scale), *row[-2:]) for row in rows
    }


def of_structure(connection: Connection, structure_id: int) -> dict[int, tuple[str, ...]]:
    """The channels of each layout that the structure has been sent, oldest first."""
    statement = select(*layouts.c["id", "channels"]).where(_OF_STRUCTURE).order_by(layouts.c.id)
    return {row.id: tuple(row.channels) for row in connection.execute(statement, {"structure_id": structure_id})}
