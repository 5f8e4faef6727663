"""Frequencies, damping and the change test over time, with what happened marked on the time axis."""

import math
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from app.db.alerts import alerts
from app.db.core import observations
from app.db.inspections import inspections as inspection_rows
from app.db.monitoring import verdicts
from app.db.schema import EPOCH, MICROSECOND
from app.documents import words
from app.services import inspections, tracks
from app.services.findings import history
from app.services.monitoring import baselines, reports
from app.services.observations import is_current
from app.services.periods import Period
from app.services.structures import StoredStructure
from app.services.thinning import POINTS, thinned
from app.services.tracked import load

MARKS_OF_A_KIND = 60


def untracked(connection: Connection, structure_id: int, period: Period, points: int | None) -> list[dict[str, Any]]:
    """The modes of windows that have no verdict yet, as while a baseline is being gathered."""
    judged = select(verdicts.c.time).where(reports.current(verdicts, structure_id)).order_by(verdicts.c.time.desc())
    start = max(period.start, (connection.scalar(judged.limit(1)) or EPOCH) + MICROSECOND)
    statement = select(*observations.c["id", "time", "modes"]).where(is_current(structure_id))
    return [
        {"time": row.time, "observation_id": row.id, "frequency_hz": mode["frequency_hz"]}
        for row in thinned(connection, statement, observations, Period(start, period.end), points)
        for mode in row.modes
    ]


def all_frequencies(connection: Connection, structure: StoredStructure, period: Period) -> list[dict[str, Any]]:
    """Every point of the chart of all frequencies. `mode` is empty for one that is not tracked yet."""
    found = load(connection, structure, period, None)
    tracked = [
        {"time": row.time, "observation_id": row.observation_id, "mode": place + 1, "frequency_hz": hz}
        for row, frequencies_hz in zip(found.rows, found.figures["frequencies_hz"].T.tolist(), strict=True)
        for place, hz in enumerate(frequencies_hz)
        if math.isfinite(hz)
    ]
    loose = untracked(connection, structure.id, period, None)
    return tracked + [dict.fromkeys(("time", "observation_id", "mode")) | each for each in loose]


def curve(connection: Connection, structure_id: int, numbering: tracks.Numbering) -> list[dict[str, Any]]:
    """The fitted frequency of each mode after a long spell at each temperature, within two standard deviations."""
    fitted = reports.temperature_curve(connection, structure_id)
    if not fitted or len(fitted["frequencies_hz"][0]) != len(numbering.latest):
        return []
    return [
        {"mode": place + 1, "temperature_c": round(celsius, 2), "fitted_hz": round(hz[track], 6), "seen": seen}
        | {"low_hz": round(hz[track] * (1 - 2 * std[track]), 6), "high_hz": round(hz[track] * (1 + 2 * std[track]), 6)}
        for track, place in enumerate(numbering.latest)
        for celsius, hz, std, seen in zip(
            *(fitted[name] for name in ("temperatures_c", "frequencies_hz", "relative_std", "seen")), strict=True
        )
    ]


def marks(connection: Connection, structure_id: int, period: Period, series: str | None = None) -> list[dict[str, Any]]:
    """Baselines, repairs, alerts and inspections. Those of one kind that would overlap on a chart become one.

    Args:
        series: The one that the chart shows. The alerts of other series would pass for its own, and are left out.
    """
    raised = select(*alerts.c["time", "kind"], history.first_message()).where(alerts.c.structure_id == structure_id)
    if series:
        about = alerts.c.details["series"].as_string()
        raised = raised.where(about.is_(None) | (about == series))
    visits = inspections.standing(structure_id).with_only_columns(*inspection_rows.c["time", "component", "grade"])
    found = [
        *(tuple(row) for row in connection.execute(raised.where(period.holds(alerts.c.time)))),
        *(
            (time, "inspection", f"Inspection of {component or 'the structure'}: {words.GRADES[grade].label}")
            for time, component, grade in connection.execute(visits.where(period.holds(inspection_rows.c.time)))
        ),
        *(
            (
                row.start,
                "repair" if row.reason == "repair" else "baseline",
                f"New baseline: {words.REASONS[row.reason]}",
            )
            for row in (each.baseline for each in baselines.in_force(connection, structure_id))
            if period.start < row.start <= period.end
        ),
    ]
    merged: dict[tuple[str, int], dict[str, Any]] = {}
    for time, kind, text in sorted(found):
        place = int((time - period.start) / (period.end - period.start) * MARKS_OF_A_KIND)
        merged.setdefault((kind, place), {"time": time, "kind": kind, "text": text, "count": 0})["count"] += 1
    return list(merged.values())


def chart_data(connection: Connection, structure: StoredStructure, period: Period) -> dict[str, Any]:
    trends = load(connection, structure, period)
    modes = [
        {"baseline_hz": mode["frequency_hz"], "earlier": place not in trends.numbering.latest}
        | {name: table[place].astype(np.float32) for name, table in trends.figures.items()}
        for place, mode in enumerate(trends.numbering.modes)
    ]
    return {
        "windows": {name: [getattr(row, name) for row in trends.rows] for name in ("time", "observation_id")},
        "verdict": [words.verdict(row.state, row.score, row.limit) for row in trends.rows],
        "score": np.array([row.score for row in trends.rows], dtype=np.float32),
        "limit": np.array([row.limit for row in trends.rows], dtype=np.float32),
        "temperature_c": trends.temperatures_c,
        "modes": modes,
        "untracked": untracked(connection, structure.id, period, POINTS // 3),
        "curve": curve(connection, structure.id, trends.numbering),
        "marks": marks(connection, structure.id, period),
        "learned": baselines.periods(connection, structure.id),
    }
