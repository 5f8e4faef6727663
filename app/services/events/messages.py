"""An event in its public form, and as its alert tells it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Row

from app.db.schema import from_us
from app.formats.event_summary import sentences

Text = tuple[str, dict[str, Any]]

BULKY = ("spectra", "traces")
NO_FIGURES: dict[str, Any] = dict.fromkeys(("record_start", "record_end")) | {
    "silent_channels": [],
    "drifts": {},
    "spectra": {},
    "frequencies": [],
    "traces": [],
}


def event_json(event: Row[Any], *, whole: bool = True) -> dict[str, Any]:
    """Until the figures are made, a channel has only the peak that its batches have shown."""
    peaks = {name: {"peak_acceleration_m_s2": peak} for name, peak in event.peaks.items()}
    figures = event.figures or NO_FIGURES | {"channels": peaks}
    return {
        "id": event.id,
        "alert_id": event.alert_id,
        "start": from_us(event.start_us),
        "end": from_us(event.end_us),
        "duration_s": round((event.end_us - event.start_us) / 1e6, 3),
        "complete": event.complete,
        "voided": event.voided,
        **{name: value for name, value in figures.items() if whole or name not in BULKY},
        "modes": event.comparison,
        "assessment": event.estimate and assessment_json(event.estimate),
    }


def assessment_json(estimate: Mapping[str, Any]) -> dict[str, Any]:
    return {name: estimate[name] for name in ("state", "time", "data_s", "findings", "called", "frequencies")}


def first(start_us: int, end_us: int, peaks: Mapping[str, float]) -> Text:
    start, end = from_us(start_us), from_us(end_us)
    message = f"Shaking at {start:%Y-%m-%d %H:%M:%S} UTC"
    if channel := max(peaks, key=peaks.__getitem__, default=None):
        message += f" has reached {peaks[channel]:.3g} m/s² on {channel}"
    return f"{message}.", {"start": start, "end": end, "peaks_m_s2": peaks, "modes": None}


def latest(event: Row[Any]) -> Text:
    """Figures that a stronger batch has overtaken are not quoted."""
    message, details = first(event.start_us, event.end_us, event.peaks)
    details |= {"event": event.id, "modes": event.comparison}
    if event.voided:
        return f"{message} Its samples have since been voided.", details
    if event.figures and (event.complete or event.brief["peak_acceleration_m_s2"] >= max(event.peaks.values())):
        length = f"lasted {(event.end_us - event.start_us) / 1e6:.0f} s" if event.complete else "may not be over"
        message = " ".join(
            [f"Shaking at {details['start']:%Y-%m-%d %H:%M:%S} UTC {length}.", *sentences(event.figures)]
        )
        details |= {"drifts": {name: each["peak"] for name, each in event.figures["drifts"].items()}}
    said = [verdict(event.estimate), _compared(event.comparison)]
    return " ".join(filter(None, [message, *said])), details | {"state": event.state}


def verdict(estimate: Mapping[str, Any] | None) -> str:
    if not estimate or estimate["state"] == "assessing":
        return ""
    losses = [each["text"] for each in estimate["findings"] if each["called"] and each["kind"] == "loss"]
    shown = {
        "damaged": "; ".join(losses[:3]),
        "normal": "no change",
        "changed": "a change, but no damage that can be located",
        "unexplained": "a change that nothing in the model explains",
    }[estimate["state"]]
    return f"The {estimate['data_s']:.0f} s of data after the shaking show {shown}."


def _compared(comparison: Sequence[Mapping[str, Any]] | None) -> str:
    if changes := [mode for mode in comparison or () if mode["change"] is not None]:
        most = max(changes, key=lambda mode: abs(mode["change"]))
        return (
            f"In the window after it, {len(changes)} of {len(comparison or ())} modes were found again. The one at "
            f"{most['before_hz']:.3g} Hz moved most, by {most['change']:+.1%}, with no correction for weather."
        )
    return f"None of the {len(comparison)} modes from before it was found in the window after it." if comparison else ""
