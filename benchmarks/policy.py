"""Whole estimates by the policy and by `bayes`, in turn on the states of `benchmarks.causes`, with the fallback off.

python -m benchmarks.policy --cache FOLDER

Needs the peers. `bayes` also runs with shorter chains, to find the cheapest settings at which it is still as right.
"""

import argparse
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import opensees
from benchmarks.cause_states import SITES, model_of
from benchmarks.causes import SEED, evidence_on, marks, print_table, timed_report, truths_of
from benchmarks.common import print_row
from models.estimators import estimator_for
from models.inversion import sampling, search
from models.inversion.reference import DamageModel
from models.simulation.structures import LEFT_OUT
from models.structure.frame import assemble

HALL = "timber-hall"
SHORT = {(search, "LAST_PASS"): 2, (search, "SHORTLIST"): 300}
ARMS = {
    "policy": ("policy", {}),
    "bayes": ("bayes", {}),
    "bayes, short chains": ("bayes", SHORT),
    "bayes, one short chain": ("bayes", SHORT | {(sampling, "HEATS"): (1.0,)}),
}
BINS = (0.2, 0.5, 0.9, 0.99, 1.01)


def reports(site, seed, cache, weights):
    model, rng = DamageModel(assemble(model_of(site, seed))), np.random.default_rng([seed, site, 2])
    estimators = {"policy": estimator_for("policy", model.frame, weights), "bayes": estimator_for("bayes", model.frame)}
    for truth, evidence in evidence_on(model, truths_of(site, seed, cache), rng):
        for arm, (method, settings) in ARMS.items():
            with ExitStack() as stack:
                for (module, name), value in settings.items():
                    stack.enter_context(patch.object(module, name, value))
                yield arm, model.frame.parts, truth, timed_report(model, evidence, estimators[method], fallback=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps OpenSees's modes")
    parser.add_argument("--sites", type=int, nargs="+", default=range(20), help="each has 20 states")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--weights", type=Path, help="in place of the shipped weights")
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    tables, claims, opensees_s = defaultdict(lambda: defaultdict(Counter)), defaultdict(list), []
    for site in options.sites:
        kind = SITES[site % len(SITES)]
        for arm, parts, truth, report in reports(site, options.seed, options.cache, options.weights):
            counts, described = marks(parts, truth, report), truth["case"] not in ("crack", "brace")
            for title in ["all", *["causes with a parameter"] * described, *[kind] * (kind in (HALL, LEFT_OUT))]:
                tables[title][arm].update(counts)
            own = (each for each in report["findings"] if each["kind"] == "loss" and each["part"] == "component")
            claims[arm] += [(each["probability"], each["subject"] in truth["losses"]) for each in own]
        if kind == HALL:
            began = time.process_time()
            opensees.solve(parts)
            opensees_s.append(time.process_time() - began)
    for title, totals in tables.items():
        print_table(title, totals)
    print_row("components that had lost stiffness, by probability", *(f"from {low}" for low in BINS[:-1]), header=True)
    for arm, rows in claims.items():
        totals, right = (np.histogram([p for p, true in rows if true or every], BINS)[0] for every in (True, False))
        print_row(arm, *(f"{part} of {whole}" for part, whole in zip(right, totals, strict=True)))
    if opensees_s:
        print(f"\nOne OpenSees solution of the hall: {np.mean(opensees_s):.2f} CPU s")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
