"""`limit` alerts. They are the only state that a limit has, so replayed, late and withdrawn values are all alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from app.db.alerts import ENDED
from app.db.alerts import alerts as alert_rows
from app.db.schema import from_us, now, to_us
from app.formats.series import find
from app.formats.structure_sensors import Limit
from app.services import alerts
from app.services.series import store
from app.services.series.words import amount, moment
from app.services.structures import StoredStructure
from models.series.bins import POINT, Records, joined
from models.series.limits import Exceedance, exceedances, excess, usual_hysteresis

SCATTER_POINTS = 50
MOST_PAST_ALERTS = 10
"""History may arrive with thousands of exceedances that are long over. The earlier ones then share an alert."""

TERMS = ("series", "above", "below", "level")


def check(connection: Connection, structure: StoredStructure, since_us: Mapping[str, int]) -> None:
    """Hold series against their limits, each from the time of its earliest change. The structure must be locked."""
    for name, limit in structure.file.limits.items():
        if limit.series in since_us:
            _check(connection, structure, name, limit, since_us[limit.series])


def revised(connection: Connection, structure: StoredStructure) -> None:
    """End the alerts of limits that the file has dropped or moved, and hold the latest values against the rest."""
    limits = structure.file.limits
    for name, alert in alerts.uncleared(connection, structure.id, "limit").items():
        if name not in limits or not _is_of(alert, limits[name]):
            note = f"Revision {structure.revision} {'changed' if name in limits else 'removed'} the limit."
            alerts.close(connection, alert, "accepted", now(), note=note)
    latest = store.latest(connection, structure.id, {limit.series for limit in limits.values()})
    check(connection, structure, {name: int(own["time_us"][-1]) for name, own in latest.items() if len(own)})


def _is_of(alert: Row[Any], limit: Limit) -> bool:
    return all(alert.details.get(term) == getattr(limit, term) for term in TERMS)


def _check(connection: Connection, structure: StoredStructure, name: str, limit: Limit, since_us: int) -> None:
    own = alert_rows.c.structure_id == structure.id, alert_rows.c.kind == "limit", alert_rows.c.subject == name
    held = select(alert_rows).where(*own, ENDED.is_(None) | (from_us(since_us) <= ENDED)).order_by(alert_rows.c.time)
    known = [row for row in connection.execute(held) if _is_of(row, limit) and row.resolution != "accepted"]
    current = next((row for row in known if row.cleared_at is None), None)
    raised = any(to_us(row.time) < since_us for row in known)
    points = _points(connection, structure.id, limit, since_us)
    hysteresis = limit.hysteresis
    if hysteresis is None:
        hysteresis = usual_hysteresis(points["value"][-SCATTER_POINTS:], limit.above, limit.below)
    past = excess(points["value"], limit.above, limit.below)
    found = exceedances(points, past, round(limit.for_s * 1e6), hysteresis, since_us, raised)
    if raised and not found:  # What had ended it, or was keeping it going, has been withdrawn.
        if current and to_us(current.time) < since_us:
            return
        found = [_as_recorded(known[0])]
    going = found.pop() if found and found[-1].end_us is None else None
    if current:
        _follow(connection, structure, name, current, found, going, since_us)
    _record_past(connection, structure, name, [each for each in found if not _overlaps(each, known)])
    if going and not current:
        start = max([from_us(going.start_us), *(row.ended_at for row in known)])
        message, details = _text(structure, name, going)
        alerts.open(connection, structure.id, "limit", name, message, time=start, details=details)


def _points(connection: Connection, structure_id: int, limit: Limit, since_us: int) -> Records:
    start_us, name = since_us - round(limit.for_s * 1e6), limit.series
    before = store.latest(connection, structure_id, [name], start_us)[name][-SCATTER_POINTS:]
    return joined([before, store.points(connection, structure_id, [name], (start_us, store.ALWAYS[1]))[name]], POINT)


def _as_recorded(alert: Row[Any]) -> Exceedance:
    return Exceedance(to_us(alert.time), None, alert.details["value"], alert.details["value_us"])


def _overlaps(found: Exceedance, known: Sequence[Row[Any]]) -> bool:
    assert found.end_us is not None
    start, end = from_us(found.start_us), from_us(found.end_us)
    return any(row.time <= end and (row.ended_at is None or start <= row.ended_at) for row in known)


def _follow(
    connection: Connection,
    structure: StoredStructure,
    name: str,
    alert: Row[Any],
    over: Sequence[Exceedance],
    going: Exceedance | None,
    since_us: int,
) -> None:
    """Bring an open alert up to date with the exceedances since it opened."""
    own = [each for each in (*over, going) if each and (each.end_us is None or each.end_us >= to_us(alert.time))]
    worst = _worst(structure.file.limits[name], [_as_recorded(alert), *own])
    if worst.worst != alert.details["value"]:
        alert = alerts.revise(connection, alert, *_text(structure, name, worst), from_us(worst.worst_us))
    if going is None:
        alerts.close(connection, alert, "gone", from_us((own and own[-1].end_us) or since_us))


def _worst(limit: Limit, found: Sequence[Exceedance]) -> Exceedance:
    return found[int(np.argmax(excess(np.array([each.worst for each in found]), limit.above, limit.below)))]


def _record_past(connection: Connection, structure: StoredStructure, name: str, over: Sequence[Exceedance]) -> None:
    shared = max(len(over) - MOST_PAST_ALERTS + 1, 1)
    for group in filter(None, (over[:shared], *([each] for each in over[shared:]))):
        message, details = _text(structure, name, _worst(structure.file.limits[name], group), len(group))
        period = from_us(group[0].start_us), from_us(group[-1].end_us or 0)
        alerts.record_past(connection, structure.id, "limit", name, message, details, period)


def _text(structure: StoredStructure, name: str, found: Exceedance, count: int = 1) -> tuple[str, dict[str, Any]]:
    limit = structure.file.limits[name]
    series = find(structure.file, limit.series)
    assert series
    is_above = limit.below is None or (limit.above is not None and found.worst > (limit.above + limit.below) / 2)
    side, threshold = ("above", limit.above) if is_above else ("below", limit.below)
    assert threshold is not None
    digits = next((n for n in range(4, 12) if amount(found.worst, "", n) != amount(threshold, "", n)), 12)
    message = (
        f"{limit.level.capitalize()}: {series.name} went {side} its limit of {amount(threshold, series.unit, 12)}"
        f"{f' {count} times' if count > 1 else ''}, and reached {amount(found.worst, series.unit, digits)} "
        f"at {moment(from_us(found.worst_us), structure.file.zone)}."
    )
    figures = {"unit": series.unit, "value": found.worst, "value_us": found.worst_us, "exceedances": count}
    return message, {term: getattr(limit, term) for term in TERMS} | figures
