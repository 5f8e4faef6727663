"""Starting runs of self-training, on request and where the weights in use keep failing."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Integer, Select, cast, exists, func, select

from app.db import core
from app.db.database import Database
from app.db.monitoring import reports
from app.db.policies import policies
from app.db.schema import now
from app.services import audit, jobs, structures
from app.services.errors import Conflict
from app.services.policies import versions
from app.services.structures import StoredStructure
from app.settings import Settings
from models.estimators import UNTRAINED

TRAIN, SCHEDULE = "train", "schedule"
# Training has a reason when `bayes` had to answer in this share of so many of the latest reports.
FALLBACK_SHARE, LATEST_REPORTS = 0.2, 240


def request(connection: Connection, structure_id: int, actor: str, method: str | None = None) -> int:
    """Start a run and return its id. If one is in progress, that is the run, and a failed job of it is tried again."""
    structure = structures.lock(connection, structure_id)
    if not _is_trainable(structure):
        raise Conflict(f"{structure.name} has no model with components and channels, so there is nothing to train for")
    versions.retire_unfit(connection, structure)
    running = connection.execute(select(*policies.c["id", "method"]).where(*in_progress(structure_id))).first()
    if running and method not in (None, running.method):
        raise Conflict(f"run {running.id} is still training {running.method}, and a structure has one run at a time")
    if running:
        run_id = running.id
    else:
        method = method or versions.trained_method(connection, structure_id)
        parent = versions.version_in_use(connection, structure, method)
        row = {"revision": structure.revision, "method": method, "parent": parent, "actor": actor}
        statement = policies.insert().values(structure_id=structure_id, state="training", **row)
        run_id = connection.execute(statement.returning(policies.c.id)).scalar_one()
        audit.record(connection, actor, "policy.training_started", structure.name, run=run_id, method=method)
    jobs.enqueue(connection, TRAIN, structure_id, queue="train")
    return run_id


def schedule_training(database: Database, settings: Settings) -> None:
    """Start a run for each structure that often needs the fallback, and has had no run for an interval."""
    if not settings.train_every_days:
        return
    since = now() - timedelta(days=settings.train_every_days)
    with database.read() as connection:
        due = connection.scalars(_overdue(since)).all()

    def start(connection: Connection, structure: StoredStructure) -> None:
        is_due = connection.scalar(_overdue(since).where(core.structures.c.id == structure.id))  # Another may be first.
        is_free = versions.method_in_use(connection, structure.id) not in UNTRAINED
        is_free = is_free and not versions.is_pinned(connection, structure.id)
        if is_due and is_free and _is_trainable(structure):
            request(connection, structure.id, SCHEDULE)

    structures.each_locked(database, due, start)


def _is_trainable(structure: StoredStructure) -> bool:
    return bool(structure.file.has_model and structure.file.all_components() and structure.file.modal_channels)


def _overdue(since: datetime) -> Select[Any]:
    """The structures with estimates both before and after `since`, no run after, and a reason for one. It reads the
    same few rows for each, however long their histories are.
    """
    own = core.structures.c.id
    first, last = (
        select(end(reports.c.created_at)).where(reports.c.structure_id == own, reports.c.method.is_not(None))
        for end in (func.min, func.max)
    )
    recent = (policies.c.created_at > since) | (policies.c.state == "training")
    has_run = exists().where(policies.c.structure_id == own, recent)
    estimated = reports.c.structure_id == own, reports.c.method.is_not(None)
    latest = select(reports.c.fell_back).where(*estimated).order_by(reports.c.created_at.desc()).limit(LATEST_REPORTS)
    fell_back = latest.correlate(core.structures).subquery().c.fell_back
    fails_often = select(func.avg(cast(fell_back, Integer))).scalar_subquery() >= FALLBACK_SHARE
    is_watched = first.scalar_subquery() <= since, last.scalar_subquery() > since
    return select(own).where(*is_watched, ~has_run, fails_often).order_by(own)


def in_progress(structure_id: int) -> tuple[Any, ...]:
    return policies.c.structure_id == structure_id, policies.c.state == "training"
