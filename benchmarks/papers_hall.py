"""Section 4 of Zhang, Chun and Lin (2025): five methods on tasks that the learned two have seen, and on fresh ones."""

import time
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from benchmarks.estimators import draw_tasks, run
from benchmarks.papers_common import example_model, trained
from models.estimators import estimator_for
from models.inversion.problem import pose
from models.learning.maml import training as maml
from models.learning.matd3 import training as matd3
from models.learning.matd3.policy import Policy
from models.learning.matd3.real import Window
from models.learning.matd3.settings import FINE_TUNING
from models.learning.matd3.syllabus import Syllabus
from models.learning.trainers import Request
from models.learning.weights import Weights, shipped_path
from models.modal import Evidence, as_pooled
from models.simulation.scoring import score

METHODS = ("newton", "lcurve", "maml", "policy", "bayes")
NOISES = ("week", "clean")
MAML_ROUNDS, HISTORY = 2, 10


@dataclass(frozen=True, eq=False)
class InTurn(Syllabus):
    """Hands out its windows in order, so that every one of them is seen."""

    turns: count = field(default_factory=count)

    def history(self, rng):
        return [self.measured[next(self.turns) % len(self.measured)] for _ in range(HISTORY)]


def compare(options):
    """Yield a row for each noise, set and method. Damage is dense, as in the paper, and no method may fall back."""
    model, tasks, seed, folder = example_model("timber-hall"), options.tasks, options.seed, options.output
    drawn = {noise: draw_tasks(model.frame, f"dense-{noise}", 2 * tasks, seed) for noise in NOISES}
    seen = [task for each in drawn.values() for task in each[:tasks]]
    for method in (each for each in METHODS if each in options.methods):
        if method in ("maml", "policy"):
            estimator = shown(method, model, seen, seed, folder)
        else:
            estimator = estimator_for(method, model.frame)
        for noise, each in drawn.items():
            for name, chosen in (("seen", each[:tasks]), ("unseen", each[tasks:])):
                yield {"noise": noise, "tasks": name, "method": method} | figures(model, estimator, chosen)


def shown(method, model, tasks, seed, folder):
    """Fine-tune the shipped weights on virtual tasks and on these, with their planted damage."""
    start = Weights.read(shipped_path(method))

    def begin():
        windows = [
            Window(pose(model, Evidence(as_pooled(t.observation))), t.damage, np.mean(t.damage**2)) for t in tasks
        ]
        if method == "maml":
            syllabus = replace(Syllabus.of(model, 1, seed), measured=windows)
            return maml.Training(Request(model, start=start, seed=seed, rounds=MAML_ROUNDS), syllabus)
        policy = Policy.of(start)
        per_round = HISTORY * FINE_TUNING.plays // matd3.PLAYS_PER_HISTORY
        settings = replace(FINE_TUNING, seed=seed, changes=0, rounds=-(-len(windows) // per_round))
        return matd3.Training(
            policy, InTurn([model], Syllabus.of(model, policy.actor.agents, seed).views, windows), settings
        )

    return trained(method, model.frame, folder, f"hall-{start.version}-{len(tasks)}-{seed}", begin)


def figures(model, estimator, tasks):
    solve_s = []

    def timed(problem):
        began = time.process_time()
        answer = estimator.solve(problem)
        solve_s.append(time.process_time() - began)
        return answer

    result = run(model, replace(estimator, solve=timed), tasks)
    scores = score(result.truth, result.stacked("damage"))
    return {
        "MSE": scores.mse,
        "MSLE": scores.msle,
        "MDAE": scores.median_error,
        "MAE": scores.mean_error,
        "EVS": scores.explained_variance,
        "R2": scores.r2,
        "converged": result.stacked("converged").mean(),
        "solver CPU s": np.mean(solve_s),
        "report CPU s": np.mean(result.cpu_s),
    }
