"""The `monitor` job: judge a structure's observations in the order of their times, a slice in each run.

A run starts from the last snapshot that late data has not affected, and its results supersede those that it redoes.
"""

import time as clock
from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Table, exists, func, select

from app.db import core
from app.db.database import upsert
from app.db.monitoring import fits, progress, reports, snapshots, verdicts
from app.db.schema import EPOCH, MICROSECOND, now
from app.services import jobs, observations, structures
from app.services.events.recovery import Recovery
from app.services.events.standing import after_monitor
from app.services.monitoring import alerting, baselines, learning
from app.services.monitoring import reports as published
from app.services.monitoring import snapshots as stored_states
from app.services.monitoring.baselines import Period
from app.services.monitoring.watch import Estimators, Watch
from app.services.observations import StoredObservation
from app.services.samples.windows import earliest_waiting
from app.services.series import upkeep
from app.services.structures import StoredStructure
from models.monitor.follow import grown_from

SLICE_WINDOWS, SLICE_CPU_S = 1000, 3.0
# Workers finish windows a little out of order. One that is further behind than this is not waited for.
AWAITED_WINDOWS = 8


@dataclass
class Slice:
    """What one run has worked out.

    Attributes:
        after, until: It replaces all results later than `after`, up to `until` if there is more to do.
        fit: The row of a new one. Otherwise `fit_id` names the one in use.
        gathering: The latest windows of a baseline that has too few to be learned, newest first.
    """

    after: datetime = EPOCH - MICROSECOND
    until: datetime | None = None
    more: bool = False
    fit: dict[str, Any] | None = None
    fit_id: int | None = None
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    reports: list[dict[str, Any]] = field(default_factory=list)
    snapshots: list[dict[str, Any]] = field(default_factory=list)
    gathering: list[StoredObservation] = field(default_factory=list)


def run(job: jobs.Job, estimators: Estimators) -> None:
    with job.database.write() as connection:
        baselines.keep_up(connection, structures.lock(connection, job.structure_id))
    with job.database.read() as connection:
        structure = structures.get(connection, job.structure_id)
        known = connection.execute(select(progress).where(progress.c.structure_id == structure.id)).first()
        newest, replay_from, kept = (known.newest, known.replay_from, known.kept_until) if known else (None,) * 3
        since = min(filter(None, (job.since, replay_from)), default=None)
        waiting = earliest_waiting(connection, structure.id)
        # While a backlog is being identified, live windows go on, and the past is redone once at its end.
        put_off = bool(waiting and newest and (waiting <= newest or _is_left_behind(connection, structure, waiting)))
        piece = _work(connection, structure, None if put_off else since, None if put_off else waiting, estimators)
    if kept and since and not put_off:
        kept = min(kept, since - MICROSECOND)
    with job.publish() as connection:
        _store(connection, structure.id, piece, kept)
        structure = structures.get(connection, structure.id)
        newest = _raise_alerts(connection, structure, piece, newest)
        upkeep.after_results(connection, structure, [row["time"] for row in piece.verdicts], refit=bool(piece.fit))
        values = {"newest": newest, "replay_from": since if put_off else None, "kept_until": kept}
        statement = upsert(connection, progress).values(structure_id=structure.id, **values)
        connection.execute(statement.on_conflict_do_update(index_elements=["structure_id"], set_=values))
        after_monitor(connection, structure.id)
        if piece.more:
            jobs.enqueue(connection, job.kind, structure.id, priority=job.priority)


def _is_left_behind(connection: Connection, structure: StoredStructure, waiting: datetime) -> bool:
    latest = connection.scalar(select(func.max(core.observations.c.time)).where(observations.is_current(structure.id)))
    return bool(latest and latest - waiting > timedelta(seconds=AWAITED_WINDOWS * structure.file.window_s))


def _work(
    connection: Connection,
    structure: StoredStructure,
    since: datetime | None,
    waiting: datetime | None,
    estimators: Estimators,
) -> Slice:
    """Go on from the last good snapshot. A period with nothing left to judge hands over to the next."""
    periods = baselines.in_force(connection, structure.id)
    snapshot = stored_states.latest_before(connection, periods, since)
    piece = Slice(snapshot.time, fit_id=snapshot.fit_id) if snapshot else Slice()
    for period in periods:
        if snapshot and period.baseline.id < snapshot.baseline_id:
            continue
        end = min(filter(None, (period.end, waiting)), default=None)
        known = baselines.structure_in(connection, structure, periods, period)
        if ready := learning.Learner(connection, known, period, end, snapshot, estimators).ready():
            piece.fit, piece.verdicts = ready.fit, ready.verdicts
            if ready.verdicts:
                piece.snapshots.append(stored_states.row_of(ready.watch, ready.time))
            return _judge(connection, ready.watch, period, ready.time, end, piece)
        if period.end is None and (not snapshot or baselines.starts_afresh(period, snapshot.baseline_id)):
            count = alerting.FAULTY_WINDOWS
            piece.gathering = observations.current(
                connection, structure, start=period.baseline.start, end=end, newest_first=True, limit=count
            )
    piece.until = waiting
    return piece


