"""The pages' routes."""

from collections import Counter
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import RedirectResponse
from pydantic import NaiveDatetime
from sqlalchemy import Connection, Select, select

from app.api.access import Caller, Db, RowId, ToView, Viewer
from app.api.bodies import QueryTime
from app.dashboard import policy, windows
from app.dashboard.answers import answers
from app.dashboard.heading import heading
from app.dashboard.rendering import address, page, page_router
from app.db.alerts import alerts
from app.db.core import observations as observation_rows
from app.db.inspections import inspections as inspection_rows
from app.db.monitoring import fits
from app.db.schema import FAR_FUTURE
from app.documents.figures import in_zone
from app.services import fleet, inspections, observations, sensors, tracked
from app.services.alerts import get as get_alert
from app.services.alerts import with_notes
from app.services.errors import NotFound
from app.services.findings import history
from app.services.monitoring import baselines, reports
from app.services.policies import versions
from app.services.series import zeroing
from models.estimators import UNTRAINED

ROWS = 25
STRUCTURE = "/structures/{name}"

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]

router = page_router()


def _one_page(connection: Connection, statement: Select[Any], number: int) -> tuple[list[Any], bool]:
    rows = connection.execute(statement.offset((number - 1) * ROWS).limit(ROWS + 1)).all()
    return list(rows[:ROWS]), len(rows) > ROWS


@router.get("/")
def fleet_page(key: Viewer, database: Db, q: str = "", state: str = "", number: PageNumber = 1) -> Response:
    with database.read() as connection:
        everyone = fleet.standings(connection, key.structures)
    found = fleet.matching(everyone, q, state)
    tally = Counter(condition for each in everyone for condition in each["conditions"])
    shown, more = found[(number - 1) * ROWS : number * ROWS], len(found) > number * ROWS
    shaken = sorted((each for each in found if each["event"] and number == 1), key=lambda each: each["event"]["rank"])
    return page(
        "fleet",
        shaken=shaken,
        most_shaken=ROWS,
        key=key,
        tally=tally,
        shown=shown,
        q=q,
        state=state,
        number=number,
        more=more,
    )


