"""Score every report that the monitor publishes for a simulated hall.

python -m benchmarks.monitoring years|trials|early|small|plan [--a-day 96] [--own-solver]
"""

import argparse
import time
from collections import Counter
from copy import deepcopy
from itertools import chain

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import opensees
from benchmarks.common import print_row
from benchmarks.sites import MODES, QUANTITIES, Site, judge_of, own_modes
from models.commissioning.planning import detectability
from models.monitor import state
from models.monitor.follow import follow
from models.monitor.spans import FULL_WINDOWS

HALL = "timber-hall"
MONTH_DAYS = 30
MAIN_MEMBERS = ("rafter", "column")


def calls(step):
    """The groups of subjects that a new estimate calls damaged."""
    findings = step.estimate.assessment.findings if step.estimate else ()
    return {(each.subject, *each.confusable_with): each for each in findings if each.called and each.kind == "loss"}


def losses(site, names, sizes):
    damage = np.zeros(len(site.parts.components))
    damage[[site.parts.components.index(name) for name in names]] = sizes
    return damage


def learned(site, judge, days=MONTH_DAYS):
    *_, (monitor, _) = follow(site.windows(range(round(days * site.a_day))), QUANTITIES, judge)
    return monitor


def years(options):
    """Sound years with snow, frost, moisture and parked loads. A change alert is explained by a load within a day."""
    site = Site(
        options.example, options.seed, 6, MONTH_DAYS + 365.25 * options.years, options.a_day, options.solver, True
    )
    headings = "windows", "under load", "changed a day after a load", "change alerts", "unexplained by a load"
    headings += "sensor alerts", "estimates"
    print_row("year", *headings, "with a damage call", "CPU ms a window, without estimates", "state kB", header=True)
    counts, before, loaded = Counter(), (False, False), site.loading.any(axis=1)
    steps, spent = follow(site.windows(range(len(site.times))), QUANTITIES, judge_of(options.example)), []
    rows = {time: row for row, time in enumerate(site.times)}
    began = time.process_time()
    for monitor, step in steps:
        spent += [time.process_time() - began] * (not step.estimate)
        row, now = rows[step.time], (step.state == "changed", bool(step.faults))
        raised = now[0] and not before[0]
        explained = loaded[max(row - options.a_day, 0) : row + 1].any()
        values = 1, loaded[row], now[0] and not explained, raised, raised and not explained
        values += now[1] and not before[1], bool(step.estimate)
        counts.update(dict(zip(headings, map(int, values), strict=True)), calls=bool(calls(step)))
        if options.verbose and (calls(step) or (raised and not explained)):
            print(
                step.time,
                step.score,
                site.loading[row],
                [(f.kind, f.subject, f.size) for f in step.estimate.assessment.findings[:4]] if step.estimate else "",
            )
        year, into = divmod(row + 1 - MONTH_DAYS * options.a_day, int(365.25 * options.a_day))
        if year > 0 and not into:
            size = sum(each.nbytes for each in state.flatten(monitor)[0].values()) // 1000
            print_row(year, *(counts[name] for name in (*headings, "calls")), 1e3 * float(np.mean(spent)), size)
            counts, spent = Counter(), []
        before, began = now, time.process_time()


def trials(options):
    """After a month's baseline, three random components lose 20-35%, and are watched for a week."""
    print_row("baseline from", "located", "dated to a day", "reports with a wrong call", "sensor alerts", header=True)
    for month in (6, 12):
        site, judge = (
            Site(options.example, options.seed, month, MONTH_DAYS + 9, options.a_day, options.solver),
            judge_of(options.example),
        )
        start, counts = learned(site, judge), Counter()
        for trial in range(options.trials):
            rng = np.random.default_rng([options.seed, trial])
            planted = rng.choice(site.parts.components, 3, replace=False)
            onset = (MONTH_DAYS + 1) * site.a_day + int(rng.integers(site.a_day))
            after = site.windows(
                range(onset, onset + 7 * site.a_day), losses(site, planted, rng.uniform(0.2, 0.35, 3)), trial
            )
            monitor, dated = deepcopy(start), {}
            for window, _ in chain(site.windows(range(MONTH_DAYS * site.a_day, onset)), after):
                step = monitor.step(window, QUANTITIES, None, judge)
                counts.update(
                    wrong=any(set(planted).isdisjoint(group) for group in calls(step)), faults=bool(step.faults)
                )
                dated |= {
                    name: finding.since for group, finding in calls(step).items() for name in planted if name in group
                }
            counts.update(located=len(dated), dated=sum(abs(at - site.times[onset]).days < 1 for at in dated.values()))
            if options.verbose:
                print(planted, {name: str(at - site.times[onset]) for name, at in dated.items()}, counts["wrong"])
        print_row(
            f"{site.times[0]:%B}",
            f"{counts['located']} of {3 * options.trials}",
            counts["dated"],
            counts["wrong"],
            counts["faults"],
        )


