"""Whether fine-tuned weights may replace those in use. Both sit the same tasks, none of which either trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from models.arrays import Array, Indices
from models.inversion.reference import DamageModel
from models.learning.matd3.backend import NUMPY
from models.learning.matd3.evaluation import outcome
from models.learning.matd3.policy import Policy
from models.learning.matd3.real import Window, simulate_history
from models.learning.matd3.settings import Settings
from models.learning.matd3.syllabus import Syllabus
from models.learning.matd3.virtual import Task
from models.learning.scores import converges
from models.learning.seeker.episodes import costs
from models.modal import Evidence
from models.simulation.scoring import THRESHOLD

VIRTUAL_TASKS, FULL_MODEL_TASKS, CHANGES = 800, 40, 600
# The error must fall by this share, and by this many standard errors of the paired difference.
LEAST_GAIN, SIGNIFICANT = 0.01, 2.0


@dataclass(frozen=True)
class Marks:
    """One policy's results, with an entry for each task. `search_costs` are those of changes of every kind."""

    errors: Array
    false_calls: Indices
    full_model_errors: Array
    full_model_converged: int
    real_converged: int
    search_costs: Array = field(default_factory=lambda: np.zeros(1))

    def summary(self) -> dict[str, float]:
        return {
            "damage_error": float(self.errors.mean()),
            "false_calls": int(self.false_calls.sum()),
            "full_model_mse": float(self.full_model_errors.mean()),
            "full_model_converged": self.full_model_converged,
            "real_converged": self.real_converged,
            "search_cost": float(self.search_costs.mean()),
        }


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    scores: dict[str, dict[str, float]]


def hold_trial(
    candidate: Policy, incumbent: Policy, model: DamageModel, held_out: Sequence[Evidence], seed: int
) -> Verdict:
    """Virtual tasks measure the gain finely. Tasks on the full model, and real windows, guard against a loss."""
    rng = np.random.default_rng([seed, *b"trial"])
    syllabus = Syllabus.of(model, candidate.actor.agents, int(rng.integers(2**32)), held_out)
    tasks = [syllabus.virtual_task(rng) for _ in range(VIRTUAL_TASKS)]
    simulated = [simulate_history(model, 1, rng)[0] for _ in range(FULL_MODEL_TASKS)]
    new, old = (_marks(policy, tasks, simulated, syllabus.measured) for policy in (candidate, incumbent))
    if candidate.seeker and incumbent.seeker:
        spent = costs((candidate.seeker, incumbent.seeker), syllabus.changes(CHANGES, rng))
        new, old = replace(new, search_costs=spent[0]), replace(old, search_costs=spent[1])
    counts = {
        "virtual": len(tasks),
        "full_model": len(simulated),
        "changes": len(new.search_costs),
        "real": len(syllabus.measured),
    }
    objection, scores = objection_to(new, old), {"candidate": new.summary(), "incumbent": old.summary()}
    return Verdict(not objection, objection or " and ".join(gains_of(new, old)), {"tasks": dict(counts), **scores})


def gains_of(new: Marks, old: Marks) -> list[str]:
    pairs = {"damage error": (new.errors, old.errors), "search cost": (new.search_costs, old.search_costs)}
    return [
        f"its {name} on held-out tasks is {1 - ours.mean() / theirs.mean():.1%} lower"
        for name, (ours, theirs) in pairs.items()
        if ours.mean() < (1 - LEAST_GAIN) * theirs.mean() and _exceeds(theirs, ours)
    ]


def objection_to(new: Marks, old: Marks) -> str | None:
    if not gains_of(new, old):
        return "its errors on held-out tasks are not clearly lower"
    if _exceeds(new.errors, old.errors) or _exceeds(new.search_costs, old.search_costs):
        return "it gains on one kind of task, and loses on another"
    if _exceeds(new.false_calls, old.false_calls):
        return "it puts damage in sound components more often"
    if _exceeds(new.full_model_errors, old.full_model_errors):
        return "its damage error on the full model is higher"
    if new.full_model_converged < old.full_model_converged:
        return "it converges on fewer tasks from the full model"
    if new.real_converged < old.real_converged:
        return "it converges on fewer real windows"
    return None


def _exceeds(first: np.ndarray, second: np.ndarray) -> bool:
    differences = first - second
    return bool(differences.mean() > SIGNIFICANT * differences.std() / np.sqrt(len(differences)))


def _marks(policy: Policy, tasks: Sequence[Task], simulated: Sequence[Window], real: Sequence[Window]) -> Marks:
    scene, damage, _ = outcome(policy, tasks, Settings())
    answers = [policy.solve(window.problem).damage for window in simulated]
    return Marks(
        errors=scene.costs(NUMPY, damage - scene.targets).mean(axis=1),
        false_calls=np.bincount(scene.batch.problem_of, (damage > THRESHOLD) & (scene.targets == 0)),
        full_model_errors=np.array(
            [np.mean(np.square(found - np.asarray(each.truth))) for each, found in zip(simulated, answers, strict=True)]
        ),
        full_model_converged=sum(map(converges, (window.problem for window in simulated), answers)),
        real_converged=sum(converges(window.problem, policy.solve(window.problem).damage) for window in real),
    )
