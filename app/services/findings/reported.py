"""What one published report says has changed. Only its JSON is read, so any release's report will do."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

Report = Mapping[str, Any]
Finding = dict[str, Any]

CALLED_AT, SUSPECTED_AT = 0.9, 0.3
FITTED_STATES = ("normal", "changed", "damaged")


def findings(report: Report) -> list[Finding]:
    """The report's findings. One that was stored without any gets those of its called components."""
    if "findings" in report:
        return report["findings"]
    return [_from_component(each) for each in report["components"] if each["name"] in report["called"]]


def _from_component(component: Mapping[str, Any]) -> Finding:
    left = (1 - component["damage"]) / (1 - component["change"]) if component["change"] < 1 else 1
    return {
        "kind": "loss",
        "subject": component["name"],
        "nodes": [],
        "size": component["change"],
        **{end: max(1 - (1 - component[end]) / left, 0) if left else 0 for end in ("low", "high")},
        "probability": component["change_probability"],
        "since": None,
        "called": True,
        "confusable_with": component["confusable_with"],
        "text": f"a loss of about {component['change']:.0%} in {component['name']}",
    }


def called_losses(report: Report) -> dict[str, dict[str, Any]]:
    """By subject, the `details` of the damage alert that each called loss stands for.

    `change` is the loss since the baseline. `damage`, `low` and `high` include what a component had lost before it.
    `group` says that the loss may as well be in one of `confusable_with`, and `probability` is then that of them all.
    """
    losses = [each for each in findings(report) if each["kind"] == "loss" and each["called"]]
    components = {each["name"]: each for each in report["components"]} if losses else {}
    found = {}
    for loss in losses:
        part = loss.get("part", "component")
        own = components.get(loss["subject"], {}) if part == "component" else {}
        left = (1 - own["damage"]) / (1 - own["change"]) if own and own["change"] < 1 else 1
        in_all = (round(1 - left * (1 - loss[figure]), 6) for figure in ("size", "low", "high"))
        figures = dict(zip(("damage", "low", "high"), in_all, strict=True)) | {"change": loss["size"]}
        is_group = bool(loss["confusable_with"]) and loss["probability"] < CALLED_AT
        if own and not is_group:  # So that every page and message gives one interval, the component's wider one.
            figures = {name: own[name] for name in figures}
        found[loss["subject"]] = figures | {
            "subject": loss["subject"],
            "part": part,
            "probability": max(loss["probability"], loss.get("group_probability", CALLED_AT)),
            "confusable_with": loss["confusable_with"] or own.get("confusable_with", []),
            "group": is_group,
            "nodes": loss["nodes"],
            "since": loss["since"],
            "as_of": report["time"],
            "revision": report["revision"],
        }
    return found


def named(subject: str, details: Mapping[str, Any]) -> str:
    """A joint or a support goes by the name of its member or node, which alone would mislead."""
    return {"joint": f"the joint of {subject}", "support": f"the support at {subject}"}.get(
        details.get("part", ""), subject
    )


def loss_message(subject: str, details: Mapping[str, Any]) -> str:
    if details["group"]:
        names = ", ".join([named(subject, details), *details["confusable_with"]])
        return f"One of {names} has lost stiffness, up to {details['high']:.0%}; the sensors cannot tell which."
    interval = f"{details['low']:.0%} to {details['high']:.0%}"
    return f"{named(subject, details)} has lost about {details['damage']:.0%} of its stiffness (likely {interval})."


def suspects(subject: str, details: Mapping[str, Any]) -> list[str]:
    """Every part that may hold the loss of a damage alert."""
    return [subject, *(details["confusable_with"] if details.get("group") else ())]


def rules_out(report: Report, parts: list[str], loss: float) -> bool:
    """Whether the report would have shown such a loss in any of the parts, and shows none."""
    listed = (each for each in findings(report) if each["kind"] == "loss" and each["probability"] >= SUSPECTED_AT)
    suspected = {name for each in listed for name in (each["subject"], *each["confusable_with"])}
    if report["state"] not in FITTED_STATES or not report["components"] or suspected.intersection(parts):
        return False
    components = {each["name"]: each for each in report["components"]}
    # A part that is no component has no limit of its own, so only a structure that is wholly as it was clears it.
    return all(
        own["status"] == "unchanged" and own["high"] < loss
        if (own := components.get(part))
        else report["state"] == "normal" and "findings" in report
        for part in parts
    )


def as_time(value: datetime | str) -> datetime:
    """A time in a report or in an alert's details, which is text once it has been stored."""
    return datetime.fromisoformat(value) if isinstance(value, str) else value
