"""The report's first paragraph, which may be all that an owner reads. It is calm only if nothing speaks against it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from app.documents import words
from app.documents.contract.availability import MODES, Source
from app.documents.contract.naming import told
from app.documents.contract.record import Record
from app.documents.contract.scope import Scope
from app.documents.figures import counted, day, listed, minute
from app.documents.words import Term
from app.services.findings.reported import as_time

MOST_TOLD = 4
OF_LIMITS = {"alarm": Term("Alarm limit exceeded", "bad"), "warning": Term("Warning limit exceeded", "warn")}
VIBRATES_DIFFERENTLY = (
    "The natural frequencies have changed by more than the weather accounts for. An engineer should look into it."
)
DATA_MISSING = Term("No change seen, but data is missing", "warn")
AFTER_ALERTS = Term("No change now, but there were alerts", "warn")
UNSURE = Term("No change confirmed", "warn")


@dataclass(frozen=True)
class Summary:
    headline: str
    tone: str
    sentences: list[str]


def summarise(scope: Scope, record: Record, sources: list[Source], *, is_unanalysed: bool) -> Summary:
    """`is_unanalysed` says that some of the period's data is still waiting for a job."""
    gaps, earlier = list(_gaps(record, sources, is_unanalysed)), list(_earlier(record))
    condition = record.then.conditions[0]
    if condition in ("normal", "learning") and sources and all(each.has_stopped for each in sources):
        condition = "stale"
    term = OF_LIMITS.get(condition) or words.STATES[condition]
    if condition == "normal":
        term = DATA_MISSING if gaps else AFTER_ALERTS if earlier else UNSURE if _doubt(record) else term
    if any(each.name == MODES for each in sources):
        judged = [" ".join(_modes(record))]
    else:
        judged = [words.STATES[condition].meaning] if condition in ("normal", "learning") else []
    return Summary(term.label, term.tone, [*_outstanding(scope, record), *judged, *earlier, *gaps])


def _outstanding(scope: Scope, record: Record) -> Iterator[str]:
    then = record.then
    if losses := then.losses:
        is_one, older = len(losses) == 1, sum(loss["found"] < scope.whole.start for loss in losses)
        places = [listed([each["label"], *each["confusable_with"] * each["group"]], 2, "or") for each in losses]
        if not older:
            known = f"This was first found on {day(min(loss['found'] for loss in losses))}."
        elif older == len(losses):
            known = "This was known before the period began."
        else:
            known = f"Of these, {older} {'was' if older == 1 else 'were'} known before the period began."
        yield (
            f"Stiffness has been lost in {listed(places, MOST_TOLD)}, and no "
            f"repair is on record. An engineer should inspect {'it' if is_one else 'them'}. {known}"
        )
    for visit in then.defects:
        where = visit["component"] or words.WHOLE
        yield f"An inspection on {day(visit['time'])} found a severe defect in {where}, and no repair is on record."
    if then.dismissed:
        parts = listed(sorted(then.dismissed), 8)
        yield f"The measurements still point to {parts}, but an engineer has closed that finding."
    for alert in then.series_alerts[:MOST_TOLD]:
        going_on = f" Its alert of {day(alert['time'])} is still open." if alert["kind"] == "limit" else ""
        yield told(scope.structure.file, alert) + going_on
    if len(then.series_alerts) > MOST_TOLD:
        yield f"In all, {len(then.series_alerts)} such alerts are open."
    if then.series_alerts and not {"changed", "unexplained"} & {then.report.get("last_state", then.report["state"])}:
        yield "An engineer should find out why."


