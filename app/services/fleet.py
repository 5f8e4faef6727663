"""Every structure's standing at once, worst first. The number of queries does not grow with the fleet."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from math import inf
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from sqlalchemy import Connection, Row, Select, bindparam, func, select

from app.db.alerts import alerts
from app.db.core import jobs, observations, revisions, structures
from app.db.monitoring import OF_MODES, baselines, reports
from app.db.schema import UtcTime, from_us, now
from app.services import inspections
from app.services import structures as stored
from app.services.events import ranking
from app.services.events.standing import state_of
from app.services.findings.standing import ALERT_ORDER, WORST_FIRST, conditions
from app.services.observations import is_current
from app.services.samples import storage
from app.services.series import standing as series
from app.services.silence import EVERYTHING

# A worker that is down fails no job: its work just waits, while the last report goes on looking current.
LATE_AFTER = timedelta(minutes=30)
IS_LATE = (
    (jobs.c.queue == "live")
    & (jobs.c.state != "failed")
    & (jobs.c.created_at < bindparam("late_before", callable_=lambda: now() - LATE_AFTER, type_=UtcTime()))
)


def _standings() -> Select[Any]:
    """The same report that app.services.monitoring.reports.latest picks, for each structure."""
    own = structures.c.id
    last_observation = select(func.max(observations.c.time)).where(is_current(own)).correlate(structures)
    begun = (baselines.c.start <= last_observation.scalar_subquery()) | (baselines.c.start <= baselines.c.created_at)
    start = select(baselines.c.start).where(baselines.c.structure_id == own, OF_MODES, begun)
    since = start.order_by(baselines.c.id.desc()).limit(1).correlate(structures).scalar_subquery()
    state = select(reports.c.state).where(
        reports.c.structure_id == own, reports.c.superseded_at.is_(None), reports.c.time >= since
    )
    parts = {
        "state": state.order_by(reports.c.time.desc()).limit(1),
        "last_observation": last_observation,
        "last_sample_us": storage.last_end_us(own),
        "series_began_us": series.began_us(own),
        "series_judged_us": series.judged_us(own),
        "failed_jobs": select(func.count()).where(jobs.c.structure_id == own, jobs.c.state == "failed"),
        "late_jobs": select(func.count()).where(jobs.c.structure_id == own, IS_LATE),
    }
    labelled = (part.scalar_subquery().label(name) for name, part in parts.items())
    return select(own, structures.c.name, structures.c.digest, *labelled)


_STANDINGS = _standings()
_UNCLEARED: Select[Any] = select(
    *alerts.c["structure_id", "id", "kind", "subject", "message", "acknowledged_at"],
    alerts.c.details["damage"].as_float().label("loss"),
    alerts.c.details["level"].as_string().label("level"),
).where(alerts.c.cleared_at.is_(None))


def standings(connection: Connection, names: Sequence[str] | None = None) -> list[dict[str, Any]]:
    """The named structures, or all. Neither silence nor an acknowledgement moves one down."""
    raised = defaultdict(list)
    for alert in sorted(connection.execute(_UNCLEARED), key=_gravity):
        raised[alert.structure_id].append(alert)
    defects = inspections.severe_defects(connection)
    rows = connection.execute(_STANDINGS if names is None else _STANDINGS.where(structures.c.name.in_(names))).all()
    turns, shaken = ranking.open_events(connection), ranking.gravest_events(connection)
    found = []
    for row in rows:
        standing = _standing(connection, row, raised[row.id], defects.get(row.id, []), turns.get(row.id))
        found.append((standing | {"event": shaken.get(row.id)}, raised[row.id]))
    ranking.rank([standing for standing, _ in found])
    return [standing for standing, _ in sorted(found, key=lambda both: _urgency(*both))]


def matching(everyone: Sequence[dict[str, Any]], text: str, condition: str) -> list[dict[str, Any]]:
    """Those with the text in their name that are in the condition. Either may be empty."""
    named = (each for each in everyone if text.casefold() in each["name"].casefold())
    return [each for each in named if condition in ("", *each["conditions"])]


def _gravity(alert: Row[Any]) -> tuple[int, float, int]:
    return ALERT_ORDER.index(alert.kind), -(alert.loss or alert.level == "alarm"), alert.id


def _standing(
    connection: Connection,
    row: Sequence[Any],
    raised: list[Row[Any]],
    defects: list[dict[str, Any]],
    event: Row[Any] | None,
) -> dict[str, Any]:
    structure_id, name, digest, state, last_observation, last_sample_us, began_us, judged_us, failed_jobs, late_jobs = (
        row
    )
    state = state or (
        "normal" if began_us and not _has_modal_channels(connection, structure_id, digest) else "learning"
    )
    of_series = series.conditions((alert.kind, alert.subject, alert.level) for alert in raised)
    state = state_of(state, event.state, event.complete) if event else state
    damaged = [alert.subject for alert in raised if alert.kind == "damage"]
    silent = any((alert.kind, alert.subject) == ("silence", EVERYTHING) for alert in raised)
    last_state = conditions(state, is_silent=False, has_losses=bool(damaged), has_defects=False, of_series=of_series)[0]
    times = [time for time in (last_observation, *(us and from_us(us) for us in (last_sample_us, judged_us))) if time]
    return {
        "name": name,
        "description": _description(connection, structure_id, digest),
        "state": "stale" if silent else last_state,
        "last_state": last_state,
        "conditions": conditions(
            state, is_silent=silent, has_losses=bool(damaged), has_defects=bool(defects), of_series=of_series
        ),
        "last_data": max(times, default=None),
        "open_alerts": len(raised),
        "unacknowledged_alerts": sum(not alert.acknowledged_at for alert in raised),
        "worst_alert": raised[0].message if raised else None,
        "damaged": damaged,
        "open_limits": [alert.subject for alert in raised if alert.kind == "limit"],
        "severe_defects": [visit["component"] for visit in defects],
        "faulty_sensors": [alert.subject for alert in raised if alert.kind == "sensor"],
        "failed_jobs": failed_jobs,
        "late_jobs": late_jobs,
    }


def _urgency(standing: dict[str, Any], raised: list[Row[Any]]) -> tuple[Any, ...]:
    rank = WORST_FIRST.index(standing["conditions"][0])
    if raised or standing["failed_jobs"] or standing["late_jobs"]:
        rank = min(rank, WORST_FIRST.index("stale"))
    gravest = _gravity(raised[0])[:2] if raised else (len(ALERT_ORDER), 0)
    place = standing["event"]["rank"] if standing["event"] else inf
    return rank, not standing["severe_defects"], gravest, place, -len(raised), standing["name"].casefold()


@cached(LRUCache(10_000), key=lambda connection, structure_id, digest: digest, lock=Lock())
def _description(connection: Connection, structure_id: int, digest: str) -> str | None:
    """Read by itself, since parsing every structure's model would take seconds."""
    statement = select(revisions.c.document["description"].as_string()).where(revisions.c.structure_id == structure_id)
    return connection.scalar(statement.order_by(revisions.c.revision.desc()).limit(1))


@cached(LRUCache(10_000), key=lambda connection, structure_id, digest: digest, lock=Lock())
def _has_modal_channels(connection: Connection, structure_id: int, digest: str) -> bool:
    return bool(stored.get(connection, structure_id).file.modal_channels)
