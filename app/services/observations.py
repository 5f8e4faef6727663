"""Stored observations. A structure has one current observation at any one time, and keeps those that it supersedes.

Whatever changes them asks for the `monitor` job in the same transaction, from the earliest time that it affects.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Connection, Row, func, select

from app.db.core import diagrams, observations
from app.db.monitoring import fits
from app.db.schema import from_us, iso, now, to_us
from app.errors import FormatError
from app.formats.observations import SCALARS, ObservationDocument, observation_json
from app.services import jobs, readings, structures, times
from app.services.aside import keeping
from app.services.errors import Conflict, NotFound
from app.services.series import asking, recording
from app.services.structures import StoredStructure
from models.modal import Mode, Observation

LEVELS_ONLY = "levels_only"
"""The flag of a window on a structure that has no channel for modes. It records only its channels' health."""

LOOKUP_SIZE = 200


@dataclass(frozen=True)
class StoredObservation:
    """The modes at one time, which for a window is its start.

    Attributes:
        window_id: None for modes identified elsewhere.
        revision: The structure's, when it was stored.
        environment: What was posted with it, over the readings interpolated to its time.
        quality: The diagnostics of its identification, without the diagram.
        channels: The structure's, as they are now.
    """

    id: int
    time: datetime
    window_id: int | None
    revision: int
    environment: dict[str, float]
    modes: list[dict[str, Any]]
    quality: dict[str, Any] | None
    superseded_at: datetime | None
    channels: tuple[str, ...]

    @cached_property
    def observation(self) -> Observation:
        """The form that the numerics take. Shapes are NaN on channels that the structure has gained since."""
        return Observation(self.channels, tuple(map(self._mode, self.modes)), self.time, self.environment)

    def _mode(self, mode: dict[str, Any]) -> Mode:
        entries = mode.get("shape")
        shape = np.array([entries.get(name) for name in self.channels], dtype=float) if entries else None
        return Mode(shape=shape, **{name: mode[name] for name in SCALARS if name in mode})

    def as_json(self) -> dict[str, Any]:
        fields = ("id", "time", "environment", "modes", "window_id", "revision", "quality", "superseded_at")
        return {name: getattr(self, name) for name in fields}


def is_current(structure_id: int | ColumnElement[int]) -> ColumnElement[bool]:
    return (observations.c.structure_id == structure_id) & observations.c.superseded_at.is_(None)


def _load(connection: Connection, structure: StoredStructure, statement: Any) -> list[StoredObservation]:
    rows = connection.execute(statement).all()
    conditions = readings.interpolated(connection, structure, [row.time for row in rows])
    channels = tuple(structure.file.modal_channels)
    return [
        StoredObservation(
            row.id,
            row.time,
            row.window_id,
            row.revision,
            read | row.environment,
            row.modes,
            row.quality,
            row.superseded_at,
            channels,
        )
        for row, read in zip(rows, conditions, strict=True)
    ]


def current(
    connection: Connection,
    structure: StoredStructure,
    *,
    start: datetime | None = None,
    after: datetime | None = None,
    end: datetime | None = None,
    limit: int | None = None,
    newest_first: bool = False,
) -> list[StoredObservation]:
    """Current observations in time order, from `start` (included) or `after` (excluded) up to `end` (excluded)."""
    time = observations.c.time
    statement = select(observations).where(is_current(structure.id))
    if start:
        statement = statement.where(time >= start)
    if after:
        statement = statement.where(time > after)
    if end:
        statement = statement.where(time < end)
    return _load(connection, structure, statement.order_by(time.desc() if newest_first else time).limit(limit))


def get(connection: Connection, structure: StoredStructure, observation_id: int) -> StoredObservation:
    """Any one observation, current or superseded."""
    where = (observations.c.structure_id == structure.id, observations.c.id == observation_id)
    if found := _load(connection, structure, select(observations).where(*where)):
        return found[0]
    raise NotFound(f"this structure has no observation {observation_id}")


def diagram(connection: Connection, observation_id: int) -> dict[str, Any] | None:
    return connection.scalar(select(diagrams.c.diagram).where(diagrams.c.observation_id == observation_id))


