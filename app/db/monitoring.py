"""Tables from observations onward. Results are never changed: reprocessing marks them superseded and adds new ones."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text, text

from app.db.schema import Id, Json, UtcTime, id_column, metadata, now, structure_column

_CURRENT = text("superseded_at IS NULL")
_ESTIMATED = text("method IS NOT NULL")

# The decision to take the structure from some time on as the reference.
baselines = Table(
    "baselines",
    metadata,
    id_column(),
    structure_column(index=True),
    Column("start", UtcTime, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("reason", Text, nullable=False),
    Column("repaired", Json, nullable=False),  # Components whose known damage is not carried forward.
    Column("note", Text),
    Column("actor", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("rezeroed", Json, nullable=False, server_default="[]"),  # The watched series that take a new zero.
)

OF_MODES = baselines.c.reason != "rezero"
"""Leaves out the rows that only re-zero series, under which the modes keep the baseline that they had."""

# What was learned from a baseline's windows. More of them, late data among them, or a revision gives it another fit.
fits = Table(
    "fits",
    metadata,
    id_column(),
    structure_column(index=True),
    Column("baseline_id", Id, ForeignKey("baselines.id"), nullable=False, index=True),
    Column("first", UtcTime, nullable=False),
    Column("last", UtcTime, nullable=False),
    Column("windows", Integer, nullable=False),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("superseded_at", UtcTime),
    Column("modes", Json, nullable=False),  # One for each track.
    Column("components", Json, nullable=False),
    Column("carried", Json, nullable=False),
    Column("as_found", Json),
    Column("reference", LargeBinary, nullable=False),  # The monitor's arrays that never change, as .npz.
)

# The change test's result for each observation.
verdicts = Table(
    "verdicts",
    metadata,
    id_column(),
    structure_column(),
    Column("time", UtcTime, nullable=False),
    Column("observation_id", Id, ForeignKey("observations.id"), nullable=False),
    Column("fit_id", Id, ForeignKey("fits.id"), nullable=False),
    Column("superseded_at", UtcTime),
    Column("state", Text, nullable=False),
    Column("score", Double),
    Column("limit", Double, nullable=False),
    Column("direction", Text),
    Column("provisional", Boolean, nullable=False),
    Column("details", Json, nullable=False),  # Tracks, their frequencies, the conditions and sensor faults.
    Index(None, "structure_id", "time", unique=True, sqlite_where=_CURRENT, postgresql_where=_CURRENT),
)

reports = Table(
    "reports",
    metadata,
    id_column(),
    structure_column(),
    Column("time", UtcTime, nullable=False),
    Column("fit_id", Id, ForeignKey("fits.id"), nullable=False),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("superseded_at", UtcTime),
    Column("state", Text, nullable=False),
    Column("method", Text),
    Column("fell_back", Boolean, nullable=False),
    Column("summary", Json, nullable=False),
    Column("components", LargeBinary, nullable=False),  # One app.formats.report.RECORD for each of the fit's.
    Index(None, "structure_id", "time", unique=True, sqlite_where=_CURRENT, postgresql_where=_CURRENT),
    Index("ix_reports_all", "structure_id", "id"),
    Index("ix_reports_estimated", "structure_id", "created_at", sqlite_where=_ESTIMATED, postgresql_where=_ESTIMATED),
)

# The monitor as it stood after a window: the latest, to go on from, and a few older ones to replay from.
snapshots = Table(
    "snapshots",
    metadata,
    id_column(),
    structure_column(index=True),
    Column("fit_id", Id, ForeignKey("fits.id"), nullable=False),
    Column("time", UtcTime, nullable=False),
    Column("windows", Integer, nullable=False),  # All that have been judged.
    Column("curve", Json),  # Frequency against temperature.
    Column("memory", Json, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)

progress = Table(
    "progress",
    metadata,
    structure_column(primary_key=True),
    Column("newest", UtcTime),  # The latest observation ever judged. Earlier ones raise only damage alerts.
    Column("replay_from", UtcTime),  # Put off while older windows are still being identified.
    Column(
        "kept_until", UtcTime
    ),  # Results up to here are an earlier release's, and stand while the monitor is rebuilt.
)
