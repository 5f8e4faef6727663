"""Train the policy with parts of TA2-MATD3 left out, from three seeds, and score all on the same simulated tasks.

python -m benchmarks.ablation

A search cost counts missed causes, and wrong calls, errors of size, failures to fit and looks at their prices in
models/learning/seeker/episodes.py. Its tasks are of the kinds trained on and of the one left out.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import print_row
from benchmarks.dense import draw_on_hall, figures, models_of
from models.inversion.bayes import BAYES
from models.inversion.reference import DamageModel
from models.learning.matd3.paper import PaperActor
from models.learning.matd3.policy import Policy
from models.learning.matd3.settings import PAPER, Settings
from models.learning.matd3.syllabus import TASKS_A_SITE, Syllabus
from models.learning.matd3.theory import TheoryActor
from models.learning.matd3.training import Training, untrained
from models.learning.seeker import steering
from models.learning.seeker.episodes import costs
from models.learning.seeker.seeker import Seeker
from models.learning.seeker.sites import Site
from models.learning.weights import Weights, shipped_path
from models.simulation.structures import KINDS
from models.structure.frame import assemble

SHORT = Settings(rounds=8, plays=8, changes=500, belief_updates=200)
ARMS = {
    "with TD3": SHORT,
    "teacher only": replace(SHORT, td3=False),
    "without the teacher": replace(SHORT, teacher="none"),
    "uniform replay": replace(SHORT, adaptive_replay=False),
    "without backtracking": replace(SHORT, backtracking=False),
    "the paper's actor": replace(PAPER, rounds=8),
}
PATIENCES = (1, 3, 6, 10)


@dataclass(frozen=True, eq=False)
class ByRule(Seeker):
    patience: int = steering.PATIENCE

    def steer(self, walk):
        return steering.by_rule(walk, patience=self.patience)


def trained(arm, seed, cache):
    """The paper's actor trains on the hall itself, as it must, and the others on random structures."""
    if not (path := cache / f"{arm}-{seed}.safetensors").exists():
        [hall], paper, began = models_of("timber-hall"), ARMS[arm].teacher == "newton", time.process_time()
        actor, syllabus = (
            (PaperActor(len(hall.components)), Syllabus.of(hall, 3, seed))
            if paper
            else (TheoryActor(), Syllabus.general(3, seed))
        )
        training = Training(untrained(actor, seed), syllabus, replace(ARMS[arm], seed=seed))
        while len(training.curves) < training.rounds:
            training.advance()
        training.weights().write(path, {"cpu_s": time.process_time() - began})
    return Policy.of(Weights.read(path))


def changes(count, rng):
    for _ in range(count // TASKS_A_SITE):
        site = Site(DamageModel(assemble(KINDS[rng.choice(list(KINDS))](rng))), int(rng.integers(2**32)))
        yield from (site.task(rng) for _ in range(TASKS_A_SITE))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps each arm's weights")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=["with TD3", "teacher only"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--tasks", type=int, default=2000, help="for the search; the hall gets a fortieth as many")
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    policies = {arm: [trained(arm, seed, options.cache) for seed in options.seeds] for arm in options.arms}
    policies["shipped"] = [shipped := Policy.of(Weights.read(shipped_path("policy")))]

    seekers = [(arm, each.seeker) for arm, own in policies.items() for each in own if each.seeker]
    theory = {name: 0 * values for name, values in shipped.seeker.belief.items()}
    seekers += [
        (f"shipped belief, rule of {each} looks", ByRule(shipped.seeker.belief, {}, each)) for each in PATIENCES
    ]
    seekers.append(("no networks", ByRule(theory, {})))
    spent, by_arm = (
        costs([each for _, each in seekers], changes(options.tasks, np.random.default_rng(2**31))),
        defaultdict(list),
    )
    for (arm, _), row in zip(seekers, spent, strict=True):
        by_arm[arm].append(row)
    print_row("arm", "search cost, by seed", "over shipped", "standard error", header=True)
    for arm, rows in by_arm.items():
        excess = np.mean(rows, axis=0) - by_arm["shipped"][0]
        print_row(
            arm, ", ".join(f"{row.mean():.3f}" for row in rows), excess.mean(), excess.std() / np.sqrt(len(excess))
        )

    dense = draw_on_hall("dense-week", options.tasks // 40)
    print_row("arm", "R² on the dense hall, by seed", "converged", header=True)
    for arm, own in (policies | {"bayes": [BAYES]}).items():
        results = [figures(each, dense) for each in own]
        print_row(
            arm, ", ".join(f"{each['R²']:.3f}" for each in results), np.mean([each["converged"] for each in results])
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
