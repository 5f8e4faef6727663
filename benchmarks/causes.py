"""Score what is published when loads, losses, supports and members change, with truth from OpenSees. Needs the peers.

python -m benchmarks.causes --cache FOLDER
"""

import argparse
import json
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from app.formats.report import assessment_json
from benchmarks.cause_states import SITES, model_of, states_of
from benchmarks.common import print_row
from models.estimators import METHODS, estimator_for
from models.inversion.assessment import assess
from models.inversion.problem import reference_for
from models.inversion.reference import DamageModel
from models.monitor.single import evidence_against
from models.simulation.scoring import share
from models.simulation.tasks import NOISE_LEVELS, observe
from models.structure.frame import assemble
from models.structure.solver import Modes

SEED = 20270102
BASELINE_NOISE = 168**-0.5
COLUMNS = {
    "wrong call": ("wrong", "reports"),
    "calls right": ("right", "calls"),
    "unexplained": ("unexplained", "reports"),
    "fallback": ("fallback", "reports"),
    "located": ("located", "losses"),
    "group size": ("grouped", "calls"),
    "weighed to 20%": ("weighed", "loads"),
    "weight covered": ("covered", "loads"),
    "named": ("named", "gross"),
    "CPU s": ("cpu_s", "reports"),
}


def truth_row(case, state, modes):
    planted = {name: getattr(state, name) for name in ("losses", "members", "softened", "seized", "added_kg")}
    return planted | {"case": case, "frequencies_hz": modes[0].tolist(), "shapes": modes[1].tolist()}


def truths_of(site, seed, cache):
    """The baseline and then each state, from the cache or else from OpenSees."""
    path = cache / f"{seed}-{site}.jsonl"
    if not path.exists():
        path.write_text("".join(json.dumps(truth_row(*each)) + "\n" for each in states_of(site, seed)))
    return [json.loads(line) for line in path.read_text().splitlines()]


def reports_of(site, seed, cache, method):
    model, rng = DamageModel(assemble(model_of(site, seed))), np.random.default_rng([seed, site, 2])
    return reports_on(model, truths_of(site, seed, cache), method, rng)


def reports_on(model, states, method, rng):
    """Yield the parts, the truth of each state after the baseline, and its report as `kingpost estimate` prints it."""
    estimator = estimator_for(method, model.frame)
    for truth, evidence in evidence_on(model, states, rng):
        yield model.frame.parts, truth, timed_report(model, evidence, estimator)


def evidence_on(model, states, rng):
    def measured(truth, noise):
        modes = Modes(np.array(truth["frequencies_hz"]), np.array(truth["shapes"]), None)
        return observe(model.frame, modes, noise, rng)

    against = evidence_against([measured(states[0], BASELINE_NOISE)])
    for truth in states[1:]:
        evidence = against(measured(truth, NOISE_LEVELS["week"]))
        reference_for(model, evidence).prepare()
        yield truth, evidence


def timed_report(model, evidence, estimator, fallback=True):
    began = time.process_time()
    report = assessment_json(assess(model, evidence, estimator, fallback))
    return report | {"cpu_s": time.process_time() - began}


def marks(parts, truth, report):
    """A call is a loss that is called or has a probability of 0.9. It is right if its group holds a true one."""
    nodes, members = parts.nodes.names, parts.members
    lost = {
        *truth["losses"],
        *(members.names[each] for each in truth["members"]),
        *(nodes[n] for n in truth["softened"]),
    }
    groups = {
        kind: [
            {each["subject"], *each["confusable_with"]}
            for each in report["findings"]
            if each["kind"] == kind and (each["called"] or each["probability"] >= 0.9)
        ]
        for kind in ("loss", "stiffening")
    }
    # A crack beside a joint is rightly put on that joint.
    joints = {f"{members.names[m]} at {nodes[n]}" for m in truth["members"] for n in members.ends[m]}
    right = lost | joints if truth["case"] == "crack" else lost
    counts = Counter(
        reports=1,
        wrong=any(not group & right for group in groups["loss"]),
        unexplained=report["state"] == "unexplained",
        fallback=report["fallback_reason"] is not None,
        calls=len(groups["loss"]),
        right=sum(bool(group & right) for group in groups["loss"]),
        steps=report["steps"],
        grouped=sum(map(len, groups["loss"])),
        cpu_s=report["cpu_s"],
    )
    if truth["case"] in ("loss", "both"):
        called = [{each["subject"], *each["confusable_with"]} for each in report["findings"] if each["called"]]
        counts.update(losses=len(truth["losses"]), located=sum(any(n in g for g in called) for n in truth["losses"]))
    if kg := truth["added_kg"]:
        size, low, high = (
            sum(f[key] for f in report["findings"] if f["kind"] == "mass") for key in ("size", "low", "high")
        )
        counts.update(loads=1, weighed=abs(size / kg - 1) <= 0.2, covered=low <= kg <= high)
    if truth["case"] in ("seized", "softened", "removed"):
        kind, names = ("stiffening", {nodes[n] for n in truth["seized"]}) if truth["seized"] else ("loss", lost)
        counts.update(gross=1, named=any(group & names for group in groups[kind]))
    return counts


def print_table(title, totals):
    print_row(title, "reports", *COLUMNS, header=True)
    for name, total in totals.items():
        cells = (share(total[part], total[whole]) if total[whole] else "" for part, whole in COLUMNS.values())
        print_row(name, total["reports"], *cells)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps OpenSees's modes")
    parser.add_argument("--sites", type=int, nargs="+", default=range(20), help="each has 20 states")
    parser.add_argument("--method", choices=METHODS, default="policy")
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    by_case, by_site = defaultdict(Counter), defaultdict(Counter)
    for site in options.sites:
        for parts, truth, report in reports_of(site, options.seed, options.cache, options.method):
            for total in (by_case["all"], by_case[truth["case"]], by_site[SITES[site % len(SITES)]]):
                total.update(marks(parts, truth, report))
    print_table("case", by_case)
    print_table("structure", by_site)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
