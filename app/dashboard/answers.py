"""What an engineer asks first: is anything wrong, where, how sure are we, and can the sensors be trusted?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from app.documents import words
from app.documents.figures import chance, counted, day, listed, minute, percent, sentence
from app.formats.structure import Structure
from app.services.findings import reported
from app.services.findings.standing import Standing
from app.services.silence import GAUGES

Report = dict[str, Any]
Component = dict[str, Any]

ONCE_LEARNED = "A gauge or a cable is judged once it has about 30 hourly values."
NOT_WATCHED = "No channel gives modes, so only limits are checked. List series under “watch” to test them for change."
MOST_NAMED = 4
UNSEEN_LOSS = 0.5  # A component whose detectable loss is above this has the status `unknown`.


@dataclass(frozen=True)
class Answer:
    """Each of `places` is a component to show, if there is one, with a label and a figure."""

    headline: str
    detail: str
    tone: str = "plain"
    places: Sequence[tuple[str | None, str, str]] = ()


def answers(file: Structure, standing: Standing, channels: list[dict[str, Any]]) -> dict[str, Answer]:
    has_no_modes = (file.gauges or file.channels) and not file.modal_channels
    if has_no_modes and standing.conditions == ["learning"] and not standing.report["learning"]["windows"]:
        term, is_watched = words.STATES["learning"], any(series.watched for series in file.series.values())
        first = {"Is anything wrong?": Answer(term.label, ONCE_LEARNED if is_watched else NOT_WATCHED, term.tone)}
        return first | ({"Can the sensors be trusted?": _sensors(channels, standing)} if file.channels else {})
    return {
        "Is anything wrong?": _condition(standing),
        "Where?": _place(file, standing),
        "How sure are we?": _certainty(standing),
        "Can the sensors be trusted?": _sensors(channels, standing),
    }


def _condition(standing: Standing) -> Answer:
    """What is on record comes first, and then what the monitor now makes of the structure."""
    monitor, term = (
        _gauges(standing) if standing.by_gauges else _monitor(standing),
        words.STATES[standing.conditions[0]],
    )
    said = []
    if standing.losses:
        said.append(f"First found on {day(min(loss['found'] for loss in standing.losses))}, and not repaired.")
    if standing.defects:
        said.append(f"Graded severe on site: {listed(words.inspected_parts(standing.defects))}.")
    if raised := standing.series_alerts:
        said.append(
            raised[0]["message"]
            + f" There {'is' if len(raised) == 2 else 'are'} {len(raised) - 1} more." * (len(raised) > 1)
        )
    if standing.dismissed:
        said.append(f"Closed by hand, but still in the data: {listed(sorted(standing.dismissed))}.")
    if not said:
        return monitor
    if raised and not standing.losses and (monitor.tone == "good" or standing.report["state"] == "learning"):
        return Answer(term.label, " ".join(said), term.tone)
    is_calm = standing.report["state"] == "normal" and monitor.tone == "good"
    latest = f"No further change as of {minute(standing.report['time'])}." if is_calm else monitor.detail
    return Answer(term.label, " ".join([*said, latest]), term.tone)


def _gauges(standing: Standing) -> Answer:
    if "last_state" in standing.report:
        return Answer(words.STATES["stale"].label, "Data has stopped arriving.", words.STATES["stale"].tone)
    return Answer(words.STATES["normal"].label, "All that is watched is where the weather puts it.", "good")


def _monitor(standing: Standing) -> Answer:
    report = standing.report
    state, term = report["state"], words.STATES[report["state"]]
    if state == "learning":
        have = report["learning"]
        hours = f", over {24 * have['days']:.0f} of {24 * have['days_needed']:.0f} hours" * bool(have["days_needed"])
        detail = f"The baseline has {have['windows']} of the {have['windows_needed']} windows that it needs{hours}."
        return Answer(term.label, detail, term.tone)
    if state == "assessing":
        since = f" on {minute(report['event']['start'])}" if "event" in report else ""
        return Answer(term.label, f"It was shaken{since}, and has not yet been judged again. See Events.", term.tone)
    if state == "stale":
        return _silence(report)
    test, when = report["change_test"], f" As of {minute(report['time'])}."
    if state == "normal" and words.verdict(test["state"], test["score"], test["limit"]) == "over":
        return Answer("No change confirmed", words.VERDICTS["over"].meaning + when, "warn")
    if state == "normal" and test["state"] == "uncertain":
        return Answer("No change seen", words.VERDICTS["uncertain"].meaning + when, "unknown")
    if sure := [each["text"] for each in standing.other_findings if each["called"]]:
        detail = f"The modes show {listed(sure, 2)}."
    elif state == "unexplained":
        detail = "The modes have moved in a way that nothing in the model fits."
    elif state != "normal" and test["direction"]:
        detail = f"The structure is {test['direction']} than the weather accounts for."
    elif state == "damaged":
        detail = "Stiffness has been lost since the baseline."
    else:
        detail = words.VERDICTS[state].meaning
    return Answer(term.label, detail + when, term.tone)


def _silence(report: Report) -> Answer:
    term = words.STATES["stale"]
    if "last_state" not in report:
        return Answer(term.label, "The latest windows hold none of the tracked modes.", term.tone)
    was = words.STATES[report["last_state"]]
    then = f" On {minute(report['time'])} the state was “{was.label.lower()}”." if report["time"] else ""
    tone = was.tone if was.tone in ("bad", "warn") else term.tone
    return Answer(term.label, f"Data has stopped arriving.{then}", tone)


def _place(file: Structure, standing: Standing) -> Answer:
    components, others = file.all_components(), standing.other_findings
    if losses := standing.losses:
        places = [
            (loss["subject"] if loss["subject"] in components else None, *_label_and_loss(loss))
            for loss in losses[:MOST_NAMED]
        ]
        more = f"And {len(losses) - MOST_NAMED} more." if len(losses) > MOST_NAMED else ""
        return Answer(f"Stiffness lost in {counted(len(losses), 'place')}", more, "bad", places)
    if standing.report["state"] == "assessing":
        return Answer("Not known yet", "Any estimates shown are from before the shaking.", "warn")
    if sure := [each for each in others if each["called"]]:
        kinds = listed(list(dict.fromkeys(words.FINDINGS[each["kind"]].label.lower() for each in sure)))
        return Answer(kinds.capitalize(), sentence(listed([each["text"] for each in sure], 2)), "warn")
    if raised := standing.series_alerts:
        names = list(dict.fromkeys(alert["details"]["series"] for alert in raised))
        return Answer(listed(names, 2), "The Series page has the charts.", words.STATES[standing.conditions[0]].tone)
    if others and standing.conditions[0] != "normal":
        causes = listed([each["text"] for each in others], 2, "or")
        return Answer("No one cause singled out", f"It may be {causes}.", "warn")
    if not components:
        return Answer("Cannot be located", "The structure file has no model, so there are change alarms only.")
    groups = {"Known from before": "damaged", "Suspect": "suspect"}
    named = {text: [c["name"] for c in standing.components if c["status"] == each] for text, each in groups.items()}
    detail = " ".join(f"{text}: {listed(names)}." for text, names in named.items() if names)
    if not standing.report["components"]:
        tone = "warn" if detail else "plain"
        return Answer("No estimate yet", detail or "It needs a baseline, and windows after it.", tone)
    if detail:
        return Answer("Nothing new singled out", detail, "warn")
    return Answer("Nothing singled out", f"No loss stands out among {counted(len(standing.components), 'component')}.")


def _label_and_loss(loss: dict[str, Any]) -> tuple[str, str]:
    damage, low, high = (percent(loss[figure]) for figure in ("damage", "low", "high"))
    if loss["group"]:
        return listed([loss["label"], *loss["confusable_with"]], 2, "or"), f"up to {high}"
    return loss["label"], f"{damage} ({low.removesuffix('%')}–{high})"


def _certainty(standing: Standing) -> Answer:
    report = standing.report
    if standing.by_gauges and "last_state" not in report:
        return Answer("From gauges and cables alone", "The structure file has no channel to find modes from.")
    if report["state"] == "assessing":
        return Answer("No verdict since the shaking", "It takes a few minutes of data from after it.", "warn")
    if report["state"] in ("learning", "stale"):
        return Answer("No verdict for today", "A change would not be noticed at present.")
    test, windows = report["change_test"], counted(report["windows"], "window")
    caveat = " The baseline has not yet seen every season." if report["provisional"] else ""
    if report["state"] == "unexplained":
        misfit = f"Its misfit is {report['misfit']:.1f}, where 1 is good. " if report["misfit"] else ""
        return Answer("The model does not fit", f"{misfit}The latest estimates are rough.", "warn")
    if losses := [loss for loss in standing.losses if loss["probability"] is not None]:
        oldest = min(loss["as_of"] for loss in losses)
        basis = f"from {windows}" if oldest == report["time"] else f"as last measured on {day(oldest)}"
        detail = f"That is the chance that {'the' if len(losses) == 1 else 'each'} loss is over 10%, {basis}."
        if alike := list(dict.fromkeys(name for loss in losses for name in loss["confusable_with"])):
            detail += f" The sensors could confuse it with {listed(alike, joint='or')}."
        return Answer(_sure(min(loss["probability"] for loss in losses)), detail + caveat)
    if sure := [each["probability"] for each in standing.other_findings if each["called"]]:
        return Answer(_sure(min(sure)), f"That is the chance that the cause is right, from {windows}.{caveat}")
    if test["state"] == "uncertain":
        return Answer("Less sure than usual", "The latest window could not be judged.", "warn")
    if not report["components"]:
        score = f"Its score is {test['score']:.1f}, against a limit of {test['limit']:.1f}." if test["score"] else ""
        return Answer("From the change test alone", score + caveat)
    return _sensitivity(report["components"], f" From {windows}.{caveat}")


def _sure(probability: float) -> str:
    """A group's own probability was not stored by every release, only that it was enough for a call."""
    is_floor = probability == reported.CALLED_AT
    return f"At least {percent(probability)} sure" if is_floor else f"{chance(probability).capitalize()} sure"