def _judge(
    connection: Connection, watch: Watch, period: Period, after: datetime, end: datetime | None, piece: Slice
) -> Slice:
    """Judge windows until the slice is used up, or the baseline is due to be learned again."""
    structure, began = watch.structure, clock.process_time()
    pending = observations.current(connection, structure, after=after, end=end, limit=SLICE_WINDOWS)
    times = (
        [] if watch.monitor.complete else learning.growing_times(connection, structure.id, period.baseline.start, end)
    )
    hours, piece.until = learning.hours_of(times), after
    recovery = Recovery.of(connection, structure, [stored.time for stored in pending])
    for stored in pending:
        verdict, report = recovery.step(watch, stored)
        piece.verdicts.append(verdict)
        piece.reports.append(report)
        piece.until = stored.time
        is_due = grown_from(watch.monitor, hours[: bisect_right(times, stored.time)], structure.file.baseline.windows)
        if is_due is not None or clock.process_time() - began > SLICE_CPU_S:
            break
    if pending:
        piece.snapshots.append(stored_states.row_of(watch, piece.until))
    cut_short = len(pending) == SLICE_WINDOWS or bool(pending and piece.until != pending[-1].time)
    piece.more = cut_short or period.end is not None
    return piece


def _raise_alerts(
    connection: Connection, structure: StoredStructure, piece: Slice, newest: datetime | None
) -> datetime | None:
    """Go through what has just been stored, as it is published. Return the latest window ever judged."""
    judged = [row["time"] for row in piece.verdicts if row["state"] != "learning"]
    if judged and piece.fit_id:
        names = published.component_names(connection, piece.fit_id)
        stored_verdicts, stored_reports = (
            connection.execute(
                select(table)
                .where(published.current(table, structure.id), table.c.time.between(judged[0], judged[-1]))
                .order_by(table.c.time)
            ).all()
            for table in (verdicts, reports)
        )
        by_time = {row.time: row for row in stored_reports}
        for row in stored_verdicts:
            report = published.report_json(structure, by_time[row.time], names) if row.time in by_time else None
            newest = max(newest or row.time, row.time)
            alerting.after_window(
                connection, structure, published.verdict_json(row), report, is_newest=row.time == newest
            )
    if piece.gathering and piece.gathering[0].time >= (newest or EPOCH):
        alerting.while_learning(connection, structure, piece.gathering)
        newest = piece.gathering[0].time
    return newest


def _store(connection: Connection, structure_id: int, piece: Slice, kept: datetime | None) -> None:
    """Results up to `kept` stand as they are: the monitor is only being rebuilt there."""

    def supersede(table: Table, *where: Any) -> int:
        current = table.c.structure_id == structure_id, table.c.superseded_at.is_(None)
        return connection.execute(table.update().where(*current, *where).values(superseded_at=now())).rowcount

    after = max(piece.after, kept or piece.after)
    piece.verdicts, piece.reports = (
        [row for row in rows if row["time"] > after] for rows in (piece.verdicts, piece.reports)
    )
    # Later results stand until their turn comes, so that a long replay never shows an old report as the latest.
    redone = sum(
        supersede(table, table.c.time > after, *([table.c.time <= piece.until] if piece.until else []))
        for table in (verdicts, reports)
    )
    own = snapshots.c.structure_id == structure_id
    redone += connection.execute(snapshots.delete().where(own, snapshots.c.time > piece.after)).rowcount
    if piece.fit:
        statement = fits.insert().values(**piece.fit, structure_id=structure_id)
        piece.fit_id = connection.execute(statement.returning(fits.c.id)).scalar_one()
    for table, rows in ((verdicts, piece.verdicts), (reports, piece.reports), (snapshots, piece.snapshots)):
        if rows:
            connection.execute(
                table.insert(), [row | {"structure_id": structure_id, "fit_id": piece.fit_id} for row in rows]
            )
    if piece.snapshots:
        stored_states.thin(connection, structure_id)
    if redone:
        later = published.current(verdicts, structure_id), verdicts.c.time >= fits.c.first
        uses = (
            exists().where(own, snapshots.c.fit_id == fits.c.id),
            exists().where(*later, verdicts.c.fit_id == fits.c.id),
        )
        supersede(fits, *(~use for use in uses))
