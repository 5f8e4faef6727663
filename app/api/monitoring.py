"""Damage reports, change verdicts and baselines."""

from functools import cache, partial
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Row, Table, select

from app.api.access import Caller, Db, ToManage, ToView
from app.api.bodies import QueryTime
from app.api.routing import Json, Page, Paging, structure_router
from app.db import monitoring
from app.db.schema import EPOCH, from_us, to_us
from app.formats.documents import Name, Time
from app.services import audit, jobs
from app.services.errors import NotFound
from app.services.monitoring import baselines, reports
from app.services.series import asking, standing
from app.services.times import check_plausible

router = structure_router("Damage")

# A page of whole reports holds at most about this many components.
COMPONENTS_IN_A_PAGE = 50_000


class NewBaseline(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Literal["repair", "works", "sensors", "revision", "other", "rezero"] | None = Field(
        None, description="By default `other`; but with `rezeroed` it is `rezero`, or `repair` if parts are `repaired`."
    )
    start: Time | None = Field(None, description="By default now.")
    repaired: list[Name] = Field([], description="Their damage alerts close, and their loss is not carried forward.")
    rezeroed: list[Name] | Literal["all"] = Field(
        [], description="The gauges and cables whose present level is accepted. The others keep their alerts."
    )
    note: str | None = Field(None, max_length=10_000, pattern=r"^[^\x00]*$")


class Reprocessing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: Time = EPOCH


def _within(table: Table, start: QueryTime | None, end: QueryTime | None, page: Page) -> list[ColumnElement[bool]]:
    bounds = [table.c.time >= start] if start else []
    bounds += [table.c.time < end] if end else []
    return bounds + ([table.c.time > from_us(page.cursor)] if page.cursor is not None else [])


def _time_cursor(row: Row[Any]) -> int:
    return to_us(row.time)


@router.get("/damage")
def latest_damage(structure: ToView, database: Db, at: QueryTime | None = None) -> Json:
    """The latest damage report, or the one that stood at a time. Its state is `learning` before there is one."""
    with database.read() as connection:
        report = reports.latest(connection, structure, at)
        state = standing.state(connection, structure, report, at)
    return Json(report | {"last_state" if "last_state" in report else "state": state})


@router.get("/damage/history")
def damage_history(
    structure: ToView,
    database: Db,
    page: Paging,
    start: QueryTime | None = None,
    end: QueryTime | None = None,
    components: Annotated[bool, Query(description="False leaves out each report's components.")] = True,
    superseded: Annotated[bool, Query(description="True gives the reports that reprocessing has replaced.")] = False,
) -> Json:
    """All damage reports, oldest first."""
    table = monitoring.reports
    if components:
        page = Page(page.cursor, min(page.limit, COMPONENTS_IN_A_PAGE // (len(structure.file.all_components()) + 1)))
    with database.read() as connection:
        names = cache(partial(reports.component_names, connection))

        def as_json(row: Row[Any]) -> dict[str, Any]:
            return reports.report_json(structure, row, names(row.fit_id) if components else None)

        if superseded:
            replaced = table.c.structure_id == structure.id, table.c.superseded_at.is_not(None)
            statement = select(table).where(*replaced, *_within(table, start, end, Page(None, 0)))
            return page.of_rows(connection, statement, table.c.id, as_json)
        statement = select(table).where(reports.current(table, structure.id), *_within(table, start, end, page))
        rows = connection.execute(statement.order_by(table.c.time).limit(page.limit + 1)).all()
        return page.answer(rows, _time_cursor, as_json)


@router.get("/damage/component")
def component_history(
    structure: ToView,
    database: Db,
    page: Paging,
    component: Name,
    start: QueryTime | None = None,
    end: QueryTime | None = None,
) -> Json:
    """One component's entry in every report, oldest first."""
    bounds = _within(monitoring.reports, start, end, page)
    with database.read() as connection:
        found = reports.component_history(connection, structure.id, component, *bounds, limit=page.limit + 1)
    if not found and component not in structure.file.all_components():
        raise NotFound(f"the structure has no component {component!r}")
    return page.answer(found, lambda entry: to_us(entry["time"]), lambda entry: entry)


@router.get("/damage/as-found")
def damage_as_found(
    structure: ToView, database: Db, baseline: Annotated[int | None, Query(ge=1, lt=2**63)] = None
) -> Json:
    """How far a baseline itself falls short of the model, allowing for material scatter. It raises no alert."""
    with database.read() as connection:
        return Json(reports.as_found(connection, structure, baseline))


@router.get("/verdicts")
def list_verdicts(
    structure: ToView, database: Db, page: Paging, start: QueryTime | None = None, end: QueryTime | None = None
) -> Json:
    """Each window's tracked frequencies, raw and corrected for weather, and the change test's verdict. Oldest first."""
    table = monitoring.verdicts
    statement = select(table).where(reports.current(table, structure.id), *_within(table, start, end, page))
    with database.read() as connection:
        rows = connection.execute(statement.order_by(table.c.time).limit(page.limit + 1)).all()
    return page.answer(rows, _time_cursor, reports.verdict_json)


@router.get("/baselines")
def list_baselines(structure: ToView, database: Db) -> Json:
    """Every baseline that there has been, oldest first, with the tracked modes learned from it."""
    with database.read() as connection:
        return Json({"items": baselines.listing(connection, structure.id), "next": None})


@router.post("/baselines", status_code=201)
def start_baseline(structure: ToManage, key: Caller, database: Db, body: NewBaseline) -> Json:
    """Take the structure from a time on as the new reference, carrying its unrepaired damage forward."""
    if body.start:
        check_plausible(body.start, "start")
    with database.write() as connection:
        details = body.model_dump(exclude={"reason", "start"})
        reason = body.reason or ("other" if not body.rezeroed else "repair" if body.repaired else "rezero")
        baselines.start(connection, structure.id, reason, key.actor, time=body.start, **details)
        return Json(baselines.listing(connection, structure.id)[-1], status_code=201)


@router.post("/reprocess", status_code=202)
def reprocess(structure: ToManage, key: Caller, database: Db, body: Reprocessing) -> Json:
    """Judge the observations from a time on again, with today's policy. The reports that it replaces are kept."""
    with database.write() as connection:
        jobs.enqueue(connection, jobs.MONITOR, structure.id, since=body.start, priority=jobs.BACKFILL)
        asking.again(connection, structure, body.start)
        audit.record(connection, key.actor, "structure.reprocessed", structure.name, start=body.start)
    return Json({"start": body.start}, status_code=202)
