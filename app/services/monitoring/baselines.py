"""Baselines: when each applies, when a new one starts, and the damage that it carries forward."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, Text, cast, func, select

from app.db.core import observations
from app.db.monitoring import OF_MODES, baselines, fits
from app.db.schema import EPOCH, MICROSECOND, now, to_us
from app.errors import FormatError
from app.formats.structure import Structure, parse_structure
from app.services import audit, jobs, structures
from app.services.findings import carrying
from app.services.monitoring.wiring import same_sensors
from app.services.observations import is_current
from app.services.series import asking, zeroing
from app.services.structures import StoredStructure
from models.monitor.spans import FIRST_WINDOWS

MOST_CARRIED = 0.95
SERVICE = "service"

Reason = Literal["first", "repair", "works", "sensors", "revision", "other", "rezero"]
FIT_FIELDS = [column for column in fits.c if column.name not in ("reference", "as_found", "structure_id")]


@dataclass(frozen=True)
class Period:
    """A baseline and the time that it governs: from its start until the next one's."""

    baseline: Row[Any]
    end: datetime | None
    previous: "Period | None"

    def back_to(self, baseline_id: int | None) -> Iterator[Row[Any]]:
        """This baseline and those before it, as far as the one after that."""
        period: Period | None = self
        while period and period.baseline.id != baseline_id:
            yield period.baseline
            period = period.previous


def starts_afresh(period: Period, since_id: int) -> bool:
    """Whether a monitor that was last used under an earlier baseline is of no use under this one."""
    return any(each.reason in ("first", "sensors") for each in period.back_to(since_id))


def expected_changes(period: Period, since_id: int) -> list[str] | None:
    """The parts that were repaired since an earlier baseline, or None if any change at all is to be accepted."""
    since = list(period.back_to(since_id))
    return None if any(each.reason == "other" for each in since) else [name for each in since for name in each.repaired]


def at_revision(connection: Connection, structure: StoredStructure, revision: int) -> StoredStructure:
    if revision == structure.revision:
        return structure
    file = parse_structure(structures.document(connection, structure.id, revision))
    return replace(structure, revision=revision, digest=f"{structure.digest}@{revision}", file=file)


def files(connection: Connection, structure: StoredStructure) -> Callable[[int], Structure]:
    """Return a function that gives the file of any revision."""
    return cache(lambda revision: at_revision(connection, structure, revision).file)


def in_force(connection: Connection, structure_id: int) -> list[Period]:
    """The baselines in time order. One that starts at or before an older one takes its place."""
    kept: list[Row[Any]] = []
    made = select(baselines).where(baselines.c.structure_id == structure_id, OF_MODES)
    for row in connection.execute(made.order_by("id")):
        kept = [older for older in kept if older.start < row.start] + [row]
    found: list[Period] = []
    for row, following in zip(kept, [*kept[1:], None], strict=False):
        found.append(Period(row, following.start if following else None, found[-1] if found else None))
    return found


def structure_in(
    connection: Connection, structure: StoredStructure, periods: list[Period], period: Period
) -> StoredStructure:
    """The latest revision that holds for a period: the last before one that needed a baseline of its own."""
    own = period.baseline
    later = (
        each.baseline
        for each in periods
        if each.baseline.id > own.id and each.baseline.reason in ("revision", "sensors")
    )
    revision = next((each.revision - 1 for each in later if each.revision > own.revision), structure.revision)
    return at_revision(connection, structure, revision)


def current_fit(connection: Connection, baseline_id: int) -> Row[Any] | None:
    statement = select(*FIT_FIELDS).where(fits.c.baseline_id == baseline_id, fits.c.superseded_at.is_(None))
    return connection.execute(statement.order_by(fits.c.id.desc()).limit(1)).first()