def _sensitivity(components: list[Component], basis: str) -> Answer:
    """With nothing found, what matters is how much could have been missed."""
    typical = median(each["detectable_loss"] for each in components)
    unseen = sum(each["detectable_loss"] > UNSEEN_LOSS for each in components)
    blind = f" Even {percent(UNSEEN_LOSS)} would not show in {unseen} of {len(components)}." if unseen else ""
    if typical > UNSEEN_LOSS:
        return Answer("Most components are unseen", blind + basis, "warn")
    return Answer(
        f"A loss of {percent(max(typical, 0.01))} would show",
        f"That holds for at least half of the components.{blind}{basis}",
    )


def _sensors(channels: list[dict[str, Any]], standing: Standing) -> Answer:
    tally = Counter(each["state"] for each in channels)
    silent = [
        name
        for each in standing.alerts
        if (each["kind"], each["subject"]) == ("silence", GAUGES)
        for name in each["details"]["channels"]
    ]
    if silent and not tally["aside"] + tally["silent"]:
        return Answer(f"{counted(len(silent), 'gauge')} silent", f"No data: {listed(silent)}.", "sensor")
    if tally["silent"] == len(channels):
        if "last_state" in standing.report:
            return Answer("No data is arriving", "Check the gateway, its power and its network.", "quiet")
        if standing.by_gauges:
            return Answer("None is silent", "A gauge that is faulty shows as a change, or as stuck.")
        return Answer("Nothing to check them by", "That takes a window with signals or mode shapes.")
    problems = [
        f"{words.CHANNELS[state].label}: {listed(names)}."
        for state in ("aside", "silent", "flawed")
        if (names := [_with_reason(each) for each in channels if each["state"] == state])
    ]
    names = [each["channel"] for each in channels]
    general = [each["subject"] for each in standing.alerts if each["kind"] == "sensor" and each["subject"] not in names]
    detail = " ".join(problems + ([f"See the alert on: {listed(general)}."] if general else []))
    if (used := tally["used"] + tally["flawed"]) < len(channels):
        return Answer(f"{used} of {len(channels)} in use", detail, "sensor")
    tone = "sensor" if general else "good"
    return Answer(f"All {used} in use", detail or "None shows a fault in the latest window.", tone)


def _with_reason(channel: dict[str, Any]) -> str:
    brief = channel["reason"].partition(":")[0]
    facts = [brief if len(brief) < 20 else "", f"since {day(channel['since'])}" if channel["since"] else ""]
    return f"{channel['channel']} ({said})" if (said := " ".join(filter(None, facts))) else channel["channel"]
