"""The Series page: a table of every series with a sketch of each, and charts of the one that is chosen."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response
from sqlalchemy import Connection

from app.api.access import Caller, Db, ToView
from app.api.routing import Json
from app.dashboard import trends
from app.dashboard.downloads import csv_file
from app.dashboard.heading import heading
from app.dashboard.meanings import meaning
from app.dashboard.pages import STRUCTURE, PageNumber
from app.dashboard.periods import Asked, AskedPeriod
from app.dashboard.rendering import page, page_router
from app.db.schema import from_us, to_us
from app.formats.series import Series
from app.services import alerts
from app.services.periods import Period
from app.services.samples.intervals import Interval
from app.services.series import catalogue, store
from app.services.series.store import ALWAYS, DAY_US
from app.services.series.words import amount, printed
from app.services.structures import StoredStructure
from models.series.bins import Records, binned, points_of
from models.series.steps import HOUR_US, interpolate

ROWS = 60
SKETCH_BINS, CHART_BINS = 120, 1500
WIDTHS_US = [minutes * HOUR_US // 60 for minutes in (1, 5, 15, 60, 180, 360)] + [DAY_US * 2**n for n in range(12)]

SeriesName = Annotated[str, Query(max_length=500)]

router = page_router(STRUCTURE)


def _by_urgency(connection: Connection, structure: StoredStructure) -> list[Series]:
    """Those with an open alert come first, so that none is left to a later page; then those that could raise one."""
    limits = structure.file.limits
    passed, changed = (alerts.open_subjects(connection, structure.id, kind) for kind in ("limit", "change"))
    levels = {(limit.series, limit.level if name in passed else "") for name, limit in limits.items()}

    def urgency(series: Series) -> tuple[bool, ...]:
        alarm, warning, limited = ((series.name, level) in levels for level in ("alarm", "warning", ""))
        has_changed = series.watched and (series.subject or series.name) in changed
        return alarm, warning, has_changed, limited or series.watched

    return sorted(catalogue.listed(connection, structure), key=urgency, reverse=True)


def _shown(everyone: Sequence[Series], group: str, text: str, number: int) -> tuple[list[Series], bool]:
    found = [each for each in everyone if group in ("", each.group) and text.casefold() in each.name.casefold()]
    return found[(number - 1) * ROWS : number * ROWS], len(found) > number * ROWS


def _period(connection: Connection, structure_id: int, names: Sequence[str], asked: Asked) -> Interval:
    """What was asked for, cut down to the days that have values."""
    first, last = store.extent(connection, structure_id, names)
    end = min(to_us(asked.end), last) if asked.end else last
    start = to_us(asked.start) if asked.start else end - asked.days * DAY_US if asked.days else first
    return max(start, first), max(start, first, end)


def _width_us(period: Interval, most: int) -> int:
    return next((width for width in WIDTHS_US if period[1] - period[0] <= most * width), WIDTHS_US[-1])


@router.get("/series")
def series_page(
    structure: ToView, key: Caller, database: Db, group: str = "", q: str = "", number: PageNumber = 1
) -> Response:
    with database.read() as connection:
        everyone = _by_urgency(connection, structure)
        shown, more = _shown(everyone, group, q, number)
        context, rows = heading(connection, structure, key), catalogue.described(connection, structure, shown)
    context["pulse"] += str(max((row["last"]["time"] for row in rows if row["last"]), default=""))
    groups = list(dict.fromkeys(each.group for each in everyone))
    context |= {"amount": amount, "printed": printed}
    return page("series", **context, rows=rows, groups=groups, group=group, q=q, number=number, more=more)


@router.get("/data/sketches")
def get_sketches(
    structure: ToView, database: Db, asked: AskedPeriod, group: str = "", q: str = "", number: PageNumber = 1
) -> Json:
    with database.read() as connection:
        names = [each.name for each in _shown(_by_urgency(connection, structure), group, q, number)[0]]
        period = _period(connection, structure.id, names, asked)
        width_us = _width_us(period, SKETCH_BINS)
        found = store.bins(connection, structure.id, names, period, width_us)
    sketches = [
        {"name": name, "whole": catalogue.as_json(binned(bins, ALWAYS[1]))[0]} | _columns(bins, width_us)
        for name, bins in found.items()
        if len(bins)
    ]
    return Json({"from": period[0] / 1e6, "to": period[1] / 1e6, "sketches": sketches})


def _columns(bins: Records, width_us: int) -> dict[str, Any]:
    return {"x": (bins["time_us"] + width_us // 2) / 1e6} | {
        name: bins[name].copy() for name in ("mean", "low", "high")
    }


@router.get("/data/series")
def get_chart(structure: ToView, database: Db, asked: AskedPeriod, series: SeriesName) -> Json:
    own = catalogue.named(structure, series)
    names = [own.name, store.corrected(own.name)]
    thermometers = [name for name, each in structure.file.environment.items() if each.quantity == "temperature"]
    with database.read() as connection:
        period = _period(connection, structure.id, [own.name], asked)
        whole = store.summaries(connection, structure.id, [own.name], period).get(own.name)
        width_us = _width_us(period, CHART_BINS) if whole and whole.count > CHART_BINS else 1
        found = store.bins(connection, structure.id, {*names, *thermometers}, period, width_us)
        marks = trends.marks(connection, structure.id, Period(*map(from_us, period)), own.name)
        (described,) = catalogue.described(connection, structure, [own])
    measured, corrected = (found[name] for name in names)
    read = [_at(found[name], measured) for name in thermometers if name != own.name]
    temperatures = np.ma.masked_invalid(read).mean(axis=0).filled(np.nan) if read and len(measured) else []
    charts = {"measured": _columns(measured, width_us), "corrected": _columns(corrected, width_us)}
    described |= {"unit": printed(own.unit), "meaning": meaning(own)}
    return Json(described | charts | {"temperatures_c": temperatures, "marks": marks, "width_s": width_us // 10**6})


def _at(readings: Records, bins: Records) -> Any:
    points = points_of(dict(zip(readings["time_us"].tolist(), readings["mean"].tolist(), strict=True)))
    return interpolate(points, bins["time_us"])


@router.get("/series.csv")
def download_series(structure: ToView, database: Db, asked: AskedPeriod, series: SeriesName) -> Response:
    """Every value of the period. Corrected ones are worked out hourly, so they may have rows of their own."""
    import pyarrow as pa  # Arrow is large, and most servers never need it.

    name = catalogue.named(structure, series).name
    names = {"value": name, "corrected": store.corrected(name)}
    with database.read() as connection:
        found = store.points(connection, structure.id, names.values(), _period(connection, structure.id, [name], asked))
    times_us = np.union1d(*(own["time_us"] for own in found.values()))
    columns = {title: np.full(len(times_us), np.nan) for title in names}
    for title, own in names.items():
        columns[title][np.searchsorted(times_us, found[own]["time_us"])] = found[own]["value"]
    return csv_file([{"time": pa.array(times_us, pa.timestamp("us", "UTC"))} | columns], f"{structure.name} {name}")