def _supersede(connection: Connection, structure_id: int, moments: Sequence[datetime]) -> None:
    for time in moments:
        statement = observations.update().where(is_current(structure_id), observations.c.time == time)
        connection.execute(statement.values(superseded_at=now()))


def store_identified(
    connection: Connection,
    structure: StoredStructure,
    window_id: int,
    observation: Observation,
    diagnostics: dict[str, Any],
    priority: int = jobs.LIVE,
) -> None:
    """Store a window's modes in place of any that it had, with the structure locked."""
    assert observation.time is not None
    _supersede(connection, structure.id, [observation.time])
    quality = {name: value for name, value in diagnostics.items() if name != "diagram"}
    statement = observations.insert().values(
        _row(structure, observation) | {"window_id": window_id, "quality": quality}
    )
    observation_id = connection.execute(statement.returning(observations.c.id)).scalar_one()
    if diagnostics.get("diagram"):
        connection.execute(diagrams.insert().values(observation_id=observation_id, diagram=diagnostics["diagram"]))
    had_modes = select(fits.c.id).where(fits.c.structure_id == structure.id).limit(1)
    if structure.file.modal_channels or connection.scalar(had_modes):
        jobs.enqueue(connection, jobs.MONITOR, structure.id, since=observation.time, priority=priority)


def are_posted(connection: Connection, structure_id: int, time: datetime) -> bool:
    """Whether any of the latest observations up to a time was identified elsewhere."""
    latest = select(observations.c.window_id).where(is_current(structure_id), observations.c.time <= time)
    return None in connection.scalars(latest.order_by(observations.c.time.desc()).limit(LOOKUP_SIZE)).all()


def _row(structure: StoredStructure, observation: Observation) -> dict[str, Any]:
    content = {"environment": dict(observation.environment), "modes": observation_json(observation)["modes"]}
    return {"structure_id": structure.id, "revision": structure.revision, "time": observation.time} | content


def checked(structure: StoredStructure, documents: Iterable[ObservationDocument]) -> dict[datetime, dict[str, Any]]:
    """Posted observations as rows by time, with their `modes` as JSON text, which takes a tenth of the memory."""
    rows: dict[datetime, dict[str, Any]] = {}
    channels = set(structure.file.modal_channels)
    owner = {"structure_id": structure.id, "revision": structure.revision}
    for index, document in enumerate(documents):
        if document.time is None:
            raise FormatError(f"{index}.time: an observation needs its time")
        times.check_plausible(document.time, f"{index}.time")
        if unknown := document.environment.keys() - structure.file.environment.keys():
            raise FormatError(f"{index}.environment: the structure has no environment channel {min(unknown)!r}")
        try:
            modes = document.modes_json(channels).decode()
        except FormatError as error:
            raise FormatError(f"{index}: {error}") from error
        row = owner | {"time": document.time, "environment": document.conditions, "modes": modes}
        if (first := rows.setdefault(document.time, row)) is not row and _content(first) != _content(row):
            raise FormatError(f"{index}: two different observations are given for {iso(document.time)}")
    return rows


def _content(posted: Mapping[str, Any]) -> tuple[Any, Any]:
    return orjson.loads(posted["modes"]), posted["environment"]


class Stored(NamedTuple):
    """How many items were new, and how many were kept aside since their time is in doubt."""

    new: int
    aside: int = 0


def _doubted(connection: Connection, structure_id: int, moments_us: Collection[int]) -> dict[int, str]:
    if not moments_us:
        return {}
    earliest = from_us(min(moments_us))
    record = times.record_of(connection, structure_id, earliest)
    if earliest >= times.UNSET_CLOCK[1] and not record.doubt(earliest):  # Then nothing later is in doubt either.
        return {}
    return {time_us: why for time_us in moments_us if (why := record.doubt(from_us(time_us)))}


def stored_at(connection: Connection, structure_id: int, moments: Sequence[datetime]) -> Iterator[Row[Any]]:
    """The current observations at any of the times."""
    for first in range(0, len(moments), LOOKUP_SIZE):
        same_time = observations.c.time.in_(moments[first : first + LOOKUP_SIZE])
        yield from connection.execute(select(observations).where(is_current(structure_id), same_time)).all()


