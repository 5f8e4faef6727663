"""Whether each channel can be trusted, now and over time, and how completely a period was measured."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from typing import Any

from sqlalchemy import Connection, Row, select

from app.db.alerts import alerts
from app.db.core import observations
from app.db.monitoring import verdicts
from app.db.schema import FAR_FUTURE, MICROSECOND
from app.services.alerts import alert_json
from app.services.findings.history import held_during
from app.services.findings.reported import as_time
from app.services.findings.standing import Standing
from app.services.monitoring import reports
from app.services.observations import StoredObservation, is_current
from app.services.periods import Period
from app.services.structures import StoredStructure
from app.services.thinning import counts, thinned

Verdict = Mapping[str, Any]

# Identification counts clipped and stuck samples among the missing ones.
LEVELS = {name: name for name in ("rms", "peak", "noise_level", "delay_s")} | {"unusable_share": "missing_share"}
STRIP_WINDOWS, MOST_FAULTS_SOUGHT = 100, 100
MOST_BARS, MOST_SHAKEN = 120, 12
DAY = timedelta(days=1)

_WINDOW = observations.c["id", "time", "modes", "quality"]


def standing(connection: Connection, structure: StoredStructure, then: Standing) -> list[dict[str, Any]]:
    """Each channel in the latest window by then, passing over those of an event."""
    latest = select(*_WINDOW).where(is_current(structure.id), observations.c.time <= (then.at or FAR_FUTURE))
    recent = connection.execute(latest.order_by(observations.c.time.desc()).limit(MOST_SHAKEN)).all()
    window = next(filter(_was_checked, recent), None)
    verdict = reports.verdict_at(connection, structure.id, window.time) if window else None
    channels = _channels(structure.file.channels, window, verdict, then.alerts)
    return [{"channel": name} | facts for name, facts in channels.items()]


def _was_checked(window: Row[Any]) -> bool:
    """No channel is looked at in a window that holds shaking, which is not to say that they were silent."""
    return not (window.quality and "shaking" in window.quality["flags"])


def in_window(
    connection: Connection, structure_id: int, stored: StoredObservation, verdict: Verdict | None
) -> list[dict[str, Any]]:
    """The channels that a window had when it was identified."""
    faults = _faults(connection, structure_id, Period(stored.time, stored.time + MICROSECOND))
    channels = _channels(
        stored.quality["channels"] if stored.quality else (), stored, verdict, _at(faults, stored.time)
    )
    return [{"channel": name} | facts for name, facts in channels.items()]


def _faults(connection: Connection, structure_id: int, period: Period) -> list[dict[str, Any]]:
    held = alerts.c.structure_id == structure_id, alerts.c.kind == "sensor", held_during(period.start, period.end)
    return [alert_json(row) for row in connection.execute(select(alerts).where(*held).order_by(alerts.c.time))]


def _at(raised: Iterable[dict[str, Any]], time: datetime) -> list[dict[str, Any]]:
    """The faults that windows showed, among those open at a time. The end of any other is known only by the clock."""
    return [
        alert
        for alert in raised
        if "fault" in alert["details"]
        and alert["time"] <= time < (alert["ended_at"] or alert["cleared_at"] or FAR_FUTURE)
    ]


def _channels(
    names: Iterable[str], window: Any, verdict: Verdict | None, raised: Iterable[Mapping[str, Any]]
) -> dict[str, dict[str, Any]]:
    """What a window and its verdict say of each channel. An open alert overrules a window that looks well."""
    quality = window.quality["channels"] if window and window.quality else {}
    in_shapes = {name for mode in window.modes for name in mode.get("shape") or ()} if window else set()
    diagnosed = {fault["channel"]: fault for fault in verdict["faults"]} if verdict else {}
    found = {}
    for name in names:
        report = quality.get(name, {})
        state, reason, since = "silent", ", ".join(report.get("faults", ())), None
        if report and report["rms"] is None:  # Not one sample came.
            reason = ""
        elif fault := diagnosed.get(name):
            state, reason = "aside", ": ".join(filter(None, (fault["kind"], fault["detail"])))
            since = fault.get("since") and as_time(fault["since"])
        elif (report and not report["used"]) or (verdict and name in verdict["set_aside"]):
            state, reason = "aside", reason or "disagrees with the other channels"
        elif report or name in in_shapes:
            state = "flawed" if reason else "used"
        levels = {title: report.get(level) for title, level in LEVELS.items()}
        found[name] = {"state": state, "reason": reason, "since": since} | levels
    for alert in raised:
        _overrule(found, alert)
    return found


def _overrule(channels: dict[str, dict[str, Any]], alert: Mapping[str, Any]) -> None:
    details = alert["details"]
    if alert["kind"] == "silence":
        named, state = details.get("channels", ()), "silent"
    elif alert["kind"] == "sensor":  # No modes are identified while the rate is wrong, so that concerns them all.
        named, state = channels if "implied_rate_hz" in details else [alert["subject"]], "aside"
    else:
        return
    for name in channels.keys() & named:
        reason = channels[name]["reason"] or details.get("fault") or alert["message"]
        since = channels[name]["since"] or as_time(details.get("since") or alert["time"])
        channels[name] |= {"state": state, "reason": reason, "since": since}


def history(
    connection: Connection, structure: StoredStructure, period: Period, points: int | None = STRIP_WINDOWS
) -> list[dict[str, Any]]:
    """The channels in a sample of the period's windows, which includes those that raised a sensor alert."""
    faults = _faults(connection, structure.id, period)
    statement = select(*_WINDOW).where(is_current(structure.id))
    sought = [alert["time"] for alert in faults[-MOST_FAULTS_SOUGHT:]]
    windows = thinned(connection, statement, observations, period, points, also=sought)
    judged = select(verdicts.c.time, verdicts.c.details).where(reports.current(verdicts, structure.id))
    same = verdicts.c.time.in_([window.time for window in windows]) if points else period.holds(verdicts.c.time)
    details = dict(connection.execute(judged.where(same)).all())
    return [
        {"time": row.time, "observation_id": row.id}
        | {"channels": _channels(structure.file.channels, row, details.get(row.time), _at(faults, row.time))}
        for row in filter(_was_checked, windows)
    ]


def coverage(connection: Connection, structure_id: int, period: Period) -> list[dict[str, Any]]:
    """The windows in each day, or in each run of days where the period is long."""
    edges = day_edges(period)
    found = counts(connection, observations, is_current(structure_id), edges)
    return [
        {"start": start, "end": end, "windows": count, "windows_a_day": count / ((end - start) / DAY)}
        for (start, end), count in zip(pairwise(edges), found, strict=True)
    ]


def day_edges(period: Period) -> list[datetime]:
    first, last = (_midnight(time) for time in (period.start, max(period.start, period.end - MICROSECOND)))
    days = (last - first).days + 1
    return [first + day * DAY for day in range(0, days, ceil(days / MOST_BARS))] + [last + DAY]


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)
