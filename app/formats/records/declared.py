"""Records of a structure's own channels, for the commands that analyse a file against a structure."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from app.errors import FormatError
from app.formats.records import ReadOptions, Record, read_recording
from app.formats.records.matching import FILE_QUANTITIES, Hints, by_stated_rate, pair_channels
from app.formats.records.record import assemble, settle_clocks
from app.formats.records.resampling import at_one_rate
from app.formats.structure import Structure
from app.formats.structure_sensors import CHANNEL_UNITS
from app.formats.units import unit_of


def read_as_declared(
    path: Path,
    structure: Structure,
    hints: Hints,
    only: Collection[str],
    reading: ReadOptions,
    *,
    in_units: bool = False,
    together: bool = False,
) -> list[Record]:
    """Read the structure's channels in their default units, as one record for each rate that the structure gives them.

    A record is at the file's own rate if it states one. The first has the notes.

    Args:
        in_units: Refuse counts and volts, since the sizes matter and not only the modes.
        together: Give one record, at the slowest rate.
    """
    if unknown := [name for name in only if name not in structure.channels]:
        raise FormatError(f"--channel: {structure.name} has no channel {unknown[0]!r}")
    recording = read_recording(path, reading)
    source, names, traces = recording.source, pair_channels(recording, structure, hints), []
    for trace in recording.traces:
        if (name := names.get(trace.name, "")) in (only or structure.channels):
            channel, stated = structure.channels[name], unit_of(trace.unit)
            size = stated.scale if stated and stated.quantity == FILE_QUANTITIES[channel.quantity] else None
            if in_units and trace.unit and not size:
                raise FormatError(
                    f"{path}: channel {trace.name!r} is in {trace.unit!r}; give its gain with --stationxml"
                )
            gain = size or CHANNEL_UNITS[channel.quantity][channel.unit]
            traces.append(replace(trace, name=name, values=trace.values * gain, unit=channel.default_unit))
    if not traces:
        raise FormatError(f"{path}: the file has none of the channels {', '.join(only or structure.channels)}")
    groups = [
        settle_clocks(own, source, given, usual) for usual, given, own in by_stated_rate(traces, structure, hints)
    ]
    groups = [[piece for pieces in groups for piece in pieces]] if together else groups
    records = [next(assemble(at_one_rate(pieces, source), source)) for pieces in groups]
    others = [name for name in recording.units if name not in names]
    left_out = (f"left out, as not in the structure: {', '.join(others)}",) if others else ()
    return [replace(records[0], notes=recording.notes + left_out + records[0].notes), *records[1:]]
