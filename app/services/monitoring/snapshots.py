"""Store a structure's monitor between jobs, and keep enough older states to replay late data cheaply."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from app.db.monitoring import fits, snapshots
from app.formats.npz import from_npz, to_npz
from app.services.monitoring import baselines
from app.services.monitoring.baselines import Period
from app.services.monitoring.watch import Estimators, Watch, Wiring
from app.services.structures import StoredStructure
from models.monitor.curve import temperature_curve
from models.monitor.monitor import Monitor
from models.monitor.state import flatten, rebuild

UNCHANGING = "course.baseline."
# Gaps are kept to this many times their age, which bounds how much late data has to replay.
LONGEST_GAP = 3


def _pack(arrays: Mapping[str, Any], unchanging: bool) -> bytes:
    return to_npz({name: array for name, array in arrays.items() if name.startswith(UNCHANGING) == unchanging})


def reference_arrays(monitor: Monitor) -> bytes:
    return _pack(flatten(monitor)[0], unchanging=True)


def row_of(watch: Watch, time: datetime) -> dict[str, Any]:
    arrays, values = flatten(watch.monitor)
    curve = temperature_curve(watch.monitor.course, watch.monitor.weather)
    revisions = {"revision": watch.structure.revision, "wired": watch.wiring.revision}
    return {
        "time": time,
        "windows": watch.windows,
        "curve": {name: np.asarray(value).tolist() for name, value in asdict(curve).items()} if curve else None,
        "memory": {"monitor": values, "estimate": watch.estimate} | revisions,
        "arrays": _pack(arrays | {"components": np.frombuffer(watch.components, np.uint8)}, unchanging=False),
    }


def latest_before(connection: Connection, periods: list[Period], time: datetime | None) -> Row[Any] | None:
    """The last snapshot that data from `time` on does not affect, among those of the baselines in force."""
    for period in reversed(periods):
        statement = select(snapshots, fits.c.baseline_id, fits.c.carried, fits.c.reference).join(fits)
        statement = statement.where(
            snapshots.c.structure_id == period.baseline.structure_id, fits.c.baseline_id == period.baseline.id
        )
        for end in filter(None, (time, period.end)):
            statement = statement.where(snapshots.c.time < end)
        if found := connection.execute(statement.order_by(snapshots.c.id.desc()).limit(1)).first():
            return found
    return None


def restore(connection: Connection, structure: StoredStructure, row: Row[Any], estimators: Estimators) -> Watch:
    leaves = {**from_npz(row.reference), **from_npz(row.arrays), **row.memory["monitor"]}
    monitor = rebuild(Monitor, leaves)
    wiring = Wiring(row.memory["wired"], baselines.files(connection, structure), monitor.channels)
    known, last = (
        baselines.carrying_damage(structure, row.carried),
        (row.memory["estimate"], leaves["components"].tobytes()),
    )
    return Watch(known, row.baseline_id, monitor, wiring, estimators, row.windows, *last)


def thin(connection: Connection, structure_id: int) -> None:
    own = snapshots.c.structure_id == structure_id
    rows = connection.execute(select(snapshots.c.id, snapshots.c.windows).where(own).order_by("id")).all()
    kept, dropped = rows[0], []
    for row, following in pairwise(rows[1:]):
        if following.windows - kept.windows <= LONGEST_GAP * (rows[-1].windows - following.windows):
            dropped.append(row.id)
        else:
            kept = row
    if dropped:
        connection.execute(snapshots.delete().where(snapshots.c.id.in_(dropped)))
