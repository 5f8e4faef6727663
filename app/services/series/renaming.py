"""Series keep their history, their change test and their alerts when a revision renames what they are of."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, select

from app.db.alerts import alerts as alert_rows
from app.db.aside import aside_items, asides
from app.db.core import readings
from app.db.monitoring import baselines
from app.db.series import series_snapshots, series_watches
from app.formats.levels import OF_CABLE, of_channels
from app.formats.structure import Structure
from app.services import alerts
from app.services.channel_alerts import subject_of
from app.services.series import store
from app.services.structures import StoredStructure

Part = TypeVar("Part")


def follow(connection: Connection, structure: StoredStructure, before: Structure, channels: Mapping[str, str]) -> None:
    """Move all that is kept under the old names, with the structure locked. `channels` gives their new names."""
    cables = _cables(before, structure.file, channels)
    _move_faults(connection, structure.id, channels, cables)
    renamed = _series(before, structure.file, channels, cables)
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


def _cables(before: Structure, after: Structure, channels: Mapping[str, str]) -> dict[str, str]:
    """The new name of each cable, which is known by its definition and channel."""
    cables = {
        name: cable.model_copy(update={"channel": channels.get(cable.channel, cable.channel)})
        for name, cable in before.cables.items()
    }
    return _pairs(cables, after.cables, lambda old, new: True)


def _series(
    before: Structure, after: Structure, channels: Mapping[str, str], cables: Mapping[str, str]
) -> dict[str, str]:
    """The new name of each series. A gauge is known by its place in the list."""
    levels = {name.rpartition(".")[2] for file in (before, after) for name, _, _ in of_channels(file)}
    made = {f"{old}.{level}": f"{new}.{level}" for old, new in channels.items() for level in levels}
    for old, new in cables.items():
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
            message = alert.message.replace(old, series.name, 1)
            _move(connection, alert, series.subject or series.name, message, {"series": series.name})
    for name, alert in alerts.uncleared(connection, structure.id, "limit").items():
        if new := renamed.get(old := alert.details["series"]):
            _move(connection, alert, name, alert.message.replace(f" {old} ", f" {new} ", 1), {"series": new})


def _move_faults(
    connection: Connection, structure_id: int, channels: Mapping[str, str], cables: Mapping[str, str]
) -> None:
    """A new name mends nothing, so nobody should hear that the fault has gone."""
    raised = alerts.uncleared(connection, structure_id, "sensor")
    for old, new in channels.items():
        if (alert := raised.get(old)) and new not in raised:
            _move(connection, alert, new, alert.message.replace(f" {old} ", f" {new} ", 1), {})
    for old, new in cables.items():
        if alert := raised.get(subject_of(old)):
            _move(connection, alert, subject_of(new), alert.message.replace(f" {old} ", f" {new} ", 1), {"cable": new})


def _move(connection: Connection, alert: Row[Any], subject: str, message: str, details: dict[str, str]) -> None:
    connection.execute(alert_rows.update().where(alert_rows.c.id == alert.id).values(subject=subject))
    alerts.revise(connection, alert, message, alert.details | details, alert.time)