def _until_called(monitor, site, judge, first, name, size, days, stop=False):
    """Return the number of the first window whose report calls a planted loss, and every later estimate of it."""
    found, sizes = None, []
    for number, (window, _) in enumerate(
        site.windows(range(first, first + int(days * site.a_day)), losses(site, [name], size))
    ):
        step = monitor.step(window, QUANTITIES, None, judge)
        if own := [finding.size for group, finding in calls(step).items() if name in group]:
            found, sizes = found or number + 1, sizes + own
            if stop:
                break
    return found, sizes


def early(options):
    """A rafter, or a column, loses 70% while the baseline is young or has just been disturbed."""
    print_row("member", "called at window: on day 4", "straight after an edit", "two days after a repair", header=True)
    for trial in range(options.trials):
        site = Site(
            options.example, options.seed + trial, 1 + 5 * trial % 12, MONTH_DAYS + 12, options.a_day, options.solver
        )
        judge, edited, day = judge_of(options.example), judge_of(options.example, version="edited"), site.a_day
        members = {kind: [each for each in site.parts.components if each.startswith(kind)] for kind in MAIN_MEMBERS}
        other, *planted = *site.rng.choice(members["rafter"], 2, replace=False), site.rng.choice(members["column"])
        young, month = learned(site, judge, 3), learned(site, judge)
        repaired = deepcopy(month)
        _until_called(repaired, site, judge, MONTH_DAYS * day, other, 0.7, 2)
        repaired.declare_works([other], site.times[(MONTH_DAYS + 2) * day])
        for window, _ in site.windows(range((MONTH_DAYS + 2) * day, (MONTH_DAYS + 4) * day)):
            assert repaired.step(window, QUANTITIES, None, judge).condition == "normal"
        cases = (young, judge, 3), (month, edited, MONTH_DAYS), (repaired, judge, MONTH_DAYS + 4)
        for name in planted:
            runs = (
                _until_called(deepcopy(one), site, own, first * day, name, 0.7, 42 / day, True)
                for one, own, first in cases
            )
            print_row(name, *(found or "not in 42" for found, _ in runs))


def small(options):
    """One random component loses 15%, and is watched for two weeks."""
    site, judge = (
        Site(options.example, options.seed, 6, MONTH_DAYS + 14, options.a_day, options.solver),
        judge_of(options.example),
    )
    start = learned(site, judge)
    print_row("component", "called at window", "least estimate from then", "greatest", header=True)
    for name in site.rng.choice(site.parts.components, options.trials, replace=False):
        found, sizes = _until_called(deepcopy(start), site, judge, MONTH_DAYS * site.a_day, name, 0.15, 14)
        print_row(name, found or "never", min(sizes, default=""), max(sizes, default=""))


def plan(options):
    """The detectable losses in a sound hall's report after two months, over `kingpost plan`'s for a week."""
    judge = judge_of(options.example)
    planned = detectability(judge.model, MODES, np.sqrt(1 / (7 * options.a_day) + 1 / FULL_WINDOWS)).detectable_loss
    print_row("baseline from", "least ratio", "median", "greatest", "within a factor of 2", header=True)
    for month in (6, 12):
        site = Site(options.example, options.seed, month, 2 * MONTH_DAYS, options.a_day, options.solver)
        steps = follow(site.windows(range(len(site.times))), QUANTITIES, judge)
        ratios = [step.estimate for _, step in steps if step.estimate][-1].assessment.detectable_loss / planned
        print_row(f"{site.times[0]:%B}", *np.quantile(ratios, [0, 0.5, 1]), np.mean(abs(np.log2(ratios)) < 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs = {run.__name__: run for run in (years, trials, early, small, plan)}
    parser.add_argument("run", choices=runs)
    parser.add_argument("--a-day", type=int, default=6)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--example", default=HALL)
    parser.add_argument(
        "--own-solver",
        dest="solver",
        action="store_const",
        const=own_modes,
        default=opensees.modes_of,
        help="in place of OpenSees, which takes 50 times as long for the same modes",
    )
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    runs[options.run](options)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