def periods(connection: Connection, structure_id: int) -> list[tuple[datetime, datetime | None]]:
    """The times of the first and last window of every baseline. One that is still learning has no last."""
    learned = connection.execute(select(fits.c.first, fits.c.last).where(fits.c.structure_id == structure_id))
    spans: list[tuple[datetime, datetime | None]] = [(first, last) for first, last in learned]
    spans = list(dict(sorted(spans)).items())  # A baseline that has grown has a fit for each size.
    standing = in_force(connection, structure_id)
    if not standing:
        return [(EPOCH, None)]
    return spans + ([] if current_fit(connection, standing[-1].baseline.id) else [(standing[-1].baseline.start, None)])


def start(
    connection: Connection,
    structure_id: int,
    reason: Reason,
    actor: str,
    *,
    time: datetime | None = None,
    repaired: Sequence[str] = (),
    rezeroed: zeroing.Rezeroed = (),
    note: str | None = None,
) -> Row[Any]:
    """Start a baseline, and have everything from then on judged against it.

    Args:
        reason: With `rezero`, only the `rezeroed` series are judged against it.
        time: By default now, so that data from before a repair cannot become its reference by arriving late.
        repaired: Their damage alerts are closed. All others stay open.
        rezeroed: The gauges and cables whose level is accepted. All others keep their reference and their alerts.
    """
    structure = structures.lock(connection, structure_id)
    parts = structure.file.all_components().keys() | carrying.repairable(connection, structure_id)
    if unknown := set(repaired) - parts:
        raise FormatError(f"repaired: the structure has no component {min(unknown)!r}")
    series = zeroing.named(structure.file, rezeroed)
    if reason == "rezero" and (repaired or not series):
        raise FormatError("reason: re-zeroing alone takes at least one gauge or cable, and no repaired part")
    keep_up(connection, structure)
    time = time or max(now(), _after_latest(connection, structure))
    row = _add(connection, structure, time, reason, actor, repaired, series, note)
    carrying.close_repaired(connection, structure_id, repaired, time, actor, note)
    audit.record(connection, actor, "baseline.started", structure.name, baseline=row.id, reason=reason)
    if reason != "rezero":
        jobs.enqueue(connection, jobs.MONITOR, structure_id, since=time)
    asking.after_values(connection, structure, dict.fromkeys(series, to_us(time)))
    return row


def keep_up(connection: Connection, structure: StoredStructure) -> None:
    """Give a structure its first baseline, or one that its latest revision calls for. It must be locked.

    Most revisions call for none. One does if most of its sensors are new, or if a survey has changed the known damage.
    So does one that puts a channel on a cable, whose harmonics are then no longer among the modes.
    """
    standing = in_force(connection, structure.id)
    if not standing:
        _add(connection, structure, EPOCH, "first", SERVICE)
        return
    last = standing[-1].baseline
    if heard := _last_with_cables(connection, structure, last.start):
        _add(connection, structure, heard + MICROSECOND, "sensors", SERVICE)
        return
    if last.revision == structure.revision:
        return
    old, new = at_revision(connection, structure, last.revision).file, structure.file
    is_rewired = 2 * len(same_sensors(old, new)) < len(new.modal_channels)
    if is_rewired or (_known_damage(old) != _known_damage(new) and current_fit(connection, last.id)):
        time = max(_after_latest(connection, structure, before_revision=True), last.start)
        _add(connection, structure, time, "sensors" if is_rewired else "revision", SERVICE)


def _last_with_cables(connection: Connection, structure: StoredStructure, start: datetime) -> datetime | None:
    """If a baseline began with modes from channels that are now left to their cables, the last such window."""
    if structure.file.has_model or not (on_cables := structure.file.cable_channels):
        return None

    def has_cables(row: Row[Any, Any]) -> bool:
        return any(on_cables.intersection(mode.get("shape") or ()) for mode in row.modes)

    time = observations.c.time
    windows = select(time, observations.c.modes).where(is_current(structure.id), time >= start)
    if not any(map(has_cables, connection.execute(windows.order_by(time).limit(FIRST_WINDOWS)).all())):
        return None
    with connection.execute(windows.order_by(time.desc()).execution_options(yield_per=100)) as newest_first:
        return next(row.time for row in newest_first if has_cables(row))