def _modes(record: Record) -> Iterator[str]:
    """What the vibration says."""
    report, then = record.then.report, record.then
    state = report.get("last_state", report["state"])
    if state in ("changed", "unexplained", "assessing") or (state == "damaged" and not then.losses):
        yield words.STATES[state].meaning if state in ("unexplained", "assessing") else VIBRATES_DIFFERENTLY
    for each in then.other_findings:
        if each["called"]:
            since = f", since {day(as_time(each['since']))}" if each["since"] else ""
            yield f"The measurements show {each['text']}{since}."
    if not record.measured_at:
        yield "No natural frequency had been measured by then, so the condition of the structure is not known."
    elif "last_state" in report:
        last = f" The last result, of {day(report['time'])}, was: {words.STATES[state].label.lower()}."
        yield (
            f"There was no measurement after {minute(record.measured_at)}, so the condition of the structure since "
            f"then is not known.{'' if state in ('learning', 'stale') else last}"
        )
    elif state == "stale":
        yield "The last measurements could not be used, so the condition of the structure is not known."
    elif state == "learning":
        yield f"{words.STATES[state].meaning} Until it has finished, it cannot notice a change."
    elif state == "normal" and then.conditions == ["normal"]:
        yield f"{words.STATES[state].meaning} This rests on measurements up to {day(report['time'])}."
    elif state == "normal":
        yield f"The structure's natural frequencies, up to {day(report['time'])}, show no further change."
    elif state != "assessing":
        yield f"This rests on measurements up to {day(report['time'])}."
    if doubt := _doubt(record):
        yield doubt


def _doubt(record: Record) -> str | None:
    report: dict[str, Any] = record.then.report
    if report["state"] != "normal" or not (test := report.get("change_test")):
        return None
    return {
        "uncertain": "The last measurement could not be judged, so this is less sure than usual.",
        "over": "The last measurement was unusual, but it takes several to confirm a change.",
    }.get(words.verdict(test["state"], test["score"], test["limit"]))


def _earlier(record: Record) -> Iterator[str]:
    """So that neither a repair nor a calm last day hides what came before."""
    then = record.then
    if record.worst and not (record.worst[0] == "damaged" and then.losses):
        state, first = record.worst
        gravest = f"The gravest result in the period was “{words.STATES[state].label.lower()}”, which"
        began = f"first showed on {day(first)}" if first else "began before the period"
        yield f"{'The change in the vibration' if state in then.conditions else gravest} {began}."
    if names := list(dict.fromkeys(f"“{alert.subject}”" for alert in record.of_kind("limit") if alert.ended)):
        which = "The limit {} was" if len(names) == 1 else "The limits {} were"
        yield f"{which.format(listed(names, MOST_TOLD))} exceeded for a time."
    if over := [alert for alert in record.of_kind("damage", "change") if alert.ended]:
        yield f"{counted(len(over), 'alert')} of damage or change came to an end in the period."
    if shaken := record.of_kind("event"):
        days = list(dict.fromkeys(day(alert.time) for alert in shaken))
        yield f"The structure was shaken far harder than usual on {listed(days, MOST_TOLD)}."


def _gaps(record: Record, sources: list[Source], is_unanalysed: bool) -> Iterator[str]:
    stopped = [each.name for each in sources if each.has_stopped]
    if stopped and len(stopped) < len(sources):
        yield f"There was no recent data for {_named(stopped)}, so a change there would have been missed."
    elif stopped and MODES not in stopped:
        yield "There was no recent data, so the condition of the structure is not known."
    if short := [each for each in sources if each.is_short and not (each.has_stopped and len(stopped) < len(sources))]:
        which = "" if len(short) == len(sources) else f" for {_named([each.name for each in short])}"
        extent = "all" if all(each.step is None for each in short) else "part"
        yield f"Data{which} is missing for {extent} of the period, so what happened then is not known."
    if not stopped and any(alert["kind"] == "silence" for alert in record.then.alerts):
        yield "Some of the equipment had stopped sending at the end of the period."
    if record.unused:
        yield f"Readings from {_named([each['channel'] for each in record.unused])} seemed faulty, and were not used."
    if is_unanalysed:
        yield "Some of the period's data had not been analysed when this report was made."


def _named(names: list[str]) -> str:
    return listed([f"the {name.lower()}" if name == MODES else name for name in dict.fromkeys(names)], MOST_TOLD)
