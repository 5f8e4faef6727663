"""Adding a structure or revising it: the model is checked, and whatever the change affects is set going."""

from typing import Any

from sqlalchemy import Connection, select

from app.db.database import Database
from app.db.monitoring import OF_MODES
from app.db.monitoring import baselines as baseline_rows
from app.errors import TooLarge
from app.formats.structure import Structure, parse_structure
from app.services import alerts, audit, fatigue, jobs, observations, preparations, solving, structures
from app.services.errors import Conflict
from app.services.monitoring import baselines
from app.services.samples import layouts, windows
from app.services.series import renaming, upkeep
from app.services.structures import StoredStructure

MAX_WINDOW_SAMPLES = 100_000_000


def revise(
    database: Database, file: Structure, actor: str = audit.COMMAND_LINE, sent: bytes = b""
) -> tuple[StoredStructure, bool]:
    """Store the file as the next revision unless it is the current one, and say whether it was new.

    Args:
        sent: A digest of the body that it came in, by which `structures.revision_sent_as` will know it again.
    """
    if (size := round(file.window_s * sum(map(file.rate_of, file.channels)))) > MAX_WINDOW_SAMPLES:
        raise TooLarge(f"window_s: a window of {size} samples is past the limit of {MAX_WINDOW_SAMPLES}")
    with database.read() as connection:
        current = structures.find(connection, file.name)
    modes = None
    if file.has_model and not (current and current.file.model_digest == file.model_digest):
        modes = _checked(file)
    with database.write() as connection:
        structure, changed = _save(connection, file, actor)
        if modes:
            preparations.keep(connection, structure.id, solving.MODES, solving.modes_digest(file), modes)
        structures.note_sent(connection, structure, sent)
    return structure, changed


def _checked(file: Structure) -> bytes | None:
    """Refuse a model that cannot be solved. Return a large one's modes, which are worth keeping."""
    if solving.is_large(file):
        return solving.packed_modes(file)
    from app.formats.frame import build_frame  # SciPy would add half a second to every start.

    build_frame(file)
    return None


def _save(connection: Connection, file: Structure, actor: str) -> tuple[StoredStructure, bool]:
    structure, changed = structures.save(connection, file, actor)
    if changed and structure.revision > 1:
        windows.make_complete(connection, structure)
        for latest in observations.current(connection, structure, newest_first=True, limit=1):
            jobs.enqueue(connection, jobs.MONITOR, structure.id, since=latest.time)
        before = parse_structure(structures.document(connection, structure.id, structure.revision - 1))
        _follow_renames(connection, structure, before)
        for channel in before.channels.keys() - file.channels.keys():
            alerts.clear(connection, structure.id, "sensor", channel)
        for alert in alerts.uncleared(connection, structure.id, "sensor").values():
            if alert.details.get("cable") in before.cables.keys() - file.cables.keys():
                alerts.clear(connection, structure.id, "sensor", alert.subject)
        upkeep.after_revision(connection, structure, before)
    return structure, changed


def _follow_renames(connection: Connection, structure: StoredStructure, before: Structure) -> None:
    """A renamed channel, gauge or cable keeps its series and alerts, and a channel its cycles."""
    channels = layouts.renames(before.channels, structure.file.channels)
    fatigue.rename(connection, structure.id, renaming.with_room(channels, structure.revision))
    renaming.follow(connection, structure, before, channels)


def undo(connection: Connection, structure_id: int, revision: int, actor: str) -> StoredStructure:
    """Store the file from before the latest revision as the next one, and go back to the baseline that it had.

    Args:
        revision: The one to undo. Naming it keeps a repeated request from undoing the undoing.
    """
    structure = structures.lock(connection, structure_id)
    if revision != structure.revision or revision == 1:
        why = "the first" if revision == 1 else f"not the latest, which is {structure.revision}"
        raise Conflict(f"revision {revision} cannot be undone, as it is {why}")
    made = select(baseline_rows).where(baseline_rows.c.structure_id == structure_id).order_by(baseline_rows.c.id)
    history = connection.execute(made.where(OF_MODES)).all()
    restored, _ = _save(connection, parse_structure(structures.document(connection, structure_id, revision - 1)), actor)
    earlier, caused = ([row for row in history if (row.revision == revision) == own] for own in (False, True))
    if earlier and caused and all(row.actor == baselines.SERVICE for row in caused):
        note = f"Revision {revision} was undone."
        baselines.start(connection, structure_id, earlier[-1].reason, actor, time=earlier[-1].start, note=note)
    return restored


def differences(old: Structure, new: Structure) -> list[dict[str, Any]]:
    """Each field of the file that differs: the names `added`, `removed` and `changed` in it, or its two values."""
    before, after = (
        file.model_dump(mode="json", exclude={"name", "components", "matrices"})
        | {"matrices": file.matrices.model_dump() if file.matrices else {}}
        | {"components": {name: each.model_dump() for name, each in file.all_components().items()}}
        for file in (old, new)
    )
    found: list[dict[str, Any]] = []
    for field, was in before.items():
        now = after[field]
        if isinstance(was, dict) and isinstance(now, dict) and was != now:
            names = {
                "added": [name for name in now if name not in was],
                "removed": [name for name in was if name not in now],
                "changed": [name for name in was if name in now and was[name] != now[name]],
            }
            found.append({"field": field, "count_before": len(was)} | names)
        elif was != now:
            found.append({"field": field, "before": was, "after": now})
    return found
