"""When each watched series takes a new zero. Only a person gives it one, by naming it in a baseline."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, select

from app.db.monitoring import baselines
from app.errors import FormatError
from app.formats.structure import Structure

Rezeroed = Sequence[str] | Literal["all"]


def subjects(file: Structure) -> dict[str, str]:
    """The watched series, by the name that their `change` alerts have: a gauge's, a cable's, or their own."""
    return {series.subject or name: name for name, series in file.series.items() if series.watched}


def named(file: Structure, rezeroed: Rezeroed) -> list[str]:
    """The series that are meant, each given by its own name or by its subject."""
    watched = subjects(file)
    if rezeroed == "all":
        return list(watched.values())
    known = {name: name for name in watched.values()} | watched
    if unknown := set(rezeroed) - known.keys():
        raise FormatError(f"rezeroed: the structure watches no gauge, cable or series called {min(unknown)!r}")
    return list(dict.fromkeys(known[name] for name in rezeroed))


def zeroes(connection: Connection, structure_id: int, name: str) -> list[Row[Any]]:
    """The baselines that re-zero a series, in time order.

    One that starts at or before an older one takes its place, but only if both name the series.
    """
    kept: list[Row[Any]] = []
    made = select(*baselines.c["start", "reason", "rezeroed"]).where(baselines.c.structure_id == structure_id)
    for row in connection.execute(made.order_by(baselines.c.id)):
        if name in row.rezeroed:
            kept = [older for older in kept if older.start < row.start] + [row]
    return kept
