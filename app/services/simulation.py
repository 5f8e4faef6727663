"""Simulated windows in a structure's own terms: its channels' units, and its environment channels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.formats.frame import build_frame
from app.formats.structure import Structure
from app.formats.structure_sensors import METRES_PER_S2
from models.simulation.scenario import Scenario, SimulatedWindow, simulate


def as_simulated(structure: Structure) -> Structure:
    """With the channels that can be simulated: the model's accelerometers at the structure's rate."""
    channels = {
        name: channel
        for name, channel in structure.modal_channels.items()
        if channel.quantity == "acceleration" and structure.rate_of(name) == structure.sample_rate_hz
    }
    return structure.model_copy(update={"channels": channels, "cables": {}})


def simulated_windows(
    structure: Structure, scenario: Scenario, seed: int
) -> Iterator[tuple[SimulatedWindow, dict[str, float]]]:
    """Yield each window, with what the thermometers and hygrometers read at its start."""
    units = np.array([METRES_PER_S2[channel.unit] for channel in structure.channels.values()], dtype=np.float32)
    for window in simulate(build_frame(structure), scenario, np.random.default_rng(seed)):
        values = {"temperature": round(window.air_c, 2), "humidity": round(window.humidity, 1)}
        readings = {
            name: values[each.quantity] for name, each in structure.environment.items() if each.quantity in values
        }
        yield replace(window, samples=window.samples / units), readings
