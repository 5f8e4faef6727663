"""Series keep their history, their change test and its alert when a revision renames what they are of."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from sqlalchemy import Connection, select

from app.db.alerts import alerts as alert_rows
from app.db.aside import aside_items, asides
from app.db.core import readings
from app.db.monitoring import baselines
from app.db.series import series_snapshots, series_watches
from app.formats.levels import OF_CABLE, of_channels
from app.formats.structure import Structure
from app.services import alerts
from app.services.series import store
from app.services.structures import StoredStructure

Part = TypeVar("Part")


def follow(connection: Connection, structure: StoredStructure, before: Structure, channels: Mapping[str, str]) -> None:
    """Move all that is kept under the old names, with the structure locked. `channels` gives their new names."""
    renamed = _series(before, structure.file, channels)
    if not renamed:
        return
    moves = with_room(renamed, structure.revision)
    store.rename(connection, structure.id, moves | {store.corrected(a): store.corrected(b) for a, b in moves.items()})
    own_asides = select(asides.c.id).where(asides.c.structure_id == structure.id)
    for old, new in moves.items():
        for column in (readings.c.channel, series_snapshots.c.name, series_watches.c.name):
            own = column.table.c.structure_id == structure.id
            connection.execute(column.table.update().where(own, column == old).values({column: new}))
        waiting = aside_items.c.aside_id.in_(own_asides), aside_items.c.channel == old
        connection.execute(aside_items.update().where(*waiting).values(channel=new))
    for row in connection.execute(select(baselines).where(baselines.c.structure_id == structure.id)).all():
        if (names := [moves.get(name, name) for name in row.rezeroed]) != row.rezeroed:
            connection.execute(baselines.update().where(baselines.c.id == row.id).values(rezeroed=names))
    _move_alerts(connection, structure, renamed)


def with_room(renamed: Mapping[str, str], revision: int) -> dict[str, str]:
    """The moves in order. If something long gone had a new name, its own go first, to a name that nothing can have."""
    return {new: f"{new}\nbefore revision {revision}" for new in renamed.values()} | dict(renamed)


def _series(before: Structure, after: Structure, channels: Mapping[str, str]) -> dict[str, str]:
    """The new name of each series. A gauge is known by its place in the list, and a cable by its channel."""
    levels = {name.rpartition(".")[2] for file in (before, after) for name, _, _ in of_channels(file)}
    cables = {
        name: cable.model_copy(update={"channel": channels.get(cable.channel, cable.channel)})
        for name, cable in before.cables.items()
    }
    made = {f"{old}.{level}": f"{new}.{level}" for old, new in channels.items() for level in levels}
    for old, new in _pairs(cables, after.cables, lambda old, new: True).items():
        made |= {f"{old}.{level}": f"{new}.{level}" for level in OF_CABLE}
    in_place = set(zip(before.gauges, after.gauges, strict=False))
    gauges = _pairs(before.gauges, after.gauges, lambda old, new: (old, new) in in_place)
    return {old: new for old, new in (made | gauges).items() if old not in after.series and new not in before.series}


def _pairs(before: Mapping[str, Part], after: Mapping[str, Part], may_be: Callable[[str, str], bool]) -> dict[str, str]:
    """The names that have gone, each with the one new name that has the same definition."""
    gone, added = before.keys() - after.keys(), after.keys() - before.keys()
    pairs = [(old, new) for old in gone for new in added if before[old] == after[new] and may_be(old, new)]
    return {old: new for old, new in pairs if sum(old == a or new == b for a, b in pairs) == 1}


def _move_alerts(connection: Connection, structure: StoredStructure, renamed: Mapping[str, str]) -> None:
    for alert in alerts.uncleared(connection, structure.id, "change").values():
        old = alert.details.get("series")
        if (series := structure.file.series.get(renamed.get(old, ""))) and series.watched:
            moved = alert_rows.update().where(alert_rows.c.id == alert.id)
            connection.execute(moved.values(subject=series.subject or series.name))
            message = alert.message.replace(old, series.name, 1)
            alerts.revise(connection, alert, message, alert.details | {"series": series.name}, alert.time)
