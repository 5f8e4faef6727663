"""The series that come from the monitor's results: each tracked mode's frequency and damping, and the added mass."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from app.db.monitoring import reports, verdicts
from app.db.schema import to_us
from app.formats.report import SOFTENING_ALLOWED
from app.formats.series import ADDED_MASS, find, of_mode
from app.services import tracks
from app.services.findings.reported import FITTED_STATES
from app.services.monitoring.reports import current
from app.services.series import store
from app.services.structures import StoredStructure


def names(connection: Connection, structure: StoredStructure) -> list[str]:
    """Those that have values, with their corrected forms."""
    stored = store.stored_names(connection, structure.id)
    own = [name for name in stored if (series := find(structure.file, name)) and series.source == "reports"]
    return [*own, *(store.corrected(name) for name in own if name != ADDED_MASS)]


def values(connection: Connection, structure: StoredStructure, first: datetime, last: datetime) -> store.Values:
    """From the current results between two times, both included. Modes have the numbers that the pages give them."""
    found: dict[str, dict[int, float | None]] = defaultdict(dict)
    numbering = tracks.numbering(connection, structure.id)
    modes = [of_mode(place + 1) for place in range(len(numbering.modes))]
    judged = select(*verdicts.c["time", "fit_id", "details"]).where(current(verdicts, structure.id))
    for time, fit_id, details in connection.execute(judged.where(verdicts.c.time.between(first, last))):
        own, time_us = {place: track for track, place in enumerate(numbering.places.get(fit_id, ()))}, to_us(time)
        for place, (frequency, damping) in enumerate(modes):
            fields = {frequency.name: "frequencies_hz", damping.name: "damping_ratios"}
            for name, key in (fields | {store.corrected(frequency.name): "corrected_hz"}).items():
                found[name][time_us] = details[key][own[place]] if place in own else None
    if structure.file.has_model:
        made = select(*reports.c["time", "summary"]).where(current(reports, structure.id))
        for time, summary in connection.execute(made.where(reports.c.time.between(first, last))):
            found[ADDED_MASS][to_us(time)] = _added_mass(summary)
    return {name: own for name, own in found.items() if name not in structure.file.environment}


def _added_mass(report: Mapping[str, Any]) -> float | None:
    """None where nothing was weighed, which is not to say that there is no load."""
    if report["state"] not in FITTED_STATES or report["method"] is None or "findings" not in report:
        return None
    masses_kg = [each["size"] for each in report["findings"] if each["kind"] == "mass"]
    if not masses_kg and report["state"] != "normal" and report.get(SOFTENING_ALLOWED):
        return None  # A load that is spread like the structure's own mass looks just like softening.
    return round(sum(masses_kg), 1)
