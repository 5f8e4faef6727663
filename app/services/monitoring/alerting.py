"""The damage, change and sensor alerts that a window calls for, going only by what is published about it."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from app.formats.report import SOFTENING_ALLOWED
from app.services import alerts
from app.services.findings import reported
from app.services.findings.following import follow
from app.services.findings.reported import Report
from app.services.observations import StoredObservation
from app.services.structures import StoredStructure
from models.modal import WRONG_GAIN

Verdict = Mapping[str, Any]
Text = tuple[str, dict[str, Any]]

CHANGE_SUBJECT = "modes"
FAULTY_WINDOWS = 3
MOST_CAUSES = 3
RELATIVE_FAULTS = ("flipped", "rescaled", "unsynchronised", "miswired")
"""These show only against the other channels and a reference, never in one window's own signal."""

PLAIN_MISWIRING = ("reversed", "swapped")
"""Any other way in which a channel contradicts the model may as well be the fault of a rough model."""


def after_window(
    connection: Connection, structure: StoredStructure, verdict: Verdict, report: Report | None, *, is_newest: bool
) -> None:
    """Bring the alerts up to date with one window. Give the windows in the order of their times, the structure locked.

    Args:
        verdict, report: In their public form, the report with its components. A window in a backlog may have none.
        is_newest: No later window has been judged. Only the record of damage learns from the others.
    """
    if report:
        follow(connection, structure.id, report)
    if is_newest:
        _follow_change(connection, structure.id, verdict, report)
        faults = _sensor_faults(structure, verdict, report)
        # A window without modes, or without a report, has not looked for every kind of fault.
        unchecked = RELATIVE_FAULTS if verdict["score"] is None else () if report else ("miswired",)
        _follow_sensors(connection, structure, faults, verdict["time"], unchecked)


def while_learning(connection: Connection, structure: StoredStructure, latest: Sequence[StoredObservation]) -> None:
    """Without a baseline, only a channel that identification keeps refusing can be told from a good one.

    Args:
        latest: The baseline's last FAULTY_WINDOWS windows so far, newest first.
    """
    if latest[0].quality and "shaking" in latest[0].quality["flags"]:  # No channel was looked at.
        return
    refused = [_refused(stored) for stored in latest]
    known = alerts.open_subjects(connection, structure.id, "sensor")
    faults = {
        name: _sensor_text(name, kind)
        for name, kind in refused[0].items()
        if name in known or sum(name in each for each in refused) >= FAULTY_WINDOWS
    }
    _end_change(connection, structure.id, latest[0].time, None)
    _follow_sensors(connection, structure, faults, latest[0].time, RELATIVE_FAULTS)


def _refused(stored: StoredObservation) -> dict[str, str]:
    channels = stored.quality["channels"] if stored.quality else {}
    return {name: each["faults"][0] for name, each in channels.items() if each.get("faults") and not each["used"]}


def _follow_change(connection: Connection, structure_id: int, verdict: Verdict, report: Report | None) -> None:
    causes = [each for each in reported.findings(report) if each["kind"] != "loss"] if report else []
    if verdict["state"] == "changed" or any(each["called"] for each in causes):
        if report or CHANGE_SUBJECT not in alerts.open_subjects(connection, structure_id, "change"):
            message, details = _change_text(verdict, report)
            alerts.open(
                connection, structure_id, "change", CHANGE_SUBJECT, message, time=verdict["time"], details=details
            )
    elif report and verdict["state"] != "uncertain":  # A window that could not be judged says nothing either way.
        _end_change(connection, structure_id, verdict["time"], report["baseline_id"])


def _end_change(connection: Connection, structure_id: int, time: datetime, baseline_id: int | None) -> None:
    """Against another baseline than the one that showed it, a change has not gone: it has been taken as normal."""
    if alert := alerts.uncleared(connection, structure_id, "change").get(CHANGE_SUBJECT):
        has_gone = baseline_id is not None and alert.details.get("baseline_id") in (None, baseline_id)
        alerts.close(connection, alert, "gone" if has_gone else "accepted", time)


def _change_text(verdict: Verdict, report: Report | None) -> Text:
    found = reported.findings(report) if report else []
    sentences = ["The modes have moved by more than the weather accounts for."]
    if sure := [each["text"] for each in found if each["called"] and each["kind"] != "loss"]:
        more = f", and {len(sure) - MOST_CAUSES} more" if len(sure) > MOST_CAUSES else ""
        sentences.append(f"They show {'; '.join(sure[:MOST_CAUSES])}{more}.")
    elif found and not any(each["called"] for each in found):
        sentences.append(f"It may be {'; or '.join(each['text'] for each in found[:MOST_CAUSES])}.")
    elif verdict["direction"]:
        sentences.append(f"The structure is {verdict['direction']}.")
    if report and report.get(SOFTENING_ALLOWED) and verdict["direction"] == "softer" and not sure:
        sentences.append("The recent shaking may have softened it for a while, but an added load would look the same.")
    if report and (report.get("failure") or "").startswith(WRONG_GAIN):
        sentences.append(f"It may be a sensor or damage: {report['failure']}.")
    elif report and report["state"] == "unexplained":
        sentences.append("Nothing in the model explains it.")
    details = {name: verdict[name] for name in ("score", "limit", "direction")}
    details["baseline_id"] = report["baseline_id"] if report else None
    return " ".join(sentences), details | {"findings": [each for each in found if each["kind"] != "loss"]}


def _sensor_faults(structure: StoredStructure, verdict: Verdict, report: Report | None) -> dict[str, Text]:
    since_baseline = "Against the model, channel {} {}. It has been so since the baseline, and locates no damage."
    found: dict[str, Text] = {
        each["channel"]: (since_baseline.format(each["channel"], each["finding"].rstrip("?")), {"fault": "miswired"})
        for each in (report["miswired"] if report else ())
        if any(word in each["finding"] for word in PLAIN_MISWIRING)
    }
    channels = list(structure.file.modal_channels)
    for fault in verdict["faults"]:
        # Two channels only disagree with each other: nothing says which is the wrong one.
        name = " or ".join(channels) if len(channels) == 2 and fault["kind"] in RELATIVE_FAULTS else fault["channel"]
        found[fault["channel"]] = _sensor_text(name, fault["kind"], fault["detail"], fault.get("since"))
    return found


def _sensor_text(channel: str, kind: str, detail: str = "", since: datetime | str | None = None) -> Text:
    message = f"Channel {channel} seems to be {kind}{f' ({detail})' * bool(detail)}, and is set aside."
    return message, {"fault": kind} | ({"since": since} if since else {})


def _follow_sensors(
    connection: Connection,
    structure: StoredStructure,
    faults: Mapping[str, Text],
    time: datetime,
    unchecked: Collection[str],
) -> None:
    """Open an alert for each fault, and clear those on the other channels, but for the kinds that were `unchecked`."""
    known = alerts.uncleared(connection, structure.id, "sensor")
    for channel in structure.file.modal_channels:
        alert = known.get(channel)
        if channel in faults and not (alert and (alert.message, alert.details) == faults[channel]):
            message, details = faults[channel]
            alerts.open(connection, structure.id, "sensor", channel, message, time=time, details=details)
        elif channel not in faults and alert and alert.details.get("fault") not in (None, *unchecked):
            alerts.close(connection, alert, "gone", time)
