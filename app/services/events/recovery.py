"""The monitor's windows in the hours and days after shaking, while the structure recovers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from app.db.core import events
from app.db.schema import FAR_FUTURE, from_us, to_us
from app.formats.report import SOFTENING_ALLOWED
from app.formats.structure import Structure
from app.formats.structure_model import Component
from app.services.events import log, standing
from app.services.monitoring.watch import Watch
from app.services.observations import StoredObservation
from app.services.structures import StoredStructure
from models.arrays import Array
from models.modal import Evidence
from models.monitor.judge import Judge
from models.shaking import softening

AT_A_FLOOR = 0.05
"""A part at the level of a floor, to this share of a storey's height, belongs to the storey below."""


@dataclass(frozen=True)
class Recovery:
    """The events that bear on some windows, each with the time at which the monitor takes over from it."""

    file: Structure
    turns: Sequence[tuple[Row[Any], datetime]]

    @classmethod
    def of(cls, connection: Connection, structure: StoredStructure, times: Sequence[datetime]) -> "Recovery":
        if not times:
            return cls(structure.file, [])
        reach = (
            times[0] - timedelta(seconds=softening.RECOVERED_S),
            times[-1] + timedelta(seconds=structure.file.window_s),
        )
        fields = events.c["structure_id", "start_us", "end_us", "peaks", "brief", "state", "handed_us"]
        rows = connection.execute(
            select(*fields).where(log.near(structure.id, *map(to_us, reach)), ~events.c.voided)
        ).all()
        ends = (from_us(row.handed_us) if row.handed_us else standing.handover_time(connection, row) for row in rows)
        return cls(structure.file, [(row, end or FAR_FUTURE) for row, end in zip(rows, ends, strict=True)])

    def step(self, watch: Watch, stored: StoredObservation) -> tuple[dict[str, Any], dict[str, Any]]:
        """`Watch.step`, allowing for softening, and with no `normal` from a monitor that could not yet know."""
        if self.turns and (judge := watch.judge):
            judge.aftermath = partial(self.allowing, judge, stored.time)
        earlier = watch.estimate
        verdict, report = watch.step(stored)
        if watch.estimate is not earlier and (most := self._softest(stored.time)[1]):
            watch.estimate[SOFTENING_ALLOWED] = report["summary"][SOFTENING_ALLOWED] = round(most, 4)
        end_us = to_us(stored.time + timedelta(seconds=self.file.window_s))
        if any(row.start_us < end_us and stored.time < until and row.state != "normal" for row, until in self.turns):
            verdict["state"] = "uncertain" if verdict["state"] == "normal" else verdict["state"]
            if report["state"] == "normal":
                report |= {
                    "state": standing.ASSESSING,
                    "summary": report["summary"] | standing.unjudged(report["summary"]),
                }
        return verdict, report

    def allowing(self, judge: Judge, time: datetime, evidence: Evidence) -> Evidence:
        event, most = self._softest(time)
        if event is None or not most:
            return evidence
        drifts = _drifts_at(self.file, judge.model.components, event.brief["drifts"] if event.brief else {})
        return softening.allowing(evidence, most, drifts)

    def _softest(self, time: datetime) -> tuple[Row[Any] | None, float]:
        """The event that may have left the structure softest at that time, and by what share at most."""
        left = (
            (row, softening.most_softening(strength_of(row), max(to_us(time) - row.end_us, 0) / 1e6))
            for row, _ in self.turns
            if row.start_us <= to_us(time)
        )
        return max(left, key=lambda each: each[1], default=(None, 0.0))


def unsoftened(connection: Connection, structure_id: int, times: Sequence[datetime]) -> list[datetime]:
    """Of some windows in order, those that shaking cannot have left too soft for a baseline."""
    if not times:
        return []
    reach = to_us(times[0] - timedelta(seconds=softening.RECOVERED_S)), to_us(times[-1])
    shaken = select(*events.c["end_us", "peaks"]).where(log.near(structure_id, *reach), ~events.c.voided)
    spells = softening.softened_spells((row.end_us / 1e6, strength_of(row)) for row in connection.execute(shaken))
    is_soft = np.searchsorted(spells.ravel(), [time.timestamp() for time in times], side="right") % 2
    return [time for time, soft in zip(times, is_soft, strict=True) if not soft]


def strength_of(event: Row[Any]) -> float:
    return softening.strength(list(event.peaks.values()))


def _drifts_at(file: Structure, names: Sequence[str], peaks: Mapping[str, float | None]) -> Array:
    """The greatest drift across each component's middle, or NaN where none was measured."""
    components = file.all_components()
    middles = np.array([_middle(file, components.get(name, Component())) for name in names]).reshape(-1, 3)
    found = np.full(len(names), np.nan)
    for name, drift in file.drifts.items():
        foot, top = (file.nodes.get(file.channels[end].node or "") for end in (drift.lower, drift.upper))
        if foot and top and (peak := peaks.get(name)) and (rise := np.subtract(top, foot)).any():
            # Two floors' sensors seldom stand above each other, so only the axis of the height counts.
            axis = int(np.argmin(np.abs(np.abs(rise) - drift.height_m) + np.where(rise == 0, np.inf, 0)))
            shares = (middles[:, axis] - foot[axis]) / rise[axis]
            found = np.fmax(found, np.where((shares > AT_A_FLOOR) & (shares < 1 + AT_A_FLOOR), peak, np.nan))
    return found


def _middle(file: Structure, component: Component) -> Array:
    groups = ((file.members, component.members), (file.shells, component.shells), (file.springs, component.springs))
    nodes = [node for parts, names in groups for name in names for node in parts[name].nodes]
    return np.mean([file.nodes[node] for node in nodes], axis=0) if nodes else np.full(3, np.nan)