@router.get(STRUCTURE)
def overview_page(structure: ToView, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        context = heading(connection, structure, key)
        channels = sensors.standing(connection, structure, context["standing"])
        found = select(fits.c.id).where(reports.current(fits, structure.id), fits.c.as_found.is_not(None))
        context |= {"has_as_found": bool(connection.scalar(found.limit(1)))}
        context |= {"modes": tracked.mode_table(connection, structure)}
    with in_zone(structure.file.zone):
        return page("overview", **context, answers=answers(structure.file, context["standing"], channels))


@router.get(f"{STRUCTURE}/trends")
def trends_page(structure: ToView, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        modes = tracked.mode_table(connection, structure)
        return page("trends", **heading(connection, structure, key), modes=modes)


@router.get(f"{STRUCTURE}/windows")
def windows_page(
    structure: ToView,
    key: Caller,
    database: Db,
    before: QueryTime = FAR_FUTURE,
    changed: bool = False,
) -> Response:
    with database.read() as connection:
        rows = windows.listing(connection, structure.id, before, ROWS + 1, changed)
        context = {"rows": rows[:ROWS], "more": len(rows) > ROWS, "changed": changed}
        return page("windows", **heading(connection, structure, key), **context, is_latest=before == FAR_FUTURE)


@router.get(f"{STRUCTURE}/window")
def window_at(
    structure: ToView, database: Db, at: QueryTime = FAR_FUTURE, local: Annotated[NaiveDatetime | None, Query()] = None
) -> Response:
    """The window at or last before a time, or else the first. `local` is a time as typed, in the structure's zone."""
    if local and 1 < local.year < FAR_FUTURE.year:
        at = local.replace(tzinfo=structure.file.zone)
    time, ids = observation_rows.c.time, select(observation_rows.c.id).where(observations.is_current(structure.id))
    with database.read() as connection:
        found = connection.scalar(ids.where(time <= at).order_by(time.desc()).limit(1))
        if not (found := found or connection.scalar(ids.order_by(time).limit(1))):
            raise NotFound("this structure has no window yet")
    return RedirectResponse(address(structure.name, f"/windows/{found}"), 303)


@router.get(f"{STRUCTURE}/windows/{{observation_id}}")
def window_page(structure: ToView, observation_id: RowId, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        window = windows.load(connection, structure, observation_id)
        context: dict[str, Any] = {"modes": windows.mode_table(connection, structure, window)}
        context |= heading(connection, structure, key)
        context["channels"] = sensors.in_window(connection, structure.id, window.stored, window.verdict)
        context["wired"] = baselines.at_revision(connection, structure, window.stored.revision).file.channels
        diagram = observations.diagram(connection, observation_id)
    poles = {verdict: len(each["order"]) for verdict, each in diagram["poles"].items()} if diagram else None
    return page("window", **context, window=window, poles=poles, remarks=windows.remarks(window.stored.quality))


@router.get(f"{STRUCTURE}/sensors")
def sensors_page(structure: ToView, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        context = heading(connection, structure, key)
        return page("sensors", **context, channels=sensors.standing(connection, structure, context["standing"]))


@router.get(f"{STRUCTURE}/alerts")
def alerts_page(structure: ToView, key: Caller, database: Db, number: PageNumber = 1) -> Response:
    cleared = select(alerts).where(alerts.c.structure_id == structure.id, alerts.c.cleared_at.is_not(None))
    with database.read() as connection:
        rows, more = _one_page(connection, cleared.order_by(alerts.c.id.desc()), number)
        context = heading(connection, structure, key)
        return page("alerts", **context, cleared=with_notes(connection, rows), more=more, number=number)


@router.get(f"{STRUCTURE}/alerts/{{alert_id}}")
def alert_page(structure: ToView, alert_id: RowId, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        row = get_alert(connection, structure.id, alert_id)
        context = {"alert": with_notes(connection, [row])[0], "entries": _daily(history.life(connection, row))}
        return page("alert", **heading(connection, structure, key), **context)


def _daily(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Newest first, with only the last of each day's revisions."""
    last = {entry["time"].date(): entry for entry in entries if entry["event"] == "revised"}
    return [each for each in reversed(entries) if each["event"] != "revised" or last[each["time"].date()] is each]


@router.get(f"{STRUCTURE}/inspections")
def inspections_page(structure: ToView, key: Caller, database: Db, number: PageNumber = 1) -> Response:
    newest_first = inspections.standing(structure.id).order_by(inspection_rows.c.time.desc(), "id")
    with database.read() as connection:
        rows, more = _one_page(connection, newest_first, number)
        context, visits = heading(connection, structure, key), inspections.with_photos(connection, rows)
    estimates = {each["name"]: each for each in context["standing"].components}
    return page("inspections", **context, visits=visits, estimates=estimates, more=more, number=number)


@router.get(f"{STRUCTURE}/baselines")
def baselines_page(structure: ToView, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        listed = baselines.listing(connection, structure.id)[::-1]
        watched = list(zeroing.subjects(structure.file))
        return page("baselines", **heading(connection, structure, key), baselines=listed, watched=watched)


@router.get(f"{STRUCTURE}/policy")
def policy_page(structure: ToView, key: Caller, database: Db) -> Response:
    with database.read() as connection:
        context = heading(connection, structure, key)
        context["policy"] = versions.overview(connection, structure)
        context["rollback_to"] = policy.rollback_target(connection, structure.id, context["policy"]["version"])
        recent, runs = policy.recent_fallbacks(connection, structure.id), policy.runs(connection, structure.id, ROWS)
    context["pulse"] += str([(run["id"], run["rounds_done"]) for run in runs[:1]])
    return page("policy", **context, recent=recent, runs=runs, untrained=UNTRAINED)
