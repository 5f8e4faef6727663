"""`kingpost event`: the figures of an earthquake or an impact, from a file."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from app.cli.options import NEW_FILE, echo_json, json_option
from app.cli.reading import reading_options, stationxml_option
from app.cli.records import record_options
from app.errors import FormatError
from app.formats.event import figures_of
from app.formats.event_summary import Figures, sentences
from app.formats.records import ReadOptions, Record, read_record
from app.formats.records.declared import read_as_declared
from app.formats.records.matching import Hints
from app.formats.structure import Structure
from app.formats.structure_sensors import METRES_PER_S2


@click.command("event")
@record_options("Take the rate, the channels, the drifts and their limits from a structure file.")
@click.option("--unit", type=click.Choice(list(METRES_PER_S2)), help="The unit, if neither file states one.")
@click.option("--ground", multiple=True, metavar="NAME", help="This channel measures the ground. May be repeated.")
@click.option("--pdf", type=NEW_FILE, help="Write the one-page report here.")
@stationxml_option
@reading_options
@json_option
def command(
    record_file: Path,
    structure: Structure | None,
    hints: Hints,
    unit: str | None,
    ground: tuple[str, ...],
    pdf: Path | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Give the peaks, drifts, spectra and frequencies in a record of strong shaking."""
    if structure and structure.channels:
        record = _as_declared(record_file, structure, hints, unit, reading)
        samples = record.samples
    else:
        record = read_record(record_file, hints.rate_hz, reading)
        samples = record.samples * _gains(record, record_file, unit)
    if unknown := [name for name in ground if name not in record.channels]:
        raise FormatError(f"--ground: there is no channel {unknown[0]!r}, only {', '.join(record.channels)}")
    for note in record.notes:
        click.echo(note, err=True)
    figures, shaking = figures_of(samples, record.rate_hz, record.channels, structure, ground)
    first_s, stop_s = shaking.bracket.first / record.rate_hz, shaking.bracket.stop / record.rate_hz
    start, end, last = (
        record.start and record.start + timedelta(seconds=each) for each in (first_s, stop_s, record.duration_s)
    )
    head = {"start": start, "end": end, "duration_s": round(stop_s - first_s, 3)}
    event = head | {"record_start": record.start, "record_end": last} | figures
    if pdf:
        from app.documents.event import event_pdf  # Slow to import.

        pdf.write_bytes(event_pdf(structure or Structure.model_construct(name=record_file.name), event))
    if as_json:
        echo_json(event)
    else:
        click.echo("\n".join([" ".join(sentences(figures)), "", *_tables(figures)]))


def _as_declared(path: Path, file: Structure, hints: Hints, unit: str | None, reading: ReadOptions) -> Record:
    if unit:
        raise click.UsageError("--unit is not needed: the structure gives each channel's")
    if not file.shaken_channels:
        raise FormatError(f"{file.name} has no accelerometer on the structure or the ground")
    return read_as_declared(path, file, hints, tuple(file.shaken_channels), reading, in_units=True, together=True)[0]


def _gains(record: Record, path: Path, unit: str | None) -> list[float]:
    """Every figure scales with the unit, so none is assumed."""
    for name, stated in zip(record.channels, record.units, strict=True):
        if stated == "counts":
            raise FormatError(f"{path}: channel {name!r} is in counts; give its gain with --stationxml")
        if stated not in (None, "m/s2"):
            raise FormatError(f"{path}: channel {name!r} is in {stated!r}, which is no unit of acceleration")
        if not (stated or unit):
            raise FormatError(f"{path}: channel {name!r} states no unit; give --unit or --structure")
    return [1.0 if stated else METRES_PER_S2[unit or ""] for stated in record.units]


def _tables(figures: Figures) -> list[str]:
    width = max(map(len, ["channel", *figures["channels"], *figures["drifts"]]))
    lines = [f"{'channel':<{width}}  {'m/s²':>9}  {'m/s':>9}  {'m':>9}"]
    for name, each in figures["channels"].items():
        peaks = (each[f"peak_{figure}"] for figure in ("acceleration_m_s2", "velocity_m_s", "displacement_m"))
        remarks = [word for word in ("ground", "clipped") if each[word]]
        lines.append("  ".join([f"{name:<{width}}", *(f"{peak:>9.3g}" for peak in peaks), *remarks]))
    if figures["drifts"]:
        lines += ["", f"{'drift':<{width}}  {'peak':>9}  {'limit':>9}"]
    for name, each in figures["drifts"].items():
        cells = (_cell(each[figure], ".3%") for figure in ("peak", "limit"))
        lines.append("  ".join([f"{name:<{width}}", *cells, each["level"] or ""]).rstrip())
    if figures["frequencies"]:
        lines += ["", f"{'Hz on':<{width}}  {'before':>9}  {'lowest':>9}  {'after':>9}"]
    for each in figures["frequencies"]:
        cells = (_cell(each[f"{when}_hz"], ".3g") for when in ("before", "during", "after"))
        lines.append("  ".join([f"{each['channel']:<{width}}", *cells]))
    return lines


def _cell(value: Any, style: str) -> str:
    return f"{'-' if value is None else format(value, style):>9}"
