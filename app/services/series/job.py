"""The `watch` job: take one series through the change test, a slice in each run.

A run starts from the last snapshot that late data has not affected. The latest snapshot is kept a few steps behind,
since readings of the last hour, and its weather, are usually still to come.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, select

from app.db.database import upsert
from app.db.schema import to_us
from app.db.series import series_snapshots as snapshots
from app.db.series import series_watches as watches
from app.formats.npz import from_npz, to_npz
from app.services import jobs, structures
from app.services.series import alerting, asking, store, zeroing
from app.services.series.store import ALWAYS, DAY_US
from app.services.structures import StoredStructure
from models.monitor.course import MONTH_H
from models.monitor.state import flatten, rebuild
from models.series.bins import Records
from models.series.steps import HOUR_US, LONGEST_GAP_US, medians, resolution
from models.series.watch import Verdict, Watch

SLICE_DAYS, SLICE_VALUES = 120, 2_000_000
OPENING_STEPS = 48
"""The first steps set what counts as usual weather, so no snapshot is taken before they are all in."""

LONGEST_GAP = 3
"""Gaps between snapshots are kept to this many times their age, which bounds how much late data has to replay."""


@dataclass
class Slice:
    """What one run has worked out. It replaces all results from `start_us` up to `end_us`.

    Attributes:
        renewals_us: When the series has been re-zeroed, which accepts whatever came before.
    """

    start_us: int
    end_us: int = ALWAYS[1]
    renewals_us: list[int] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    snapshot: dict[str, Any] | None = None

    @property
    def more(self) -> bool:
        return self.end_us < ALWAYS[1]


def run(job: jobs.Job) -> None:
    name = job.subject
    with job.database.read() as connection:
        structure = structures.get(connection, job.structure_id)
        piece = _work(connection, structure, name, to_us(job.since) if job.since else ALWAYS[1])
    with job.publish() as connection:
        structure = structures.get(connection, job.structure_id)
        if name in asking.watched(structure.file):
            _publish(connection, structure, name, piece)
            if piece.more:
                jobs.enqueue(connection, job.kind, structure.id, name, priority=job.priority)


def _of(table: Table, structure_id: int, name: str) -> ColumnElement[bool]:
    return (table.c.structure_id == structure_id) & (table.c.name == name)


def _work(connection: Connection, structure: StoredStructure, name: str, since_us: int) -> Slice:
    width_us, quantities = asking.step_us(structure.file), _quantities(structure)
    origin_us, renewals_us = _zeroes(connection, structure, name)
    latest = store.latest(connection, structure.id, [name])[name]["time_us"]
    since_us = min(
        since_us, int(latest[-1]) if len(latest) else 0
    )  # The last step is always judged: it is the present.
    usable = _of(snapshots, structure.id, name), snapshots.c.time_us <= since_us, snapshots.c.time_us > origin_us
    row = connection.execute(select(snapshots).where(*usable).order_by(snapshots.c.time_us.desc()).limit(1)).first()
    piece = Slice(row.time_us if row else origin_us, renewals_us=renewals_us)
    piece.end_us = _end_of_slice(connection, structure.id, name, piece.start_us, width_us)
    points = store.points(connection, structure.id, [name], (piece.start_us, piece.end_us))[name]
    if not len(points):
        return piece
    steps, floor = medians(points, width_us), resolution(points["value"]) / 2
    watch = rebuild(Watch, from_npz(row.arrays) | row.memory) if row else None
    first_us, last_us = int(steps["time_us"][0]), int(steps["time_us"][-1])
    since_us = max(round(watch.last_h * HOUR_US), first_us - round(MONTH_H * HOUR_US)) if watch else first_us
    readings = store.points(connection, structure.id, quantities, (since_us - LONGEST_GAP_US, last_us + LONGEST_GAP_US))
    watch = watch or Watch.before(steps[:OPENING_STEPS], readings, quantities, floor, asking.is_trial(structure.file))
    watch.floor = min(watch.floor, floor)
    settled = len(steps) if piece.more else max(len(steps) - alerting.UNSETTLED_STEPS, 0)
    piece.verdicts += watch.follow(steps[:settled], readings, quantities, renewals_us)
    if settled and (piece.more or watch.course.count >= OPENING_STEPS):
        piece.snapshot = _snapshot(watch, (piece.verdicts[-1].time_us // width_us + 1) * width_us)
    piece.verdicts += watch.follow(steps[settled:], readings, quantities, renewals_us)
    return piece


def _quantities(structure: StoredStructure) -> dict[str, str]:
    return {name: channel.quantity for name, channel in structure.file.environment.items()}


def _zeroes(connection: Connection, structure: StoredStructure, name: str) -> tuple[int, list[int]]:
    """Since when the series has had its present sensor, and when it has been re-zeroed."""
    declared = zeroing.zeroes(connection, structure.id, name)
    changes_us = [to_us(row.start) for row in declared if row.reason == "sensors"]
    begun = (us for us in reversed(changes_us) if store.summaries(connection, structure.id, [name], (us, ALWAYS[1])))
    return next(begun, 0), [to_us(row.start) for row in declared]


def _end_of_slice(connection: Connection, structure_id: int, name: str, start_us: int, width_us: int) -> int:
    days: Records = store.bins(connection, structure_id, [name], (start_us, ALWAYS[1]), DAY_US)[name]
    steps = np.cumsum(np.minimum(days["count"], DAY_US // width_us))
    count = max(int(np.sum((steps < 24 * SLICE_DAYS) & (days["count"].cumsum() < SLICE_VALUES))), 3)
    return int(days["time_us"][count]) // width_us * width_us if count + 1 < len(days) else ALWAYS[1]


def _snapshot(watch: Watch, time_us: int) -> dict[str, Any]:
    arrays, values = flatten(watch)
    return {"time_us": time_us, "memory": values, "arrays": to_npz(arrays)}


def _publish(connection: Connection, structure: StoredStructure, name: str, piece: Slice) -> None:
    own, key = _of(snapshots, structure.id, name), {"structure_id": structure.id, "name": name}
    connection.execute(snapshots.delete().where(own, snapshots.c.time_us > piece.start_us))
    if piece.snapshot:
        connection.execute(snapshots.insert().values(key | piece.snapshot))
        _thin(connection, own)
    corrected = store.corrected(name)
    old = store.points(connection, structure.id, [corrected], (piece.start_us, piece.end_us))[corrected]
    new = {each.time_us: float(f"{each.corrected:.7g}") for each in piece.verdicts if each.state != "learning"}
    store.write(connection, structure.id, {corrected: dict.fromkeys(old["time_us"].tolist()) | new})
    known = connection.execute(select(watches).where(_of(watches, structure.id, name))).first()
    last = piece.verdicts[-1] if piece.verdicts else None
    newest_us = (known and known.judged_us) or 0
    if piece.more and last and last.time_us < newest_us:  # A replay speaks for the present only once it has got there.
        return
    alerting.follow(connection, structure, name, piece.verdicts, newest_us, piece.renewals_us)
    began_us = min(filter(None, (known and piece.start_us and known.began_us, *new)), default=None)
    standing = {"judged_us": last and last.time_us, "began_us": began_us, "verdict": last and vars(last)}
    statement = upsert(connection, watches).values(key | standing)
    connection.execute(statement.on_conflict_do_update(index_elements=list(watches.primary_key), set_=standing))


def _thin(connection: Connection, own: ColumnElement[bool]) -> None:
    times = connection.scalars(select(snapshots.c.time_us).where(own).order_by(snapshots.c.time_us)).all()
    kept, dropped = times[0], []
    for time_us, following in pairwise(times[1:]):
        if following - kept <= LONGEST_GAP * (times[-1] - following):
            dropped.append(time_us)
        else:
            kept = time_us
    if dropped:
        connection.execute(snapshots.delete().where(own, snapshots.c.time_us.in_(dropped)))
