"""From samples of the posterior to findings: what has changed, by how much, and what else it could be.

Subjects that take each other's place from one sample to the next are look-alikes. They are called together, as a
credible set (Wang and others, 2020), when the data are sure of the set and not of any one member.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import numpy as np
from scipy import sparse

from models.arrays import Array, Indices, Mask
from models.inversion.posterior import Posterior
from models.inversion.prior import MOST_DAMAGE, Family, losses_of
from models.inversion.stand_ins import stand_ins
from models.structure.model import Cause, Model

# This probability is a call.
CALLED = 0.9
LISTED = 0.2
DRAWS = 400
MOST_LOOKALIKES, SPARE_LOOKALIKES, MOST_NODES = 5, 3, 40
# A look-alike must be there in this share of all samples while the others are not.
LEAST_RIVAL = 0.005

Kind = Literal["loss", "stiffening", "mass"]


@dataclass(frozen=True)
class Finding:
    """One cause. Its size and 90% interval suppose that it is there; a new restraint has none.

    Attributes:
        part: What kind of thing the subject is.
        called: Whether it, or else one of its look-alikes, is sure enough and large enough to act on.
        group_probability: That it or one of `confusable_with` is there.
        of_tension: Whether a loss is likelier to be of a cable's tension than of its own stiffness.
    """

    kind: Kind
    part: str
    subject: str
    nodes: tuple[int, ...]
    size: float | None
    low: float | None
    high: float | None
    probability: float
    group_probability: float
    called: bool
    confusable_with: tuple[str, ...]
    since: datetime | None = None
    of_tension: bool = False


@dataclass(frozen=True)
class Group:
    """Look-alike subjects, likeliest first, and the probability that together they have passed the threshold."""

    members: Indices
    probability: float


@dataclass(frozen=True, eq=False)
class Draws:
    """States of the structure, drawn from the posterior.

    Attributes:
        sizes: Of each parameter, shape (draw, parameter).
        loss, stiffening, mass: By subject, shape (draw, subject). A new restraint is an infinite stiffening.
    """

    model: Model
    sizes: sparse.csr_array
    loss: Array
    stiffening: Array
    mass: Array


def draw(model: Model, posterior: Posterior) -> Draws:
    """A part's share of the stiffness is wrong in all modes at once, so the model's error also scales each size."""
    rng, candidates = np.random.default_rng(0), posterior.candidates
    states = [posterior.states[index * len(posterior.states) // DRAWS] for index in range(DRAWS)]
    chosen, amplitudes = posterior.choice.drawn(states, rng)
    draws = np.repeat(np.arange(DRAWS), list(map(len, states)))
    news = candidates.rungs.families[chosen] != Family.EXPECTED
    chosen, draws, amplitudes = chosen[news], draws[news], amplitudes[news]
    scatter = np.exp(posterior.scale_error * rng.standard_normal(len(chosen)))
    sizes = candidates.sizes(chosen, amplitudes * candidates.stds[chosen] * scatter)

    parameters = candidates.rungs.parameters[chosen]
    causes, subjects = model.parameters.causes[parameters], model.parameters.subjects[parameters]
    losses = losses_of(model, parameters, sizes)
    is_mass = np.isin(causes, (Cause.POINT_MASS, Cause.SPREAD_MASS, Cause.ALL_MASS))
    loss, stiffening, mass = np.zeros((3, DRAWS, len(model.subjects)))
    np.maximum.at(loss, (draws, subjects), losses)
    np.maximum.at(stiffening, (draws, subjects), np.where(causes == Cause.RESTRAINT, np.inf, -losses))
    np.add.at(mass, (draws, subjects), sizes * is_mass)
    for several in np.unique(subjects).tolist():
        for by_subject in (loss, stiffening) if (parts := list(model.subjects[several].parts)) else ():
            by_subject[:, parts] = np.maximum(by_subject[:, parts], by_subject[:, [several]])
            by_subject[:, several] = 0
    for components, sets, chances in stand_ins(posterior):
        # No one of the sets is certain, so together they take at most half of the draws.
        found = components[sets[0] != 0]
        there = rng.permutation(np.flatnonzero(loss[:, found].all(axis=1)))
        there = there[max(round(DRAWS * chances[0]), (len(there) + 1) // 2) :]
        if len(there) and chances[1:].any():
            picked = np.searchsorted(
                np.cumsum(chances[1:]), (np.arange(len(there)) + 0.5) / len(there) * chances[1:].sum()
            )
            loss[np.ix_(there, found)] = 0
            loss[np.ix_(there, components)] += sets[1 + picked].clip(max=MOST_DAMAGE)
    by_parameter = sparse.csr_array((sizes, (draws, parameters)), (DRAWS, len(model.parameters)))
    return Draws(model, by_parameter, loss, stiffening, mass)


def groups_of(sizes: Array, threshold: float, most: int) -> list[Group]:
    """Gather the subjects into groups of look-alikes, around each in turn that is likeliest to pass the threshold."""
    seen = np.flatnonzero(sizes.any(axis=0))
    sizes = abs(sizes[:, seen])
    present, free, groups = sizes > 0, np.ones(len(seen), bool), []

    def chance(members: list[int]) -> float:
        return float(np.mean(sizes[:, members].sum(axis=1) > threshold))

    for leader in np.argsort(-np.mean(sizes > threshold, axis=0) - 0.01 * present.mean(axis=0), kind="stable"):
        if not free[leader] or present[:, leader].mean() < LISTED / 4:
            continue
        members, free[leader] = [leader], False
        while len(members) < most and (rival := _rival(present, members, free)) is not None:
            members.append(rival)
            free[rival] = False
        # A change that is sure, but could be in any of a few more, is better called than left out.
        wider = list(members)
        while chance(wider) < CALLED and 1 < most <= len(wider) < most + SPARE_LOOKALIKES:
            if (rival := _rival(present, wider, free & ~np.isin(np.arange(len(seen)), wider))) is None:
                break
            wider.append(rival)
        members = wider if chance(wider) >= CALLED else members
        free[members] = False
        groups.append(Group(seen[members], chance(members)))
    return groups


def _rival(present: Mask, members: list[int], free: Mask) -> int | None:
    """The subject that most often stands in for all the members, or else for one of them, and is otherwise rare."""
    for covered in (present[:, members].any(axis=1), *present[:, members].T):
        instead, beside = present[~covered].sum(axis=0), present[covered].sum(axis=0)
        gains = (instead - 3 * (beside + 1) * np.sum(~covered) / (np.sum(covered) + 1)) * free
        if gains.max() >= LEAST_RIVAL * len(present):
            return int(gains.argmax())
    return None


def stiffness_findings(draws: Draws, kind: Kind, groups: list[Group]) -> list[Finding]:
    """Give a finding for each likely subject. Of a group that is called all are listed, and the first is called."""
    subjects, findings = draws.model.subjects, []
    sizes = draws.loss if kind == "loss" else draws.stiffening
    for group in groups:
        together = float(sizes[:, group.members].any(axis=1).mean())
        sure = group.probability >= CALLED and all(subjects[each].part != "structure" for each in group.members)
        listed = sure | (np.mean(sizes[:, group.members] > 0, axis=0) >= LISTED)
        listed[0] |= together >= 0.5
        for member in group.members[listed].tolist():
            own, subject = sizes[sizes[:, member] > 0, member], subjects[member]
            size, low, high = _figures(own[np.isfinite(own)]) if np.isfinite(own).mean() > 0.5 else (None,) * 3
            alike = tuple(subjects[other].name for other in group.members if other != member)
            chances = len(own) / len(sizes), together, bool(sure and member == group.members[0])
            finding = Finding(kind, subject.part, subject.name, subject.nodes, size, low, high, *chances, alike)
            findings.append(replace(finding, of_tension=kind == "loss" and 2 * _slackened(draws, member) > len(own)))
    return findings


def _slackened(draws: Draws, subject: int) -> int:
    """In how many draws a subject has lost tension."""
    parameters, subjects = draws.model.parameters, draws.model.subjects
    cables = np.flatnonzero(parameters.causes == Cause.TENSION)
    own = [each for each in cables if subject in (subjects[(n := parameters.subjects[each])].parts or [n])]
    return int(np.count_nonzero(draws.sizes[:, own].sum(axis=1)))


def mass_findings(draws: Draws) -> list[Finding]:
    """Share the whole of the mass out among a few places, so that the sizes add up."""
    model, groups = draws.model, groups_of(draws.mass, 0, MOST_NODES)
    groups.sort(key=lambda group: -abs(draws.mass[:, group.members].sum()))
    if not (kept := [group for group in groups if group.probability >= 0.5] or groups[:1]):
        return []
    places = np.zeros(len(model.subjects), int)  # What belongs to none goes to the largest.
    for number, group in enumerate(kept):
        places[group.members] = number
    uniform = draws.sizes @ (model.parameters.causes == Cause.ALL_STIFFNESS) != 0
    on_nodes = model.parameters.effects[:, model.load_rows]
    findings = []
    for number, group in enumerate(kept):
        there = draws.mass[:, group.members].any(axis=1)
        leader, chance = model.subjects[group.members[0]], float(there.mean())
        loads = abs(draws.sizes.sum(axis=0) * np.isin(model.parameters.subjects, group.members) @ on_nodes)
        nodes = tuple(np.flatnonzero(loads > loads.max() / 4).tolist()) if leader.part != "structure" else ()
        alike = tuple(model.subjects[other].name for other in group.members[1 : 1 + MOST_LOOKALIKES])
        # A draw that puts part of the change down to an even loss of stiffness does not weigh all of it.
        whole = there & ~uniform if (there & ~uniform).any() else there
        figures = _figures(draws.mass[whole][:, places == number].sum(axis=1))
        finding = Finding("mass", leader.part, leader.name, nodes, *figures, chance, chance, chance >= CALLED, alike)
        findings.append(
            replace(finding, nodes=tuple(dict.fromkeys(leader.nodes[:1] * (leader.part == "node") + nodes)))
        )
    return [finding for finding in findings if finding.probability >= LISTED]


def _figures(sizes: Array) -> tuple[float, float, float]:
    size, low, high = np.quantile(sizes, [0.5, 0.05, 0.95]).tolist()
    return size, low, high