def insert(connection: Connection, structure_id: int, rows: Mapping[datetime, dict[str, Any]]) -> None:
    """Store observations at times that have none, with the structure locked."""
    ordered = [rows[time] for time in sorted(rows)]
    for first in range(0, len(ordered), LOOKUP_SIZE):
        connection.execute(observations.insert(), ordered[first : first + LOOKUP_SIZE])
    if rows:
        jobs.enqueue(connection, jobs.MONITOR, structure_id, since=min(rows))


def store_posted(
    connection: Connection,
    structure_id: int,
    posted: Mapping[datetime, dict[str, Any]],
    *,
    replace: bool = False,
    history: bool = False,
) -> Stored:
    """Store modes identified elsewhere, all or none.

    Args:
        posted: From `checked`, which is slow, and so is done before the transaction.
        replace: Supersede different modes that were posted for the same time, which are otherwise a Conflict.
        history: Their times are not to be doubted.
    """
    structures.lock(connection, structure_id)
    rows, replaced = dict(posted), []
    for old in stored_at(connection, structure_id, sorted(rows)):
        if old.quality and LEVELS_ONLY in old.quality["flags"]:
            replaced.append(old.time)
        elif (old.modes, old.environment) == _content(rows[old.time]):
            del rows[old.time]
        elif old.window_id:
            raise Conflict(f"the observation at {iso(old.time)} was identified here from samples")
        elif replace:
            replaced.append(old.time)
        else:
            raise Conflict(f"a different observation is stored at {iso(old.time)}; replace=true supersedes it")
    doubted = {} if history else _doubted(connection, structure_id, list(map(to_us, rows.keys() - set(replaced))))
    if doubted:
        aside = {(time_us, keeping.OBSERVATION): rows.pop(from_us(time_us)) for time_us in doubted}
        items = {key: as_item(row) | {"modes": orjson.loads(row["modes"])} for key, row in aside.items()}
        keeping.keep_items(connection, structure_id, "clock", doubted[min(doubted)], items)
    _supersede(connection, structure_id, replaced)
    insert(connection, structure_id, {at: row | {"modes": orjson.Fragment(row["modes"])} for at, row in rows.items()})
    return Stored(len(rows), len(doubted))


def as_item(row: Mapping[Any, Any]) -> dict[str, Any]:
    """What is kept of an observation's row while it is aside."""
    return {name: row.get(name) for name in ("revision", "environment", "modes", "quality")}


def store_readings(
    connection: Connection, structure_id: int, series: readings.Series, *, history: bool = False
) -> Stored:
    """Store readings from `readings.by_channel`, all or none. With `history`, their times are not to be doubted."""
    structures.lock(connection, structure_id)
    new, different = readings.without_stored(connection, structure_id, series)
    for channel, values in different.items():
        raise Conflict(f"channel {channel!r} already has a different reading at {iso(from_us(min(values)))}")
    doubted = {} if history else _doubted(connection, structure_id, list(chain.from_iterable(new.values())))
    items = {
        (time_us, channel): {"value": values.pop(time_us)}
        for time_us in doubted
        for channel, values in new.items()
        if time_us in values
    }
    if items:
        keeping.keep_items(connection, structure_id, "clock", doubted[min(doubted)], items)
    insert_readings(connection, structure_id, new)
    return Stored(sum(map(len, new.values())), len(items))


def insert_readings(connection: Connection, structure_id: int, new: readings.Series) -> None:
    """Store new readings, with the structure locked, and redo the observations that they bear on."""
    structure = structures.get(connection, structure_id)
    gauged = {name: values for name, values in new.items() if name in structure.file.gauges}
    readings.insert(connection, structure_id, gauged)
    if affected := readings.insert(connection, structure_id, {name: new[name] for name in new.keys() - gauged.keys()}):
        redo_from_first_in(connection, structure_id, *affected)
        asking.after_weather(connection, structure, affected[0])
    recording.record(connection, structure, new)


def redo_from_first_in(connection: Connection, structure_id: int, start: datetime, end: datetime) -> None:
    first = select(func.min(observations.c.time)).where(
        is_current(structure_id), observations.c.time.between(start, end)
    )
    if since := connection.scalar(first):
        jobs.enqueue(connection, jobs.MONITOR, structure_id, since=since)
