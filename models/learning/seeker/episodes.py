"""One task, worked through and marked against what was planted."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import asdict

import numpy as np

from models.arrays import Array, Mask
from models.inversion.prior import THRESHOLD, Family
from models.inversion.problem import Problem
from models.learning.matd3.backend import NUMPY
from models.learning.seeker import steering
from models.learning.seeker.seeker import Seeker
from models.learning.seeker.slots import Outlook, believe
from models.learning.seeker.walk import CROWD, Walk
from models.simulation.changes import Change
from models.structure.model import Cause

SIZES = 4
# What a wrong call, an answer that does not fit and a look each cost, where a missed cause costs one.
WRONG, UNFITTED, LOOK = 3.0, 1.0, 0.03

Pool = dict[str, Array]


def episode(
    seeker: Seeker, change: Change, problem: Problem, noise: float, rng: np.random.Generator
) -> tuple[Pool, Pool]:
    """Return a row for each slot at the end, and one for each action. A reward is the fall in cost, in looks."""
    steps: list[tuple[Array, Array, Array, float]] = []

    def steer(walk: Walk) -> Array:
        action = (seeker.steer(walk) + noise * rng.standard_normal(steering.ACTIONS, np.float32)).clip(-1, 1)
        before = cost(seeker, change, walk, Outlook.of(walk)) if action[steering.GO_ON] > 0 else np.nan
        steps.append((steering.observe(walk), action, steering.by_rule(walk), before))
        return action

    if (walk := Walk(problem)).is_crowded:
        return {}, {}
    outlook = Outlook.of(steering.travel(walk, steer))
    lessons = lessons_of(change, outlook)
    features, actions, taught, before = map(np.array, zip(*steps, strict=True))
    last = cost(seeker, change, walk, outlook)
    rewards = -np.diff(np.nan_to_num(before, nan=last), append=last) / LOOK
    ends = {"after": np.roll(features, -1, axis=0), "ended": np.arange(len(steps)) == len(steps) - 1}
    return lessons, {
        "features": features,
        "actions": actions,
        "taught": taught,
        "rewards": rewards.astype(np.float32),
    } | ends


def costs(seekers: Sequence[Seeker], tasks: Iterable[tuple[Change, Problem]]) -> Array:
    """Return what each task costs each seeker, shape (seeker, task). A task that is plainly crowded is left out."""
    rows = []
    for change, problem in tasks:
        if not (first := Walk(problem)).is_crowded:
            walks = [(seeker, steering.travel(copy(first), seeker.steer)) for seeker in seekers]
            rows.append([cost(seeker, change, walk, Outlook.of(walk)) for seeker, walk in walks])
    return np.transpose(rows or [[0.0] * len(seekers)])


def joined(pools: Iterable[Pool], capacity: int = 0) -> Pool:
    """Put pools end to end, and keep the last `capacity` rows if that is given."""
    full = [pool for pool in pools if pool]
    return {name: np.concatenate([pool[name] for pool in full])[-capacity:] for name in (full[0] if full else ())}


def lessons_of(change: Change, outlook: Outlook) -> Pool:
    """The last slot answers for the whole estimate: its sizes, and whether it should have been handed over."""
    is_last = np.arange(len(outlook.leaders)) == len(outlook.leaders) - 1
    crowded = np.count_nonzero(change.sizes[: change.model.components]) > CROWD
    marks = {
        "right": right_answers(change, outlook),
        "size_errors": is_last[:, None, None] * size_errors(change, outlook),
    }
    return asdict(outlook.slots) | marks | {"is_last": is_last, "crowded": is_last & crowded}


def _true(change: Change, outlook: Outlook) -> Mask:
    """Which options are a cause that was planted. Under a spread load any mass is, since it takes several."""
    rungs, parameters = outlook.posterior.choice.rungs[outlook.leaders], change.model.parameters
    subjects, causes = parameters.subjects[rungs.parameters], parameters.causes[rungs.parameters]
    loaded = change.model.incidence @ change.loads > 0
    mass = (np.count_nonzero(change.loads) > 2) | (loaded[subjects] & (causes == Cause.POINT_MASS) & (rungs.upper > 0))
    is_loss = rungs.families <= Family.REMOVAL
    stiffness = np.where(is_loss, np.isin(subjects, list(change.losses)), np.isin(subjects, list(change.stiffened)))
    return np.where(rungs.families >= Family.POINT_MASS, mass, stiffness) & (outlook.slots.priors > -1e3)


def right_answers(change: Change, outlook: Outlook) -> Mask:
    """Return which answers would be right for each slot, shape (slot, option + 1) with nothing last.

    A mass is right in a slot that holds one, or where no slot does and nothing else is missing.
    """
    true, families = _true(change, outlook), outlook.posterior.choice.rungs.families
    is_mass, holds_mass = (families[each] >= Family.POINT_MASS for each in (outlook.leaders, outlook.posterior.chosen))
    is_free = ~(true & ~is_mass).any(axis=1) & ~holds_mass.any()
    true &= ~is_mass | (np.append(holds_mass, False) | is_free)[:, None]
    return np.column_stack([true, ~true.any(axis=1)])


def size_errors(change: Change, outlook: Outlook) -> Array:
    """For the load and each loss that was found: its log error, the variance from noise and that from the model.

    The shape is (SIZES, 3), and rows that are not needed are zero.
    """
    posterior, parameters = outlook.posterior, change.model.parameters
    candidates, held, amplitudes = posterior.candidates, posterior.chosen, np.maximum(posterior.amplitudes, 1e-3)
    rungs, scale, rows = candidates.rungs[held], posterior.scale_error**2, []
    covariance = posterior.choice.amplitudes(posterior.typical)[1] * np.outer(*[candidates.stds[held] / amplitudes] * 2)
    kg = posterior.sizes * (rungs.families >= Family.POINT_MASS)
    if kg.sum() > 0 and change.loads.any():
        shares = kg / kg.sum()
        rows.append((np.log(kg.sum() / change.loads.sum()), shares @ covariance @ shares, scale * shares @ shares))
    for place in np.flatnonzero(rungs.families == Family.COMPONENT_LOSS):
        if (loss := change.losses.get(parameters.subjects[rungs.parameters[place]], 0)) > THRESHOLD:
            error = np.log(amplitudes[place] / candidates.amplitudes(held[place], np.array(loss)))
            rows.append((error, covariance[place, place], scale))
    return np.vstack([*rows, np.zeros((SIZES, 3))])[:SIZES].astype(np.float32)


def cost(seeker: Seeker, change: Change, walk: Walk, outlook: Outlook) -> float:
    """What an estimate that ends here has spent and got wrong, counted in missed causes."""
    true, rungs = _true(change, outlook), outlook.posterior.choice.rungs[outlook.leaders]
    chances = believe(NUMPY, seeker.belief, outlook.slots).chances
    found = np.sum(chances[:, :-1] * (true & (rungs.families < Family.POINT_MASS)))
    planted = np.count_nonzero(change.sizes) + (change.extra is not None)
    false = np.sum(chances[:, :-1] * (~true & (rungs.families <= Family.REMOVAL)), axis=1)
    errors = np.minimum(abs(size_errors(change, outlook)[:, 0]), 0.5)
    faults = max(planted - found, 0) + WRONG * false.max() ** 2 + errors.sum() + UNFITTED * (walk.misfit > 1)
    return float(faults + LOOK * max(walk.looks, walk.actions))
