"""Each strain channel's cycles and fatigue sum, with the rainflow residue carried from window to window.

A window is counted alone, whenever it comes. The residues are then joined in order of time, from the first that has
changed. So late, repeated and voided windows all give what one pass over the whole history would.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pcodec import ChunkConfig, standalone
from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select

from app.db.fatigue import cycle_counts as rows
from app.db.schema import to_us
from app.formats.levels import strength_of
from app.formats.structure_sensors import Channel
from app.services.samples import windows
from app.services.samples.intervals import Interval
from app.services.series import recording
from app.services.structures import StoredStructure
from models.arrays import Array, Indices
from models.vibration import fatigue, rainflow

MOST_CARRIED = 2000
"""Windows of one channel in one transaction, which holds up the structure's batches. The next window goes on."""


def store(
    connection: Connection, structure: StoredStructure, period: Interval, counts: Mapping[str, rainflow.Count], job: int
) -> None:
    """Keep a window's counts in place of any that it had, with the structure locked. `job` is the caller's own."""
    for name, channel in strain_channels(structure).items():
        replaced = connection.execute(rows.delete().where(_of(structure.id, name), rows.c.start_us == period[0]))
        if count := counts.get(name):
            strength, bins = strength_of(channel), fatigue.histogram(count.ranges).astype(np.uint32)
            own = {"bins": standalone.simple_compress(bins, ChunkConfig()), "residue": _packed(count.residue)}
            own |= {"damage": fatigue.miner_sum(count.ranges, strength), "strength": strength}
            key = {"structure_id": structure.id, "channel": name, "start_us": period[0], "end_us": period[1]}
            connection.execute(rows.insert(), key | own)
        elif replaced.rowcount:
            _break_at(connection, structure.id, name, period[0])
    _carry_all(connection, structure, job)


def withdraw(connection: Connection, structure: StoredStructure, period: Interval) -> None:
    """Forget the counts of the windows that reach into a period, with the structure locked."""
    within = rows.c.structure_id == structure.id, rows.c.start_us < period[1], rows.c.end_us > period[0]
    for name in set(connection.scalars(rows.delete().where(*within).returning(rows.c.channel))):
        _break_at(connection, structure.id, name, period[0])
    _carry_all(connection, structure)


def rename(connection: Connection, structure_id: int, names: Mapping[str, str]) -> None:
    """Keep channels' counts under other names, in order. No counts may have the new name by then."""
    for old, new in names.items():
        connection.execute(rows.update().where(_of(structure_id, old)).values(channel=new))


def spectrum(connection: Connection, structure_id: int, name: str, period: Interval) -> Array:
    """The cycles in each bin, of the windows that begin in a period. What is still open at its end counts as halves."""
    within = _of(structure_id, name), rows.c.start_us >= period[0], rows.c.start_us < period[1]
    statement = select(*rows.c["bins", "residue"]).where(*within).order_by(rows.c.start_us)
    total: Array = np.zeros(0)
    residue: Array = np.zeros(0)
    for some in connection.execute(statement.execution_options(yield_per=MOST_CARRIED)).partitions():
        joined = rainflow.count(np.concatenate([residue, *(_unpacked(row.residue) for row in some)]))
        total = fatigue.added([total, fatigue.histogram(joined.ranges), *(_bins(row) for row in some)])
        residue = joined.residue
    return fatigue.added([total, fatigue.histogram(np.abs(np.diff(residue))) / 2])


def strain_channels(structure: StoredStructure) -> dict[str, Channel]:
    return {name: channel for name, channel in structure.file.channels.items() if channel.quantity == "strain"}


def _of(structure_id: int, name: str) -> ColumnElement[bool]:
    return (rows.c.structure_id == structure_id) & (rows.c.channel == name)


def _packed(values: Array) -> bytes:
    return values.astype("<f4").tobytes()


def _unpacked(content: bytes) -> Array:
    return np.frombuffer(content, "<f4").astype(float)


def _bins(row: Row[Any]) -> Indices:
    found = standalone.simple_decompress(row.bins)
    return np.zeros(0, np.intp) if found is None else found.astype(np.intp)


def _break_at(connection: Connection, structure_id: int, name: str, time_us: int) -> None:
    """Have the residue carried again from the first window at or after a time."""
    own = _of(structure_id, name)
    first_us = connection.scalar(select(func.min(rows.c.start_us)).where(own, rows.c.start_us >= time_us))
    connection.execute(rows.update().where(own, rows.c.start_us == first_us).values(carried=None))


def _carry_all(connection: Connection, structure: StoredStructure, job: int | None = None) -> None:
    """Stop at a window that is still to be counted, or each window of a reprocessed year would carry all the rest."""
    if gauges := strain_channels(structure):
        waiting = windows.earliest_waiting(connection, structure.id, but=job)
        until_us, values = to_us(waiting) if waiting else windows.ALL_TIME[1], dict[str, dict[int, float]]()
        for name, channel in gauges.items():
            values |= _carry(connection, structure.id, name, strength_of(channel), until_us)
        recording.record(connection, structure, values)


def _carry(
    connection: Connection, structure_id: int, name: str, strength: float | None, until_us: int
) -> dict[str, dict[int, float]]:
    """Carry one channel's residue on, and return the values of its series in the windows that it passed."""
    own, start = _of(structure_id, name), rows.c.start_us
    oldest = connection.execute(select(start, rows.c.strength).where(own).order_by(start).limit(1)).first()
    if oldest and oldest.strength != strength:  # The detail has been revised.
        _break_at(connection, structure_id, name, oldest.start_us)
    if (first_us := connection.scalar(select(func.min(start)).where(own, rows.c.carried.is_(None)))) is None:
        return {}
    before = connection.execute(select(rows).where(own, start < first_us).order_by(start.desc()).limit(1)).first()
    residue, closed = (_unpacked(before.carried), before.closed_sum) if before else (np.zeros(0), 0.0)
    total = closed + fatigue.miner_sum(np.abs(np.diff(residue)), strength, 0.5)
    due = select(rows).where(own, start >= first_us, start < until_us).order_by(start).limit(MOST_CARRIED)
    changes, series = [], {}
    for row in connection.execute(due).all():
        bins, joined = _bins(row), rainflow.count(np.r_[residue, _unpacked(row.residue)])
        middles = fatigue.bin_ranges(np.arange(len(bins)) + 0.5)
        damage = row.damage if row.strength == strength else fatigue.miner_sum(middles, strength, bins)
        residue, closed = joined.residue, closed + damage + fatigue.miner_sum(joined.ranges, strength)
        earlier, total = total, closed + fatigue.miner_sum(joined.half_ranges, strength, 0.5)
        cycles = bins.sum() + np.count_nonzero(joined.ranges >= fatigue.SMALLEST_RANGE)
        series[row.start_us] = float(cycles), max(total - earlier, 0), total
        carried = {"damage": damage, "strength": strength, "closed_sum": closed, "carried": _packed(residue)}
        changes.append({"at": row.start_us} | carried)
    if changes:
        connection.execute(rows.update().where(own, start == bindparam("at")), changes)
        _break_at(connection, structure_id, name, max(series) + 1)
    levels = ("cycles", "fatigue", "fatigue_sum") if strength else ("cycles",)
    return {f"{name}.{level}": {at: each[n] for at, each in series.items()} for n, level in enumerate(levels)}
