"""Get a monitor ready for a baseline's next windows: learn one, learn it again, or carry one on.

Each of those makes a fit, and so does a revision, since a report's components are those of its fit.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from app.db.monitoring import fits
from app.db.schema import MICROSECOND
from app.formats.observations import observation_json
from app.formats.report import assessment_json
from app.services import observations
from app.services.events.recovery import unsoftened
from app.services.monitoring import baselines, snapshots
from app.services.monitoring.baselines import Period
from app.services.monitoring.reports import usable_times
from app.services.monitoring.watch import Estimators, Watch, Wiring, quantities_of, verdict_row
from app.services.observations import StoredObservation
from app.services.structures import StoredStructure
from models.arrays import Array
from models.inversion.as_found import as_found
from models.modal import Mode, Observation
from models.monitor import follow


@dataclass(frozen=True)
class Ready:
    """A watch that has seen the windows up to `time`, with the row of its fit if that is new, and any new verdicts."""

    watch: Watch
    time: datetime
    fit: dict[str, Any] | None = None
    verdicts: list[dict[str, Any]] = field(default_factory=list)


def hours_of(times: list[datetime]) -> Array:
    return np.array([time.timestamp() / 3600 for time in times])


def growing_times(connection: Connection, structure_id: int, start: datetime, end: datetime | None) -> list[datetime]:
    """The windows that a baseline may grow by: those with modes, unless shaking may have left them soft."""
    return unsoftened(connection, structure_id, usable_times(connection, structure_id, start, end))


@dataclass
class Learner:
    """Works on one baseline's windows before `end`, from the last `snapshot` of this baseline or an earlier one."""

    connection: Connection
    structure: StoredStructure
    period: Period
    end: datetime | None
    snapshot: Row[Any] | None
    estimators: Estimators

    def ready(self) -> Ready | None:
        """Return None if there is no monitor yet, or no window for it."""
        snapshot, baseline = self.snapshot, self.period.baseline
        if snapshot is None or baselines.starts_afresh(self.period, snapshot.baseline_id):
            return self._first()
        after = max(snapshot.time, baseline.start - MICROSECOND)
        pending = observations.current(self.connection, self.structure, after=after, end=self.end, limit=1)
        if not pending:
            return None
        watch = snapshots.restore(self.connection, self.structure, snapshot, self.estimators)
        earlier = self.connection.execute(
            select(*baselines.FIT_FIELDS, fits.c.as_found).where(fits.c.id == snapshot.fit_id)
        ).one()
        learned_from = {name: getattr(earlier, name) for name in ("first", "last", "windows")}
        if snapshot.baseline_id != baseline.id:
            # A loss on record may have begun so shortly before the baseline that the monitor has not yet seen it.
            carried = baselines.carried(self.connection, self.structure, self.period)
            unseen = {name for name in carried if carried[name] != snapshot.carried.get(name, 0)}
            unseen -= set(watch.monitor.standing.losses)
            expected = baselines.expected_changes(self.period, snapshot.baseline_id)
            watch.monitor.declare_works(None if expected is None else [*expected, *sorted(unseen)], pending[0].time)
            return self._fitted(watch, after, learned_from | {"as_found": earlier.as_found})
        if not watch.monitor.complete:
            times = growing_times(self.connection, self.structure.id, baseline.start, after + MICROSECOND)
            rows = follow.grown_from(watch.monitor, hours_of(times), self.structure.file.baseline.windows)
            if rows is not None and (grown := self._learn([times[row] for row in rows], watch)):
                return replace(grown, time=after, verdicts=[])
        is_revised = snapshot.memory["revision"] != self.structure.revision
        return self._fitted(watch, after, learned_from) if is_revised else Ready(watch, after)

    def _first(self) -> Ready | None:
        """Learn from the first windows that are enough. If no mode recurs in them, move on by as many.

        Softened ones count here, or an early shock would leave the structure unwatched for weeks. But a baseline that
        holds any is not complete, and so is learned again without them.
        """
        times = usable_times(self.connection, self.structure.id, self.period.baseline.start, self.end)
        hours, first = hours_of(times), 0
        while count := follow.first_count(hours[first:], self.structure.file.baseline.windows):
            if learned := self._learn(own := times[first : first + count], None):
                learned.watch.monitor.complete &= unsoftened(self.connection, self.structure.id, own) == own
                return learned
            first += count
        return None

    def _learn(self, times: list[datetime], earlier: Watch | None) -> Ready | None:
        structure, wanted = self.structure, set(times)
        spanned = observations.current(self.connection, structure, start=times[0], end=times[-1] + MICROSECOND)
        stored: list[StoredObservation] = [each for each in spanned if each.time in wanted]
        wiring = Wiring(structure.revision, baselines.files(self.connection, structure))
        windows, known = [wiring.window(each) for each in stored], earlier.monitor if earlier else None
        monitor, steps = follow.learned(windows, quantities_of(structure.file), structure.file.baseline.windows, known)
        if monitor is None:
            return None
        watch = Watch(structure, self.period.baseline.id, monitor, wiring, self.estimators)
        ready = self._fitted(watch, times[-1], {"first": times[0], "last": times[-1], "windows": len(stored)})
        return replace(ready, verdicts=[verdict_row(*both) for both in zip(stored, steps, strict=True)])

    def _fitted(self, watch: Watch, time: datetime, known: dict[str, Any]) -> Ready:
        carried = baselines.carried(self.connection, self.structure, self.period)
        structure, count = (
            baselines.carrying_damage(self.structure, carried),
            self.snapshot.windows if self.snapshot else 0,
        )
        watch = Watch(structure, self.period.baseline.id, watch.monitor, watch.wiring, self.estimators, count)
        measured, judge, channels = watch.monitor.course.measured(), watch.judge, watch.monitor.channels
        stds = measured.frequencies_hz * np.sqrt(np.diag(measured.frequency_covariance))
        modes = (
            Mode(*row[:2], shape=row[2]) for row in zip(measured.frequencies_hz, stds, measured.shapes, strict=True)
        )
        names = tuple(new or old for old, new in watch.wiring.names_in(structure.revision).items())
        fit = {
            "baseline_id": watch.baseline_id,
            "modes": observation_json(Observation(names, tuple(modes)))["modes"],
            "components": judge.model.components if judge else [],
            "carried": carried,
            "reference": snapshots.reference_arrays(watch.monitor),
        }
        if judge and not known.get("as_found"):
            known = known | {"as_found": assessment_json(as_found(judge.model, judge.ordered(measured, channels)))}
        return Ready(watch, time, fit | known)
