"""Cable forces from simulated records, whose modes and true forces are OpenSees's.

.venv-peers/bin/python -m benchmarks.cables [--stays 100] [--seed 0]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.common import print_row
from benchmarks.stay_records import record, resonances
from models.cables.force import estimate_force
from models.cables.stay import Stay
from models.vibration.levels import centred, faded


def drawn_stays(rng, count):
    """Stays of 20-200 m at 200-750 MPa, half of them clamped, with their modes on rigid ground and on a deck."""
    from benchmarks.opensees_stays import solve

    for index in range(count):
        length_m, mass_kg_m = np.exp(rng.uniform(np.log([20, 8]), np.log([200, 110])))
        area = 0.85 * mass_kg_m / 7850
        stiffness = 195e9 * area**2 / (4 * np.pi) * np.exp(rng.uniform(np.log(0.2), np.log(1.5)))
        given = length_m, mass_kg_m, area * rng.uniform(200e6, 750e6), stiffness, index % 2, rng.uniform(0.3, 1.2)
        deck = mass_kg_m * length_m * rng.uniform(30, 100), rng.uniform(0.5, 3)
        yield Stay(length_m, mass_kg_m, stiffness, ("pinned", "clamped")[index % 2]), solve(*given), solve(*given, deck)


def cases(rng, stay, alone, on_deck):
    """Yield each case's name, what is stated of the stay, its true force, and a record with its rate."""
    force_n, frequencies_hz, shapes = alone
    near = round(240 * rng.uniform(0.03, 0.3))
    modes = frequencies_hz, shapes[:, near]
    size = stay.length_m, stay.mass_kg_m
    stated = Stay(*size, stay.bending_stiffness_nm2 * rng.lognormal(0, 0.4), stay.ends)
    yield "Amid 8 deck modes", stated, force_n, record(rng, *modes), 100
    yield "No fundamental", stated, force_n, record(rng, *modes, lowest=2), 100
    yield "No first or second harmonic", stated, force_n, record(rng, *modes, lowest=3), 100
    yield "Bending stiffness not stated", Stay(*size, None, stay.ends), force_n, record(rng, *modes, lowest=2), 100
    yield "Ends not stated", Stay(*size, stated.bending_stiffness_nm2), force_n, record(rng, *modes), 100
    yield "Sensor at mid-length", stated, force_n, record(rng, frequencies_hz, shapes[:, 120]), 100
    yield "Two minutes at 50 Hz", stated, force_n, record(rng, *modes, 50, 120, lowest=2), 50
    yield "Gusts", stated, force_n, record(rng, *modes, gusty=True), 100
    yield "Anchored in a light deck", stated, on_deck[0], record(rng, on_deck[1], on_deck[2][:, near]), 100
    neighbour = 0.2 * record(rng, frequencies_hz * rng.uniform(0.7, 1.4), modes[1], deck_modes=0)
    yield "A neighbour's harmonics too", stated, force_n, record(rng, *modes) + neighbour, 100
    footfall = resonances(rng, rng.uniform(1.6, 2.3) * np.arange(1, 5), np.full(4, 0.01), np.full(4, 0.01), 100, 900)
    yield "Footfall too", stated, force_n, record(rng, *modes) + footfall, 100
    hum = np.sin(2 * np.pi * np.outer(np.arange(90_000) / 100, rng.uniform(3, 6) * np.arange(1, 8))).sum(axis=1)
    yield "An undeclared machine too", stated, force_n, record(rng, *modes) + 0.01 * hum, 100
    few = record(rng, frequencies_hz[:5], modes[1][:5], lowest=2, deck_modes=3)
    yield "Harmonics 2-5 only, 3 deck modes", stated, force_n, few, 100
    deck_hz = np.exp(rng.uniform(np.log(0.4), np.log(20), 12))
    deck = resonances(rng, deck_hz, np.full(12, 0.005), np.ones(12), 100, 900) + rng.normal(size=90_000)
    yield "Deck modes alone", stated, np.nan, deck, 100
    even = record(rng, frequencies_hz, modes[1] * (np.arange(len(frequencies_hz)) % 2))
    yield "Even harmonics only", stated, force_n, even, 100
    yield "The same, bending stiffness not stated", Stay(*size, None, stay.ends), force_n, even, 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stays", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--earlier", type=float, help="the last day's force over the present one, if it is known")
    options = parser.parse_args()
    rng, scores = np.random.default_rng(options.seed), defaultdict(list)
    for drawn in drawn_stays(rng, options.stays):
        for name, stated, force_n, samples, rate_hz in cases(rng, *drawn):
            stated = replace(stated, recent_force_n=options.earlier and options.earlier * drawn[1][0])
            began = time.process_time()
            found = estimate_force(faded(centred(samples), rate_hz)[0], rate_hz, stated)
            given = not isinstance(found, str)
            error = abs(found.force_n / force_n - 1) if given else np.nan
            holds = given and found.force_low_n <= force_n <= found.force_high_n
            scores[name].append((given, error, holds, time.process_time() - began))
    print_row("Case", "Given", "Within 2%", "Interval holds", "Median error", "Worst", "CPU ms", header=True)
    for name, rows in scores.items():
        given, errors, holds, cpu_s = np.transpose(rows)
        known = errors[np.isfinite(errors)]
        sizes = (f"{each(known):.2%}" if len(known) else "" for each in (np.median, np.max))
        print_row(name, int(given.sum()), int(np.sum(known < 0.02)), int(holds.sum()), *sizes, 1e3 * cpu_s.mean())


if __name__ == "__main__":
    main()
