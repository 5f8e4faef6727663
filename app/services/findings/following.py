"""Holding the record of damage against each report.

A called loss opens an alert or revises one. Only a person, or a run of reports against the baseline under which it was
found, ends it: a later baseline has the loss in it, and so shows nothing either way.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from app.db.alerts import alert_entries, alerts, followed
from app.db.monitoring import OF_MODES, baselines
from app.services import alerts as records
from app.services.findings import reported
from app.services.findings.reported import Report

CLEARING_REPORTS = 6
"""So many reports in a row must rule a loss out, since one alone may have missed it."""

WORSE_BY = 0.1
"""A loss that has grown by as much as it takes to call one is news again."""


def follow(connection: Connection, structure_id: int, report: Report) -> None:
    """Take in a report, in its public form. One that is judged again, or late, repeats nothing. Lock the structure."""
    calls = reported.called_losses(report)
    of_use = alerts.c.structure_id == structure_id, ~followed.c.is_over | (followed.c.judged_at >= report["time"])
    rows = connection.execute(select(alerts, followed).join(followed).where(*of_use).order_by(alerts.c.id)).all()
    if not (calls or rows):
        return
    started = select(*baselines.c["id", "start", "repaired"]).where(baselines.c.structure_id == structure_id, OF_MODES)
    history = connection.execute(started).all()
    if report["baseline_id"] != max(each.id for each in history if each.start <= report["time"]):
        return  # A baseline was started while this was worked out, and the window will be judged again.
    known = [alert for alert in rows if not alert.is_over]
    ended = _ended_later(rows, [each for each in history if each.start > report["time"]])
    matched = {subject: _same_finding(known, subject, calls, report) for subject in calls}
    for subject, details in calls.items():
        if alert := matched[subject]:
            _called_again(connection, alert, subject, details, report)
        elif ended.isdisjoint(reported.suspects(subject, details)):
            _open(connection, structure_id, subject, details, report)
    for alert in known:
        if alert not in matched.values() and alert.judged_at < report["time"]:
            _not_called(connection, alert, report, {each.subject for each in known if not each.cleared_at})


def _ended_later(rows: Sequence[Row[Any]], later_baselines: Sequence[Row[Any]]) -> set[str]:
    """The parts whose loss is known to have ended after the report's time, so that to call it now would be old news."""
    told = (alert for alert in rows if alert.is_over and all(alert.time < each.start for each in later_baselines))
    repaired = {part for each in later_baselines for part in each.repaired}
    return repaired | {part for alert in told for part in reported.suspects(alert.subject, alert.details)}


def _same_finding(
    known: Sequence[Row[Any]], subject: str, calls: Mapping[str, Mapping[str, Any]], report: Report
) -> Row[Any] | None:
    """The alert on that subject, or else one on a group of look-alikes that the call belongs to."""
    parts = set(reported.suspects(subject, calls[subject]))
    alike = (
        alert
        for alert in known
        if alert.subject not in calls
        and alert.baseline_id == report["baseline_id"]
        and (alert.subject in parts or subject in reported.suspects(alert.subject, alert.details))
    )
    return next((alert for alert in known if alert.subject == subject), None) or next(alike, None)


def _open(connection: Connection, structure_id: int, subject: str, details: dict[str, Any], report: Report) -> None:
    message, time = reported.loss_message(subject, details), report["time"]
    alert_id = records.open(connection, structure_id, "damage", subject, message, time=time, details=details)
    connection.execute(followed.insert().values(alert_id=alert_id, baseline_id=report["baseline_id"], judged_at=time))


def _called_again(
    connection: Connection, alert: Row[Any], subject: str, details: dict[str, Any], report: Report
) -> None:
    if report["time"] < alert.judged_at:
        if report["time"] < alert.time and report["baseline_id"] != alert.baseline_id:
            # Late data show the loss before the baseline under which it was found, which therefore has it in it.
            _note(connection, alert, baseline_id=report["baseline_id"])
        return
    _note(connection, alert, judged_at=report["time"], clear_reports=0)
    if alert.cleared_at:
        has_grown = details["damage"] >= alert.details.get("damage", 0) + WORSE_BY
        if has_grown or report["baseline_id"] != alert.baseline_id:
            stop_following(connection, alert.id)
            _open(connection, alert.structure_id, subject, details, report)
        return
    if report["state"] not in reported.FITTED_STATES and details["damage"] < alert.details.get("damage", 0):
        return  # A fit that has failed is no reason to think better of it.
    if subject != alert.subject and not details["group"]:  # The group has come down to one of its parts.
        connection.execute(alerts.update().where(alerts.c.id == alert.id).values(subject=subject))
    elif subject != alert.subject:  # A group keeps the name that it first had.
        others = [name for name in reported.suspects(subject, details) if name != alert.subject]
        subject, details = alert.subject, details | {"confusable_with": others, "part": alert.details.get("part")}
    details = details | {"subject": subject, "since": _earliest_onset(alert, details, report)}
    worsened = details["damage"] >= _last_told(connection, alert) + WORSE_BY
    message = reported.loss_message(subject, details)
    records.revise(connection, alert, message, details, report["time"], worsened=worsened)


def _earliest_onset(alert: Row[Any], details: Mapping[str, Any], report: Report) -> Any:
    """Against a later baseline, a report dates only the further loss."""
    return details["since"] if report["baseline_id"] == alert.baseline_id else alert.details.get("since")


def _last_told(connection: Connection, alert: Row[Any]) -> float:
    told = select(alert_entries.c.details).where(
        alert_entries.c.alert_id == alert.id, alert_entries.c.event.in_(("opened", "worsened"))
    )
    return (connection.scalar(told.order_by(alert_entries.c.id.desc()).limit(1)) or {}).get("damage", 0)


def _not_called(connection: Connection, alert: Row[Any], report: Report, on_record: set[str]) -> None:
    """Count a report that rules the loss out. Parts of a group that have alerts of their own answer for themselves."""
    parts = [alert.subject, *set(reported.suspects(alert.subject, alert.details)) - on_record - {alert.subject}]
    is_comparable = alert.baseline_id == report["baseline_id"]
    is_clear = reported.rules_out(report, parts, alert.details.get("damage", 1))
    if alert.cleared_at and not is_comparable:  # Whatever misled the old baseline, a call against this one is new.
        stop_following(connection, alert.id)
    elif is_comparable and is_clear and alert.clear_reports + 1 >= CLEARING_REPORTS:
        records.close(connection, alert, "gone", report["time"])
        _note(connection, alert, judged_at=report["time"], is_over=True)
    elif is_comparable:
        _note(connection, alert, judged_at=report["time"], clear_reports=alert.clear_reports + 1 if is_clear else 0)


def _note(connection: Connection, alert: Row[Any], **values: Any) -> None:
    connection.execute(followed.update().where(followed.c.alert_id == alert.id).values(values))


def stop_following(connection: Connection, alert_id: int) -> None:
    connection.execute(followed.update().where(followed.c.alert_id == alert_id).values(is_over=True))
