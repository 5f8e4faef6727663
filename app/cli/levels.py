"""`kingpost levels`: the service's vibration levels, fatigue and cable forces, on a file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from app.cli.options import echo_json, json_option
from app.cli.reading import reading_options, stationxml_option
from app.cli.records import POSITIVE, channel_option, record_options
from app.formats.levels import strength_of
from app.formats.records import ReadOptions, Record, read_record
from app.formats.records.declared import read_as_declared
from app.formats.records.matching import Hints
from app.formats.structure import Structure, parse_structure
from app.services.levels import Measured, measure
from app.services.mode_shapes import Columns
from models.cables.force import Force
from models.vibration import fatigue


@click.command("levels")
@record_options("The file that describes channels and cables.")
@channel_option
@click.option("--length", "length_m", type=POSITIVE, metavar="M", help="With no structure: each channel is on a stay.")
@click.option("--mass", "mass_kg_m", type=POSITIVE, metavar="KG/M", help="The stay's mass.")
@click.option("--stiffness", "bending_stiffness_nm2", type=POSITIVE, metavar="N·M²", help="A guess at the stay's EI.")
@click.option("--ends", type=click.Choice(["pinned", "clamped"]), help="The stay's ends.")
@stationxml_option
@reading_options
@json_option
def command(
    record_file: Path,
    structure: Structure | None,
    hints: Hints,
    channels: tuple[str, ...],
    reading: ReadOptions,
    as_json: bool,
    **stay: Any,
) -> None:
    """Give a record's vibration levels, rainflow counts and cable forces, taking all of it as one window."""
    stay = {name: value for name, value in stay.items() if value}
    if structure:
        if stay:
            raise click.UsageError("with --structure, describe the stays under `cables` in its file")
        records = read_as_declared(record_file, structure, hints, channels, reading, in_units=True)
    elif stay and not stay.keys() >= {"length_m", "mass_kg_m"}:
        raise click.UsageError("a stay needs both --length and --mass")
    else:
        records = [read_record(record_file, hints.rate_hz, reading, channels)]
        structure = _structure_for(records[0], stay)
    for note in records[0].notes:
        click.echo(note, err=True)
    found = measure(structure, [Columns(each.channels, each.samples, each.rate_hz) for each in records])
    document = _document(structure, found, [name for each in records for name in each.channels])
    if as_json:
        echo_json(document)
    else:
        click.echo("\n".join(_lines(structure, document)))


def _structure_for(record: Record, stay: dict[str, Any]) -> Structure:
    for name, unit in zip(record.channels, record.units, strict=True):
        if unit not in (None, "m/s2") and not stay:
            raise click.UsageError(f"channel {name!r} is in {unit}, not an acceleration; describe it in a --structure")
    cables = {name: stay | {"channel": name} for name in record.channels if stay}
    return parse_structure(
        {"name": "record", "channels": {name: {} for name in record.channels}, "cables": cables}, "options"
    )


def _document(structure: Structure, found: Measured, read: list[str]) -> dict[str, Any]:
    """The record is a whole history here, so what is left open at its end counts as half cycles."""
    values, cycles = dict(found.values), {}
    for name, count in found.counts.items():
        counts = fatigue.added([fatigue.histogram(count.ranges), fatigue.histogram(count.half_ranges) / 2])
        cycles[name], values[f"{name}.cycles"] = fatigue.listed(counts), float(np.sum(counts))
        if strength := strength_of(structure.channels[name]):
            closed, halves = (fatigue.miner_sum(each, strength) for each in (count.ranges, count.half_ranges))
            values[f"{name}.fatigue"] = closed + halves / 2
    cables = {
        name: asdict(force) | {"harmonics": {str(number): hz for number, hz in force.harmonics.items()}}
        if isinstance(force, Force)
        else {"force_n": None, "reason": force}
        for name, force in found.forces.items()
        if structure.cables[name].channel in read
    }
    series = {name: values[name] for name in structure.series if name in values}
    return {"series": series, "cables": cables, "cycles": cycles, "dead": [n for n in read if f"{n}.rms" not in values]}


def _lines(structure: Structure, document: dict[str, Any]) -> list[str]:
    width = max(map(len, document["series"]), default=0)
    lines = [
        f"{name:<{width}}  {value:>10.{7 if 1e4 <= value < 1e8 else 4}g}  {structure.series[name].unit}".rstrip()
        for name, value in document["series"].items()
    ]
    for name, cable in document["cables"].items():
        if cable["force_n"] is None:
            lines.append(f"Cable {name} gives no force: {cable['reason']}.")
        else:
            lines.append(f"Cable {name}: from harmonics {', '.join(cable['harmonics'])}.")
    return lines + [f"Channel {name} never moves, and gives no levels." for name in document["dead"]]
