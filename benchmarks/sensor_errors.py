"""Small errors of sensors that may pass for damage, scored on every report of the following week.

python -m benchmarks.sensor_errors [--example steel-truss --modes 3] [--own-solver]
"""

import argparse
from collections import Counter
from copy import deepcopy
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import opensees
from benchmarks.common import print_row
from benchmarks.monitoring import HALL, calls, losses
from benchmarks.sites import MODES, QUANTITIES, Site, judge_of, own_modes
from models.monitor.monitor import Monitor

A_DAY, BASELINE = 6, 168


def wrong_gains(count, rng):
    return np.exp(rng.choice([-1, 1], count) * rng.uniform(0.04, 0.2, count))


def some_gains(count):
    def mixing(nodes, rng):
        return np.diag(rng.permutation(np.append(wrong_gains(count, rng), np.ones(len(nodes) - count))))

    return mixing


def logger(nodes, rng):
    """A third of the channels share one wrong gain."""
    shared = np.roll(np.arange(len(nodes)) < len(nodes) // 3, rng.integers(len(nodes)))
    return np.diag(np.where(shared, wrong_gains(1, rng), 1))


def replaced(nodes, rng):
    return np.diag(rng.lognormal(0, 0.03, len(nodes)))


def turned(nodes, rng):
    """A sensor of two axes is turned by 3 to 15 degrees."""
    pair, angle = rng.choice(np.argwhere(np.triu(nodes[:, None] == nodes, 1))), np.radians(rng.uniform(3, 15))
    mixing = np.eye(len(nodes))
    mixing[np.ix_(pair, pair)] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return mixing


CASES = {
    "two gains": (some_gains(2), False),
    "a logger's gain": (logger, False),
    "all sensors replaced": (replaced, False),
    "a sensor turned": (turned, False),
    "one gain, three days after a loss of 20-40%": (some_gains(1), True),
    "that loss alone": (some_gains(0), True),
}


def run(options):
    site, judge = Site(options.example, options.seed, 5, 38, A_DAY, options.solver), judge_of(options.example)
    nodes, highest_hz = site.parts.sensors.nodes, judge.model.lowest_hz(options.modes + 1)[-2:].mean()

    def windows(first, count, mixing, damage=None, draw=0):
        for window, _ in site.windows(range(first, first + count), damage, draw):
            modes = (each for each in window.modes if each.frequency_hz < highest_hz or options.modes == MODES)
            yield replace(window, modes=tuple(replace(each, shape=mixing @ each.shape) for each in modes))

    sound = np.eye(len(nodes))
    start = Monitor.learn(list(windows(0, BASELINE, sound)), QUANTITIES)[0]
    headings = "a wrong call", "a right call", "a sensor alert", "unexplained"
    print_row(f"weeks, of {options.trials}, with", *headings, header=True)
    for name, (mixing, is_damaged) in CASES.items():
        counts = Counter()
        for trial in range(options.trials):
            rng, monitor = np.random.default_rng([options.seed, trial]), deepcopy(start)
            planted = [rng.choice(site.parts.components)] * is_damaged
            damage, lead = losses(site, planted, rng.uniform(0.2, 0.4)), 3 * A_DAY * is_damaged
            for window in windows(BASELINE, lead, sound, damage, trial):
                monitor.step(window, QUANTITIES, None, judge)
            week = windows(BASELINE + lead, 7 * A_DAY, mixing(nodes, rng), damage, trial)
            steps = [monitor.step(window, QUANTITIES, None, judge) for window in week]
            wrong = {set(planted).isdisjoint(group) for step in steps for group in calls(step)}
            values = True in wrong, False in wrong, bool(steps[-1].faults), steps[-1].condition == "unexplained"
            counts.update(dict(zip(headings, map(int, values), strict=True)))
        print_row(name, *(counts[each] for each in headings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--example", default=HALL)
    parser.add_argument("--modes", type=int, default=MODES, help="how many of the lowest are identified")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--own-solver", dest="solver", action="store_const", const=own_modes, default=opensees.modes_of)
    run(parser.parse_args())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
