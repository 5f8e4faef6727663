"""What change looks like before the data: few causes at once, each at one of a ladder of sizes.

A rung is one parameter between two sizes. Over so short a range its response keeps its direction, so the nonlinear
problem becomes the choice of a few rungs, each with an amplitude near one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from models.arrays import Array, Indices, Mask
from models.structure.model import PENALTY, Cause, Model

# What is left of a member that is gone, so that the model can still be solved.
GONE = 1 - 1e-5
MOST_DAMAGE = 0.97
# A loss of this share is damage.
THRESHOLD = 0.10


class Family(IntEnum):
    """Causes that tend to come together: each one present makes another of its family likelier."""

    COMPONENT_LOSS = 0
    OTHER_LOSS = 1
    REMOVAL = 2
    STIFFENING = 3
    RESTRAINT = 4
    EXPECTED = 5
    POINT_MASS = 6
    SPREAD_MASS = 7
    UNIFORM = 8


# For each family, the odds of a first cause against none, and of each further one against one fewer.
FIRST_ODDS = np.array([0.3, 0.03, 0.03, 0.02, 0.03, 1.0, 0.2, 0.5, 0.05])
FURTHER_ODDS = np.array([1.0, 0.15, 0.15, 0.15, 0.3, 1.0, 0.5, 0.8, 0.0])
# The chance of k damaged components falls as this power of k: a second is a surprise, and a fiftieth is not.
FURTHER_POWERS = np.array([2, 0, 0, 0, 0, 0, 0, 0, 0])
# The engineer chose the components as what is likely to fail. Any other part is this much less so.
UNWATCHED = 0.2


@dataclass(frozen=True)
class Ladder:
    """The sizes between rungs, and each rung's share of its family. A mass is a share of the structure's."""

    causes: tuple[Cause, ...]
    family: Family
    sizes: Array
    shares: Array


_LOSSES = np.array([0.015, 0.045, 0.09, 0.16, 0.27, 0.42, 0.6, 0.78, 0.9, MOST_DAMAGE])
_LOSS_SHARES = np.array([0.1, 0.12, 0.2, 0.22, 0.18, 0.09, 0.05, 0.025, 0.015])
_MASSES = np.geomspace(5e-4, 0.8, 9)
_MASS_SHARES = np.array([0.12, 0.15, 0.15, 0.15, 0.12, 0.07, 0.03, 0.01])
_MASS_FAMILIES = {
    (Cause.POINT_MASS,): Family.POINT_MASS,
    (Cause.SPREAD_MASS,): Family.SPREAD_MASS,
    (Cause.ALL_MASS, Cause.ALL_STIFFNESS): Family.UNIFORM,
}
LADDERS = (
    Ladder((Cause.COMPONENT,), Family.COMPONENT_LOSS, _LOSSES, _LOSS_SHARES),
    Ladder((Cause.PART,), Family.OTHER_LOSS, _LOSSES[1:], _LOSS_SHARES[1:]),
    Ladder((Cause.TENSION,), Family.OTHER_LOSS, _LOSSES, _LOSS_SHARES),
    # From 30 times the stiffness of the members on the support, down to next to none. Small losses are the likelier.
    Ladder((Cause.FIXITY,), Family.OTHER_LOSS, 1 - np.geomspace(30, 3e-4, 21) / PENALTY, 0.3 * 0.7 ** np.arange(20)),
    Ladder((Cause.REMOVAL,), Family.REMOVAL, np.array([GONE, GONE]), np.ones(1)),
    Ladder((Cause.COMPONENT, Cause.PART), Family.STIFFENING, -np.geomspace(0.03, 30, 7), 0.4 * 0.6 ** np.arange(6)),
    Ladder((Cause.RESTRAINT,), Family.RESTRAINT, np.geomspace(1e-4, 1e1, 16), np.full(15, 0.03)),
    Ladder((Cause.RESTRAINT,), Family.RESTRAINT, np.array([1e1, 1e4]), np.array([0.5])),
    *(Ladder(causes, family, _MASSES, _MASS_SHARES) for causes, family in _MASS_FAMILIES.items()),
    *(Ladder(causes, family, -_MASSES, _MASS_SHARES / 4) for causes, family in _MASS_FAMILIES.items()),
)


@dataclass(frozen=True)
class Rungs:
    """Every array has an entry for each rung.

    Attributes:
        lower, upper: Its sizes, the one nearer zero first.
        most: The end of its ladder.
        log_shares: Its share of its family's probability.
        rarity: A factor on the odds of a first loss.
        wariness: The power of it that applies to each further loss. Without that, or the policy's learned doubt,
            looking again at every window would sooner or later call a sound part beside the damaged ones.
    """

    parameters: Indices
    sites: Indices
    families: Indices
    lower: Array
    upper: Array
    most: Array
    log_shares: Array
    rarity: float = 1.0
    wariness: float = 0.25

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, chosen: Indices | Mask | slice) -> "Rungs":
        return replace(self, **{name: each[chosen] for name, each in self._arrays.items()})

    def joined(self, more: "Rungs") -> "Rungs":
        arrays: dict[str, Any] = {name: np.append(each, more._arrays[name]) for name, each in self._arrays.items()}
        return replace(self, **arrays)

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    def log_odds(self, counts: Indices) -> Array:
        """Return the log odds of one more cause in each family, given how many it has.

        A rung's own odds are these times its share. The order of causes does not matter, hence the factor of the count.
        """
        more, rare = abs(counts) + 1, np.where(np.arange(len(Family)) <= Family.REMOVAL, self.rarity, 1)
        further = FURTHER_ODDS * rare**self.wariness * (counts / more) ** FURTHER_POWERS * more
        return np.log(np.where(counts > 0, further + 1e-300, FIRST_ODDS * rare))


def losses_of(model: Model, parameters: Indices, sizes: Array) -> Array:
    """Return the share of stiffness lost. A fixed support's is that of itself in series with the members on it."""
    causes = model.parameters.causes[parameters]
    shares = (causes <= Cause.PART) | (causes == Cause.TENSION)
    losses = np.where(shares, sizes, (causes == Cause.REMOVAL) * model.parameters.extents[parameters])
    fixed, uniform = causes == Cause.FIXITY, causes == Cause.ALL_STIFFNESS
    losses[fixed] = 1 / (1 + PENALTY * (1 - sizes[fixed]))
    losses[uniform] = sizes[uniform] / (model.total_kg + sizes[uniform])
    return losses


