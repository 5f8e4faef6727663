"""What was on record in a report's period: findings, alerts, baselines and inspections. Nothing later shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, case, func, select

from app.db.alerts import ENDED, alerts
from app.db.core import events, observations
from app.db.inspections import inspections as inspection_rows
from app.db.monitoring import baselines as baseline_rows
from app.db.monitoring import reports as report_rows
from app.db.monitoring import verdicts
from app.documents.contract.scope import Scope
from app.services import inspections, sensors, silence
from app.services.findings import history
from app.services.findings.standing import ALARMS, Standing, standing
from app.services.monitoring import baselines, reports
from app.services.observations import is_current
from app.services.periods import Period

MOST_LISTED, MOST_PHOTOS, PHOTOS_OF_A_VISIT = 40, 24, 4
OF_EQUIPMENT = ("sensor", "silence")


@dataclass(frozen=True)
class Record:
    """`then` is where the structure stood at the end.

    Attributes:
        held: Every alert that was open at any time in the period, with `ended` None if it was at the end.
        listed: As many of them as there is room for, as they stood at the end.
        worst: The gravest state in the period, and when it first showed, or None if the period began in it.
        unused: The channels that were set aside at the end.
    """

    then: Standing
    measured_at: datetime | None
    held: Sequence[Any]
    listed: list[dict[str, Any]]
    worst: tuple[str, datetime | None] | None
    unused: list[dict[str, Any]]
    new_baselines: list[dict[str, Any]]

    def of_kind(self, *kinds: str) -> list[Any]:
        return [alert for alert in self.held if alert.kind in kinds]

    @property
    def doubtful(self) -> list[dict[str, Any]]:
        return sorted(self._others("damaged", "suspect"), key=lambda each: -each["damage"])

    @property
    def unseen(self) -> list[str]:
        return [each["name"] for each in self._others("unknown")]

    def _others(self, *statuses: str) -> list[dict[str, Any]]:
        at_fault = self.then.parts_at_fault
        return [each for each in self.then.components if each["status"] in statuses and each["name"] not in at_fault]


def record(scope: Scope) -> Record:
    connection, structure, period = scope.connection, scope.structure, scope.whole
    then = standing(connection, structure, scope.at)
    measured_at = _last_measurement(connection, structure.id, then)
    if measured_at and silence.had_stopped(connection, structure, measured_at, scope.period.end):
        then = then.fallen_silent()
    voided = select(events.c.alert_id).where(events.c.structure_id == structure.id, events.c.voided)
    own = (
        alerts.c.structure_id == structure.id,
        history.held_during(period.start, period.end),
        alerts.c.id.not_in(voided),
    )
    ended = case((period.end > ENDED, ENDED)).label("ended")
    every = select(*alerts.c["id", "kind", "subject", "time"], ended).where(*own).order_by(alerts.c.time, alerts.c.id)
    weightiest = alerts.c.kind.in_(OF_EQUIPMENT), ended.is_not(None), alerts.c.time.desc()
    chosen = connection.execute(select(alerts).where(*own).order_by(*weightiest).limit(MOST_LISTED))
    return Record(
        then,
        measured_at,
        connection.execute(every).all(),
        history.as_of(connection, sorted(chosen, key=lambda row: (row.time, row.id)), scope.at),
        _worst(connection, structure.id, period),
        [each for each in sensors.standing(connection, structure, then) if each["state"] == "aside"],
        _baselines(connection, structure.id, period),
    )


@dataclass(frozen=True)
class Visits:
    """`latest` are inspections, oldest first, each with its `thumbnails`. `grades` counts all in the period."""

    latest: list[dict[str, Any]]
    grades: dict[str, int]

    @property
    def count(self) -> int:
        return sum(self.grades.values())


def visits(scope: Scope) -> Visits:
    connection, structure_id, own = scope.connection, scope.structure.id, inspection_rows.c
    made = inspections.standing(structure_id).where(scope.whole.holds(own.time))
    rows = connection.execute(made.order_by(own.time.desc(), own.id.desc()).limit(MOST_LISTED)).all()
    latest, room = inspections.with_photos(connection, rows), MOST_PHOTOS
    for visit in latest:
        shown = visit["photos"][: min(room, PHOTOS_OF_A_VISIT)]
        visit["thumbnails"] = [inspections.photo(connection, structure_id, visit["id"], each, True) for each in shown]
        room -= len(shown)
    grades = connection.execute(made.with_only_columns(own.grade, func.count()).group_by(own.grade)).all()
    return Visits(latest[::-1], dict(grades))


def _last_measurement(connection: Connection, structure_id: int, then: Standing) -> datetime | None:
    """Of those that the report rests on: a window that still waits to be judged says nothing yet."""
    table = observations if then.report.get("last_state", then.report["state"]) == "learning" else verdicts
    current = is_current(structure_id) if table is observations else reports.current(table, structure_id)
    latest = select(func.max(table.c.time)).where(current)
    return connection.scalar(latest.where(table.c.time <= then.at) if then.at else latest)


def _baselines(connection: Connection, structure_id: int, period: Period) -> list[dict[str, Any]]:
    """Those that began in the period. A repair is given at its own date, not that of a baseline which took it over."""
    in_force = {each.baseline.id for each in baselines.in_force(connection, structure_id)}
    made = select(baseline_rows).where(baseline_rows.c.structure_id == structure_id).order_by(baseline_rows.c.id)
    rows, found = connection.execute(made).all(), []
    measured = select(func.max(observations.c.time)).where(is_current(structure_id), observations.c.time < period.end)
    last_window = connection.scalar(measured) or period.start
    for row in rows:
        taken_over = {name for old in rows if old.id < row.id and old.start >= row.start for name in old.repaired}
        repaired = [name for name in row.repaired if name not in taken_over]
        # A revision's baseline starts after the last window before it, which may be long before it was made.
        has_begun = row.actor != baselines.SERVICE or row.start <= last_window
        counts = repaired or row.rezeroed or (row.id in in_force and row.reason != "first" and has_begun)
        if counts and period.start <= row.start < period.end:
            found.append(row._asdict() | {"repaired": repaired})
    return sorted(found, key=lambda each: each["start"])


def _worst(connection: Connection, structure_id: int, period: Period) -> tuple[str, datetime | None] | None:
    """The gravest state in the period, so that a repair does not hide what came before.

    With it comes when it first showed, or None if the period began in it.
    """
    current, time = reports.current(report_rows, structure_id), report_rows.c.time
    before = select(report_rows.c.state).where(current, time < period.start).order_by(time.desc()).limit(1)
    for state in ALARMS:
        within = select(func.min(time)).where(current, period.holds(time), report_rows.c.state == state)
        if first := connection.scalar(within):
            return state, None if connection.scalar(before) == state else first
    return None