def _known_damage(file: Structure) -> dict[str, float]:
    return {name: each.initial_damage for name, each in file.all_components().items() if each.initial_damage}


def _after_latest(connection: Connection, structure: StoredStructure, before_revision: bool = False) -> datetime:
    statement = select(func.max(observations.c.time)).where(is_current(structure.id))
    if before_revision:
        statement = statement.where(observations.c.revision < structure.revision)
    latest = connection.scalar(statement)
    return latest + MICROSECOND if latest else EPOCH


def _add(
    connection: Connection,
    structure: StoredStructure,
    time: datetime,
    reason: Reason,
    actor: str,
    repaired: Sequence[str] = (),
    rezeroed: Sequence[str] = (),
    note: str | None = None,
) -> Row[Any]:
    """One that takes the place of others takes over their repairs, and their new sensors."""
    standing = [] if reason == "rezero" else in_force(connection, structure.id)
    replaced = [each.baseline for each in standing if each.baseline.start >= time]
    repaired = list(dict.fromkeys([*(name for each in replaced for name in each.repaired), *repaired]))
    if any(each.reason == "sensors" and each.revision == structure.revision for each in replaced):
        reason = "sensors"
    row: dict[str, Any] = {"start": time, "reason": reason, "actor": actor, "note": note}
    row |= {"repaired": list(repaired), "rezeroed": list(rezeroed)}
    statement = baselines.insert().values(**row, structure_id=structure.id, revision=structure.revision)
    return connection.execute(statement.returning(baselines)).one()


def carrying_damage(structure: StoredStructure, known: dict[str, float]) -> StoredStructure:
    """The structure with the carried damage as its initial damage."""
    return replace(structure, file=_with_initial_damage(structure.file, known)) if known else structure


def carried(connection: Connection, structure: StoredStructure, period: Period) -> dict[str, float]:
    """The damage that the period's baseline holds, where it differs from the file's.

    It comes from the record of damage, so a mere suspect is not carried. A changed `initial_damage` overrides it.
    """
    new, file_at = structure.file.all_components(), files(connection, structure)

    @cache
    def unsurveyed_since(revision: int) -> set[str]:
        old = file_at(min(revision, structure.revision)).all_components()
        return {name for name in old.keys() & new if old[name].initial_damage == new[name].initial_damage}

    known: dict[str, float] = {}
    for earlier in period.back_to(None):
        known |= {name: 0.0 for name in earlier.repaired if name in unsurveyed_since(earlier.revision)}
    for name, figures in carrying.in_baseline(connection, structure.id, period.baseline.start, period.end).items():
        if name in unsurveyed_since(figures.get("revision", period.baseline.revision)):
            known[name] = round(min(figures["damage"], MOST_CARRIED), 4)
    return known


def usable(structure_id: int, start: datetime, end: datetime | None) -> Select[Any]:
    """The times of the observations that have any mode, which are those that count towards a baseline."""
    statement = select(observations.c.time).where(is_current(structure_id), observations.c.time >= start)
    statement = statement.where(cast(observations.c.modes, Text) != "[]")
    return statement.where(observations.c.time < end) if end else statement


def _with_initial_damage(file: Structure, known: dict[str, float]) -> Structure:
    components = {
        name: component.model_copy(update={"initial_damage": known[name]}) if name in known else component
        for name, component in file.all_components().items()
    }
    return file.model_copy(update={"components": components})


def listing(connection: Connection, structure_id: int) -> list[dict[str, Any]]:
    """Every baseline that there has been, oldest first, each with what was learned from it."""
    ends = {period.baseline.id: period.end for period in in_force(connection, structure_id)}
    items = []
    for row in connection.execute(select(baselines).where(baselines.c.structure_id == structure_id).order_by("id")):
        fit = current_fit(connection, row.id)
        fields = {name: value for name, value in row._asdict().items() if name != "structure_id"}
        extent = {"start": None if row.start == EPOCH else row.start, "end": ends.get(row.id)}
        items.append(fields | extent | {"in_force": row.id in ends, "fit": fit._asdict() if fit else None})
    return items