def rungs_of(model: Model) -> Rungs:
    """Return every rung of a model. Those of the components' losses come first, a component at a time."""
    parameters, tables = model.parameters, []
    members = [np.flatnonzero(np.isin(parameters.causes, ladder.causes)) for ladder in LADDERS]
    watched = np.array([subject.part == "component" and not subject.parts for subject in model.subjects])[
        parameters.subjects
    ]
    weights = np.where(watched, 1, UNWATCHED)
    for ladder, own in zip(LADDERS, members, strict=True):
        family = np.hstack(
            [each for other, each in zip(LADDERS, members, strict=True) if other.family == ladder.family]
        )
        number, rung = np.repeat(own, len(ladder.shares)), np.tile(np.arange(len(ladder.shares)), len(own))
        is_mass = ladder.family >= Family.POINT_MASS
        sizes = ladder.sizes * (model.total_kg if is_mass else 1)
        most = np.maximum(sizes[-1], -parameters.extents[number] if is_mass else np.full(len(rung), -np.inf))
        upper = np.copysign(np.minimum(abs(sizes[rung + 1]), abs(most)), most)
        total = weights[np.unique(family)].sum()
        if ladder.family == Family.OTHER_LOSS:  # Where such parts are few, each is still less likely than a component.
            total = max(total, len(members[0]) * FIRST_ODDS[ladder.family] / FIRST_ODDS[Family.COMPONENT_LOSS])
        log_shares = np.log(ladder.shares[rung] * weights[number] / total)
        table = (
            number,
            parameters.sites[number],
            np.full(len(rung), ladder.family),
            sizes[rung],
            upper,
            most,
            log_shares,
        )
        tables.append([each[abs(sizes[rung]) <= abs(most)] for each in table])
    return Rungs(*map(np.hstack, zip(*tables, strict=True)))  # type: ignore[arg-type]


def expecting(model: Model, rungs: Rungs, expected: Mapping[str, float]) -> Rungs:
    """Give the subjects that are expected to have changed a second set of rungs, of a family that is all but certain.

    It ends just past the loss that each is expected to have.
    """
    known = np.array([expected.get(subject.name, -np.inf) for subject in model.subjects])
    ceilings = known[model.parameters.subjects[rungs.parameters]] + THRESHOLD / 2
    twins = rungs[again := np.maximum(losses_of(model, rungs.parameters, rungs.lower), 0) < ceilings]
    upper = np.where(twins.families == Family.COMPONENT_LOSS, np.minimum(twins.upper, ceilings[again]), twins.upper)
    families, log_shares = np.full(len(twins), Family.EXPECTED), np.full(len(twins), -np.log(len(_LOSS_SHARES)))
    return rungs.joined(replace(twins, upper=upper, families=families, log_shares=log_shares))
