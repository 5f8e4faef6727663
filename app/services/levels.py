"""What a window's samples give besides modes: each channel's levels and cycles, and each cable's force."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from app.formats.levels import COMFORT, OF_CABLE, comfort_ends, weighting_of
from app.formats.structure import Structure
from app.services.mode_shapes import Columns
from models.arrays import Array
from models.cables.force import Force, estimate_force
from models.cables.stay import Stay
from models.vibration import rainflow
from models.vibration.levels import Centred, centred, faded, motion

DIGITS = 6
NO_MOTION = "its channel shows no motion"


@dataclass
class Measured:
    """Channels that are missing or dead have no values and no counts.

    Attributes:
        values: By the name of their series.
        forces: For each cable, its force or why there is none.
    """

    values: dict[str, float] = field(default_factory=dict)
    counts: dict[str, rainflow.Count] = field(default_factory=dict)
    forces: dict[str, Force | str] = field(default_factory=dict)


def measure(file: Structure, records: Iterable[Columns], recent_n: Mapping[str, float] | None = None) -> Measured:
    """`recent_n` is the force that each cable has lately had."""
    found = Measured(forces=dict.fromkeys(file.cables, NO_MOTION))
    for record in records:
        for name, samples in zip(record.channels, record.samples.T, strict=True):
            if channel := centred(samples):
                _measure_channel(file, name, samples, channel, record.rate_hz, found, recent_n or {})
    for name, force in found.forces.items():
        if isinstance(force, Force):
            found.values |= {f"{name}.{level}": getattr(force, level) for level in OF_CABLE}
    found.values = {name: float(f"{value:.{DIGITS}g}") for name, value in found.values.items()}
    return found


def _measure_channel(
    file: Structure,
    name: str,
    samples: Array,
    channel: Centred,
    rate_hz: float,
    found: Measured,
    recent_n: Mapping[str, float],
) -> None:
    stated, own = file.channels[name], {"rms": channel.levels.rms, "peak": channel.levels.peak}
    cable = next((each for each, part in file.cables.items() if part.channel == name), None)
    if cable:
        stay = Stay(**file.cables[cable].model_dump(exclude={"channel"}), recent_force_n=recent_n.get(cable))
        found.forces[cable] = estimate_force(faded(channel, rate_hz)[0], rate_hz, stay, file.harmonics_hz)
    if stated.quantity == "strain":
        own["mean"], found.counts[name] = channel.levels.mean, rainflow.count(samples)
    elif not cable:
        felt = motion(channel, rate_hz, weighting_of(stated), stated.quantity == "velocity")
        own |= {"weighted_rms": felt.weighted_rms_m_s2, "peak_velocity_m_s": felt.peak_velocity_m_s}
        if ends := comfort_ends(stated):
            own |= zip(COMFORT, felt.seconds_in_classes(ends), strict=True)
    found.values |= {f"{name}.{level}": value for level, value in own.items()}
