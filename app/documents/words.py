"""What the service's terms are called on a page, and the tone (colour and icon) that goes with each."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from app.documents.figures import day, listed
from app.formats.structure_sensors import Channel
from app.services import alerts
from app.services.findings.reported import as_time


class Term(NamedTuple):
    label: str
    tone: str
    meaning: str = ""


STATES = {
    "damaged": Term(
        "Damage found", "bad", "A part of the structure has lost stiffness. An engineer should inspect it."
    ),
    "alarm": Term("Alarm", "bad", "A measurement is past an alarm limit that was set for it."),
    "defect": Term("Severe defect", "bad", "An inspection has found a severe defect, and no repair is on record."),
    "assessing": Term(
        "Assessing",
        "warn",
        "The structure has been shaken, and has not yet been judged again. Its condition is not known.",
    ),
    "unexplained": Term(
        "Unexplained change",
        "bad",
        "The structure vibrates differently, and the system cannot work out why. An engineer should look into it.",
    ),
    "changed": Term(
        "Changed",
        "warn",
        "The structure behaves differently, by more than the weather accounts for. An engineer should look into it.",
    ),
    "warning": Term("Warning", "warn", "A measurement is past a warning limit that was set for it."),
    "stale": Term("No recent data", "quiet", "There are no usable recent measurements, so its condition is not known."),
    "learning": Term("Learning", "busy", "The system is still learning how the structure normally behaves."),
    "normal": Term("No change", "good", "The structure behaves as it did when the system learned what is normal."),
}
STUCK = Term("Stuck", "warn", "It no longer follows the temperature.")
STATUSES = {
    "damaged": Term("Damaged", "bad"),
    "suspect": Term("Suspect", "warn"),
    "unknown": Term("Unknown", "unknown"),
    "unchanged": Term("Unchanged", "plain"),
}
VERDICTS = {
    "changed": Term("Changed", "warn", "The modes have moved by more than the weather accounts for."),
    "over": Term("Not confirmed", "warn", "The change test is over its limit, but it takes several windows to count."),
    "uncertain": Term("Uncertain", "unknown", "The conditions are too far from those seen, or no mode was found."),
    "learning": Term("Baseline", "busy", "This window is part of the baseline."),
    "normal": Term("Normal", "good", "The modes are where the baseline and the weather put them."),
}
ALERTS = {
    "damage": Term("Damage", "bad"),
    "change": Term("Change", "warn"),
    "event": Term("Shock", "warn"),
    "sensor": Term("Sensor", "sensor"),
    "silence": Term("Silence", "quiet"),
    "limit": Term("Limit", "warn"),
}
FINDINGS = {
    "loss": Term("Possible loss", "warn"),
    "mass": Term("Changed load", "warn"),
    "stiffening": Term("Stiffening", "warn"),
}
RESOLUTIONS = alerts.RESOLUTIONS
EVENTS = {
    "opened": "Opened",
    "revised": "Revised",
    "worsened": "Worse",
    "acknowledged": "Acknowledged",
    "inspected": "Inspected",
    "closed": "Closed",
}
FAULTS = {
    "dead": "gave no signal",
    "clipped": "was overloaded",
    "stuck": "was stuck at one value",
    "spiky": "gave false spikes",
    "gappy": "left gaps",
    "noisy": "was too noisy",
    "flipped": "read the wrong way round",
    "rescaled": "read too high or too low",
    "unsynchronised": "was out of step with the others",
    "miswired": "seemed to be wrongly connected",
}
CHANNELS = {
    "aside": Term("Set aside", "sensor"),
    "silent": Term("No data", "quiet"),
    "flawed": Term("Used, with flaws", "warn"),
    "used": Term("In use", "good"),
}
GRADES = {
    "none": Term("No defect seen", "good"),
    "minor": Term("Minor", "plain"),
    "moderate": Term("Moderate", "warn"),
    "severe": Term("Severe", "bad"),
}
RUNS = {
    "training": Term("Training", "busy"),
    "promoted": Term("Promoted", "good"),
    "rejected": Term("Not used", "plain"),
    "abandoned": Term("Abandoned", "quiet"),
}
REASONS = {
    "first": "Monitoring began",
    "repair": "Repair",
    "works": "Known works",
    "sensors": "Sensors changed",
    "revision": "Model revised",
    "other": "Other reason",
    "rezero": "Re-zeroing only",
}
POLES = {
    "mode": "Kept: part of a mode",
    "unstable": "Does not recur from one model order to the next",
    "overdamped": "Damping is not that of a structure",
    "insignificant": "Its peak does not stand clear of the noise",
    "duplicate": "Repeats a mode that was kept",
    "harmonic": "A machine's steady tone",
}
FLAGS = {
    "shaking": "it holds strong shaking, so no modes were sought",
    "non_stationary": "the level of vibration varied strongly",
    "gaps": "the record has gaps",
    "harmonics": "machine tones were left out",
    "channels_left_out": "some channels were left out",
    "no_usable_data": "no channel was usable",
    "wrong_rate": "the sample rate is not the structure's",
    "levels_only": "the structure has no channel for modes, so only levels were taken",
    "uncertain_rate": "the gateway's clock leaves the sample rate in doubt",
}
WHOLE = "the whole structure"
METHODS = {
    "policy": "The learned policy",
    "bayes": "The Bayesian solver",
    "newton": "Newton's method",
    "lcurve": "Regularised Newton",
    "dbn": "The deep belief network",
    "ann": "The plain network",
    "maml": "The meta-learned network",
}

FOR_SCRIPTS = json.dumps(
    {
        group: {name: {"label": term.label, "tone": term.tone} for name, term in terms.items()}
        for group, terms in {"STATES": STATES, "STATUSES": STATUSES, "CHANNELS": CHANNELS, "GRADES": GRADES}.items()
    }
)


def verdict(state: str, score: float | None, limit: float) -> str:
    """The key in VERDICTS. A window over the limit is not shown as normal, though it has raised no alarm yet."""
    return "over" if state == "normal" and score is not None and score > limit else state


def inspected_parts(visits: Iterable[Mapping[str, Any]]) -> list[str]:
    return [visit["component"] or WHOLE for visit in visits]


def for_owner(alert: Mapping[str, Any]) -> str:
    """What an alert says, without an engineer's terms. A loss's figures come with their own date."""
    details = alert["details"]
    if alert["kind"] == "damage" and "as_of" in details:
        return f"{alert['message']} That figure is from {day(as_time(details['as_of']))}."
    if alert["kind"] == "change" and "score" in details:
        causes = [each["text"] for each in details.get("findings", ()) if each["called"]]
        shown = f" The measurements showed {listed(causes)}." if causes else ""
        return f"The structure vibrated differently, by more than the weather accounts for.{shown}"
    if alert["kind"] == "sensor":
        if fault := FAULTS.get(details.get("fault")):
            return f"Sensor {alert['subject']} {fault}, and was not used."
        return f"There was a fault in the measuring equipment ({alert['subject']})."
    if alert["kind"] == "event":
        return "The structure was shaken far harder than usual."
    return alert["message"]


def level_unit(channel: Channel | None) -> str:
    return channel.default_unit.replace("s2", "s²") if channel else ""
