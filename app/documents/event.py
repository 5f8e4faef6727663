"""An event on one page, from its public form."""

from collections.abc import Mapping
from math import log10
from typing import Any

import numpy as np
from markupsafe import Markup

from app.documents import charts, words
from app.documents.pdf import render_pdf
from app.formats.event_summary import sentences, worst_drift
from app.formats.structure import Structure
from app.formats.units import STANDARD_GRAVITY
from app.services.events.messages import verdict

Event = Mapping[str, Any]
Figure = tuple[str, Markup]

ROWS_ON_A_PAGE = 7
CHART_HEIGHT = 66
TRACES = {
    "ground": ("Acceleration of the ground, m/s²", 1),
    "structure": ("Acceleration of the structure, m/s²", 1),
    "drift": ("Drift, %", 100),
}
LEAST_FREQUENCY_SPAN = 0.1
"""Of the frequency. On a shorter axis, the scatter of a steady one would look like a fall."""

PERIOD_TICKS_S = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)


def event_pdf(file: Structure, event: Event) -> bytes:
    return render_pdf("shaking.html", title=f"{file.name}: shaking", **facts(file, event, ROWS_ON_A_PAGE))


def facts(file: Structure, event: Event, most_rows: int | None = None) -> dict[str, Any]:
    """What shaking.html shows. With `most_rows`, only the greatest drifts and peaks, and one spectrum."""
    channels = sorted(event["channels"].items(), key=lambda each: (not each[1].get("ground"), -_acceleration(each)))
    grounds = sum(bool(each.get("ground")) for _, each in channels)
    if most_rows:  # A site with many ground channels must leave room for the structure's.
        channels = [*channels[: min(grounds, most_rows // 2)], *channels[grounds:]] or channels
    drifts = list(event["drifts"].items())
    if most_rows and len(drifts) > most_rows:
        drifts.sort(key=lambda each: (not each[1]["level"], -(each[1]["peak"] or 0)))
    spectra = sorted(event["spectra"].items(), key=lambda each: -max(each[1]["acceleration_m_s2"], default=0))
    return {
        "file": file,
        "event": event,
        "start": event["start"] and event["start"].astimezone(file.zone),
        "finding": _finding(event),
        "summary": sentences(event),
        "channels": channels[:most_rows],
        "drifts": drifts[:most_rows],
        "figures": [*(_trace(event, each) for each in event["traces"]), *_frequency(event)],
        "spectra": [_spectrum(*each) for each in spectra[: 1 if most_rows else None] if each[1]["periods_s"]],
        "is_cut": bool(most_rows),
    }


def _acceleration(named: tuple[str, Mapping[str, Any]]) -> float:
    return named[1]["peak_acceleration_m_s2"]


def _finding(event: Event) -> words.Term:
    """A drift past its limit is never shown under good news."""
    assessment, worst = event.get("assessment"), worst_drift(event)
    said, level = verdict(assessment), worst and worst[1]["level"]
    if event.get("voided"):
        return words.Term("Voided", "plain", "Its samples have been set aside.")
    term = words.STATES[assessment["state"]] if assessment and said else words.Term("Not judged for damage", "warn")
    said = said or "That takes a baseline, and a few minutes of data from after the shaking."
    if level and term.tone != "bad":
        return words.Term(f"Drift past its {level} limit", "bad" if level == "alarm" else "warn", said)
    return term._replace(meaning=said)


def _time_axis(event: Event) -> charts.Axis:
    return charts.number_axis(0, max(each["times_s"][-1] for each in event["traces"]))


def _trace(event: Event, trace: Mapping[str, Any]) -> Figure:
    label, scale = TRACES[trace["kind"]]
    limit = event["drifts"][trace["name"]]["limit"] if trace["kind"] == "drift" else None
    levels = [charts.Level(scale * limit, "limit", "bad"), charts.Level(-scale * limit, "", "bad")] if limit else []
    title, values = f"{label}: {trace['name']}, against seconds", scale * np.array(trace["values"])
    return title, charts.line_chart(
        title, trace["times_s"], values, _time_axis(event), levels=levels, height=CHART_HEIGHT, has_gaps=False
    )


def _frequency(event: Event) -> list[Figure]:
    if not (history := next((each for each in event["frequencies"] if each["times_s"]), None)):
        return []
    title, series = "Lowest frequency through the shaking, Hz", (history["times_s"], history["frequencies_hz"])
    span_hz = LEAST_FREQUENCY_SPAN * history["during_hz"] if history["during_hz"] else 0
    return [(title, charts.line_chart(title, *series, _time_axis(event), height=CHART_HEIGHT, least_span=span_hz))]


def _spectrum(name: str, spectrum: Mapping[str, Any]) -> Figure:
    title = f"Response spectrum of {name}: g at {spectrum['damping_ratio']:.0%} damping, against the period in seconds"
    periods = charts.Axis(log10(0.04), 1, [(log10(each), f"{each:g}") for each in PERIOD_TICKS_S])
    in_g = np.array(spectrum["acceleration_m_s2"]) / STANDARD_GRAVITY
    return title, charts.line_chart(title, np.log10(spectrum["periods_s"]), in_g, periods, height=CHART_HEIGHT + 14)
