"""The series that fast channels and cables give, and the weighting and comfort classes that a channel gets."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from app.formats.structure import Structure
    from app.formats.structure_sensors import Channel

VERTICAL_COMFORT_M_S2 = (0.5, 1.0, 2.5)
"""Where maximum, mean and minimum comfort end on a footbridge. Guides differ on the horizontal ones."""

COMFORT = tuple(f"comfort_{number}_s" for number in (1, 2, 3, 4))
OF_CABLE = {
    "force_n": "N",
    "force_low_n": "N",
    "force_high_n": "N",
    "frequency_hz": "Hz",
    "bending_stiffness_nm2": "N m2",
    "sag_m": "m",
}


def weighting_of(channel: "Channel") -> Literal["Wk", "Wd", "Wm"]:
    """Wm is the one that holds in any direction."""
    return channel.weighting or ("Wm" if channel.direction is None else "Wk" if _is_vertical(channel) else "Wd")


def comfort_ends(channel: "Channel") -> tuple[float, float, float] | None:
    return channel.comfort_m_s2 or (VERTICAL_COMFORT_M_S2 if _is_vertical(channel) else None)


def strength_of(channel: "Channel") -> float | None:
    """The range of measured strain, in microstrain, that the detail endures for two million cycles."""
    detail = channel.fatigue
    return 1e12 * detail.detail_category_mpa / (detail.modulus_pa * detail.factor) if detail else None


def _is_vertical(channel: "Channel") -> bool:
    return channel.direction is not None and abs(channel.direction[2]) > math.hypot(*channel.direction[:2])


def of_channels(file: "Structure") -> Iterator[tuple[str, str, str]]:
    """Each series' name, unit and group. Nobody stands on a cable, so its channel has no levels of comfort."""
    on_cables = file.cable_channels
    for name, channel in file.channels.items():
        unit = channel.default_unit
        own = [("rms", unit, "RMS"), ("peak", unit, "Peaks")]
        if channel.quantity == "strain":
            own += [("mean", unit, "Mean strain"), ("cycles", "", "Fatigue")]
            own += [(level, "", "Fatigue") for level in ("fatigue", "fatigue_sum") if channel.fatigue]
        elif name not in on_cables:
            own += [("weighted_rms", "m/s2", "Weighted RMS"), ("peak_velocity_m_s", "m/s", "Peak velocity")]
            own += [(level, "s", "Comfort") for level in COMFORT if comfort_ends(channel)]
        yield from ((f"{name}.{level}", unit, group) for level, unit, group in own)


def series_of_window(file: "Structure") -> list[str]:
    """The names of all these series, and of the cables'."""
    of_cables = [f"{name}.{level}" for name in file.cables for level in OF_CABLE]
    return [name for name, _, _ in of_channels(file)] + of_cables
