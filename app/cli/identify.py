"""`kingpost identify`: the service's modal identification, on a file."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import click

from app.cli.options import echo_json, json_option
from app.cli.plotting import plot_option
from app.cli.reading import reading_options, stationxml_option
from app.cli.records import POSITIVE, channel_option, record_options
from app.formats.identification import diagnostics_json
from app.formats.observations import observation_json
from app.formats.records import ReadOptions, read_record
from app.formats.records.declared import read_as_declared
from app.formats.records.matching import Hints
from app.formats.structure import Structure
from app.services.mode_shapes import identify_records
from models.oma.identify import identify
from models.oma.results import Identification
from models.signal.conditioning import Smoothing


@click.command("identify")
@record_options("Take the rate, the band, the harmonics and the channels' names and units from a structure file.")
@click.option(
    "--band", "band_hz", type=(float, float), metavar="LOW HIGH", help="Report only modes in this band, in Hz."
)
@channel_option
@click.option(
    "--harmonic",
    "harmonics_hz",
    type=POSITIVE,
    multiple=True,
    metavar="HZ",
    help="A machine's frequency, which is not a mode. May be repeated.",
)
@click.option("--smoothing", type=click.Choice(get_args(Smoothing)), help="Smooth the record first.  [default: none]")
@plot_option
@stationxml_option
@reading_options
@json_option
@click.option("--diagram", is_flag=True, help="With --json, include the spectrum and the stabilisation diagram.")
def command(
    record_file: Path,
    band_hz: tuple[float, float] | None,
    structure: Structure | None,
    hints: Hints,
    channels: tuple[str, ...],
    harmonics_hz: tuple[float, ...],
    smoothing: Smoothing | None,
    plot: Path | None,
    reading: ReadOptions,
    as_json: bool,
    diagram: bool,
) -> None:
    """Identify the modes in a record of ambient vibration."""
    if structure and structure.channels:
        records = read_as_declared(record_file, structure, hints, channels or structure.modal_channels, reading)
        record, identified = records[0], partial(identify_records, structure, records)
    else:
        record = read_record(
            record_file, hints.rate_hz or (structure.sample_rate_hz if structure else None), reading, channels
        )
        identified = partial(identify, record.samples, record.rate_hz, channels=record.channels)
    if structure:
        from app.services import modelling  # Only a structure needs the frame solver.

        band_hz, harmonics_hz = band_hz or modelling.band_hz(structure), (*harmonics_hz, *structure.harmonics_hz)
    for note in record.notes:
        click.echo(note, err=True)

    start = time.process_time()
    found = identified(band_hz=band_hz, harmonics_hz=harmonics_hz, smoothing=smoothing)
    cpu_s = time.process_time() - start
    if plot:
        from app.cli.identify_plot import draw

        draw(plot, record_file.name, found)
    if as_json:
        observation = observation_json(replace(found.observation, time=record.start))
        echo_json(observation | {"cpu_s": cpu_s, "diagnostics": diagnostics_json(found, diagram=diagram)})
    else:
        click.echo("\n".join(_table(found) + _remarks(found)))


def _table(found: Identification) -> list[str]:
    modes = found.observation.modes
    if not modes:
        return ["No modes between {:.4g} and {:.4g} Hz.".format(*found.band_hz)]
    lines = [f"{'mode':>4}  {'Hz':>10}  {'± 1σ':>8}  {'damping':>7}  {'± 1σ':>6}  {'shape ±':>7}  complexity"]
    for number, mode in enumerate(modes, start=1):
        shape = "" if mode.shape_std is None else f"{mode.shape_std:>7.1%}  {mode.complexity:>10.2f}"
        lines.append(
            f"{number:>4}  {mode.frequency_hz:>10.4f}  {mode.frequency_std_hz:>8.4f}"
            f"  {mode.damping_ratio:>7.2%}  {mode.damping_std:>6.2%}  {shape}".rstrip()
        )
    return lines


def _remarks(found: Identification) -> list[str]:
    lines = []
    for report in found.channels:
        if report.faults or not report.used:
            outcome = "its good samples were used" if report.used else "left out"
            lines.append(f"Channel {report.name} is {', '.join(report.faults) or 'unusable'}: {outcome}.")
        if report.unsynchronised:
            lines.append(f"Channel {report.name} lags the others by {report.delay_s:.2g} s: its shapes allow for that.")
    if 0 < found.used_share < 1:
        lines.append(f"Gaps: {1 - found.used_share:.2%} of the record was left out.")
    if found.harmonics_hz:
        lines.append(f"Harmonics, which are not modes: {', '.join(f'{each:.4g}' for each in found.harmonics_hz)} Hz.")
    if found.echo_s:
        lines.append(f"The loading repeats itself after {found.echo_s:.4g} s: the modes allow for that echo.")
    if "non_stationary" in found.flags:
        lines.append(f"Not stationary: the loudest stretch has {found.stationarity:.1f} times the usual RMS.")
    return lines
