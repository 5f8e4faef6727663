"""The agents' belief. Each holds one slot of a hypothesis, and says what is in it: one of a few causes, or nothing.

The theory layer gives each option's Bayes factor B and prior odds, given the other slots. An agent answers with

    P(option) = (1 - doubt) softmax(trust ln B + ln odds + shift),    P(nothing) taking the rest.

The shift is a learned prior, and is bounded, so that it cannot call what the data do not show. Trust and doubt can only
lower a claim. They are what the agents have learned of wrong models, and of causes that have no parameter.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from models.arrays import Array, Indices
from models.inversion.findings import DRAWS
from models.inversion.posterior import LOCAL_ERROR, Posterior
from models.inversion.prior import Family, losses_of
from models.learning.matd3.backend import Backend, Parameters, Values
from models.learning.matd3.networks import DenseNetwork
from models.learning.seeker.screen import ladders_of
from models.learning.seeker.walk import Walk

OPTIONS, OPTION_FEATURES, SLOT_FEATURES = 12, 22, 24
NETWORK = DenseNetwork("belief", OPTION_FEATURES + SLOT_FEATURES, 5, blocks=2, width=32)
LARGEST_SHIFT = 2.5
IMPOSSIBLE = -1e4


@dataclass(frozen=True)
class Slots:
    """What the agents see. The last slot is an empty one, and each slot's options come likeliest first.

    Attributes:
        options: Their features, shape (slot, option, feature), and `context` each slot's own.
        factors, priors: ln B and the log odds, shape (slot, option).
        rarity: Adds to the log odds of each slot's doubt, where losses are rarer than in training.
    """

    options: Array
    context: Array
    factors: Array
    priors: Array
    rarity: Array


@dataclass(frozen=True)
class Belief:
    """What the agents say, with a row for each slot. The last slot's `widening` and `crowded` speak for all.

    Attributes:
        chances: Of each option, and last of nothing.
        widening: A factor on the error of sizes.
        crowded: The probability that more components have changed than slots can follow.
    """

    chances: Values
    widening: Values
    crowded: Values


def believe(ops: Backend, parameters: Parameters, slots: Slots) -> Belief:
    """An untrained network repeats the theory. A slot's own outputs are those of its likeliest option."""
    xp, options = ops.xp, ops.single(ops.array(slots.options))
    context = xp.broadcast_to(ops.single(ops.array(slots.context))[:, None], (*options.shape[:2], SLOT_FEATURES))
    outputs = NETWORK(ops, parameters, xp.concatenate([options, context], -1))
    shifts, (_, distrust, doubt, widening, crowded) = LARGEST_SHIFT * xp.tanh(outputs[:, :, 0]), outputs[:, 0].T
    trust, doubt = ops.sigmoid(4 - 4 * distrust)[:, None], ops.sigmoid(4 * doubt - 6 + ops.array(slots.rarity))[:, None]
    logits = xp.concatenate([trust * ops.array(slots.factors) + ops.array(slots.priors) + shifts, 0 * trust], 1)
    weights = xp.exp(logits - xp.amax(logits, 1)[:, None])
    weights = (1 - doubt) * weights / weights.sum(1)[:, None]
    chances = xp.concatenate([weights[:, :-1], weights[:, -1:] + doubt], 1)
    return Belief(chances, xp.exp(1.5 * xp.tanh(widening)), ops.sigmoid(4 * crowded - 4))


@dataclass(frozen=True)
class Outlook:
    """A hypothesis and its slots. An option is a whole ladder, whose rungs keep the shares that the theory gives them.

    Attributes:
        leaders: The likeliest rung of each option, shape (slot, option).
        shares: Each rung's of its option, shape (slot, option, rung).
    """

    posterior: Posterior
    slots: Slots
    leaders: Indices
    shares: Array

    @classmethod
    def of(cls, walk: Walk) -> "Outlook":
        posterior = walk.concluded()
        rungs, around = posterior.choice.rungs, posterior.choice.neighbours(posterior.typical)
        is_first = np.diff(len(Family) * ladders_of(rungs) + rungs.families, prepend=-1) != 0
        starts, ladders, slot = np.flatnonzero(is_first), np.cumsum(is_first) - 1, np.arange(len(around.held))[:, None]
        scores = np.maximum(around.scores, 2 * IMPOSSIBLE)
        totals = np.logaddexp.reduceat(scores, starts, axis=1)
        order = np.pad(np.argsort(-totals, axis=1), ((0, 0), (0, OPTIONS)), "edge")[:, :OPTIONS]
        priors = np.logaddexp.reduceat(
            rungs.log_odds(around.counts)[:, rungs.families] + rungs.log_shares, starts, axis=1
        )
        shares = (ladders == order[:, :, None]) * np.exp(scores - totals[:, ladders])[:, None].astype(np.float32)
        totals, priors, leaders = totals[slot, order], priors[slot, order], shares.argmax(axis=2)
        barred = (totals < IMPOSSIBLE) | (np.arange(OPTIONS) >= len(starts))
        factors, priors = np.where(barred, 0, totals - priors), np.where(barred, IMPOSSIBLE, priors)
        fitted = around.means[slot, leaders], around.precisions[slot, leaders]
        features = _features(walk, posterior, leaders, factors + priors, *fitted)
        rarity = -np.log(rungs.rarity) / 4 * (rungs.families[leaders[:, 0]] <= Family.REMOVAL)
        numbers = (each.astype(np.float32) for each in (factors, priors, rarity))
        return cls(posterior, Slots(*features, *numbers), leaders, shares)

    def posterior_of(self, belief: Belief) -> Posterior:
        """Fill each slot as often as its agent says. Slots are independent, but no two hold the same site."""
        rng, sites = np.random.default_rng(0), self.posterior.choice.rungs.sites.tolist()
        cumulative = np.cumsum(np.einsum("so,sor->sr", belief.chances[:, :-1], self.shares), axis=1)
        picks = [each.searchsorted((rng.permutation(DRAWS) + 0.5) / DRAWS).tolist() for each in cumulative]
        rows = list(zip(*picks, strict=True))
        named = {row: tuple({sites[rung]: rung for rung in row if rung < len(sites)}.values()) for row in set(rows)}
        return replace(self.posterior, states=[named[row] for row in rows], widening=float(belief.widening[-1]))


def _features(
    walk: Walk, posterior: Posterior, leaders: Indices, scores: Array, means: Array, precisions: Array
) -> tuple[Array, Array]:
    """Return the options' features and the slots'. None has a unit, and counts enter as logarithms."""
    model, choice, held = walk.problem.reference.model, posterior.choice, posterior.chosen
    rungs, count = choice.rungs, len(held)
    families = np.where(rungs.families == Family.EXPECTED, Family.COMPONENT_LOSS, rungs.families)
    subjects, is_mass = model.parameters.subjects[rungs.parameters], families >= Family.POINT_MASS
    amplitudes = choice.amplitudes(posterior.typical)[0]
    effects = np.linalg.norm(choice.columns[held], axis=1) * abs(amplitudes)
    residual = choice.data - amplitudes @ choice.columns[held]
    lengths, main = np.linalg.norm(choice.columns[leaders], axis=2) + 1e-6, effects.max(initial=0) + 1

    # The structure's connections: whether an option adjoins what its own slot holds, or what the others do.
    marked = np.arange(len(model.subjects))[:, None] == subjects[held]
    near = model.touching(marked)
    near, beyond = (each[subjects[leaders]] for each in (near, model.touching(near)))
    own = np.eye(count + 1, count, dtype=bool)[:, None]
    logs = np.log(softmax(np.column_stack([scores, np.zeros(count + 1)]), axis=1) + 1e-30)
    sizes = (rungs.lower + rungs.upper)[leaders] / 2
    losses = losses_of(model, rungs.parameters[leaders].ravel(), sizes.ravel()).reshape(sizes.shape)
    options = [
        *(families[leaders] == family for family in Family if family != Family.EXPECTED),
        sizes < 0,
        np.asinh(4 * losses),
        np.asinh(100 * abs(sizes) / model.total_kg) * is_mass[leaders] / 2,
        np.asinh(scores / 4) / 2,
        np.asinh(logs[:, :-1]) / 2,
        np.log(lengths * choice.means[leaders] / main).clip(-6) / 2 + 1,
        np.log(precisions / (1 + lengths**2)) / 2,
        np.asinh(means - choice.means[leaders]) / 2,
        (near & own).any(axis=2),
        (beyond & own).any(axis=2),
        (near & ~own & ~is_mass[held]).any(axis=2),
        (near & ~own & is_mass[held]).any(axis=2),
        (beyond & ~own).any(axis=2),
        np.log1p(np.diff(model.incidence.indptr)[subjects[leaders]]) - 1,
    ]
    expected, discrepancy, rows = walk.problem.reference.error, posterior.discrepancy, len(residual)
    kinds = (
        families[held] == Family.COMPONENT_LOSS,
        is_mass[held],
        (rungs.upper[held] < 0) | (families[held] == Family.RESTRAINT),
    )
    context = [
        np.arange(count + 1) == count,
        np.asinh(logs[:, -1]) / 2,
        np.asinh(scores[:, 0] - scores[:, 1]) / 2,
        -np.sum(np.exp(logs) * logs, axis=1),
        np.append(effects, 0) > main - 1.001,
        *(np.log1p(np.sum(each & ~own[:, 0], axis=1)) for each in kinds),
        *(np.linalg.norm(effects * each * ~own[:, 0], axis=1) / main for each in kinds),
        np.log1p(count),
        np.asinh(scores[-1, 0] / 2) / 2,
        np.log(main) / 2 - 1,
        np.log(expected) / 2 + 1.5,
        np.log(discrepancy.error / expected),
        np.log(discrepancy.errors.max() / discrepancy.error) / 2,
        np.log(discrepancy.local_share / (LOCAL_ERROR * expected)) / 2,
        np.log(residual @ residual / rows + 0.05),
        np.log(min(walk.misfit, 100) + 0.1) * bool(walk.looks),
        np.log1p(walk.defect / main**2 * 100) / 2,
        np.log(walk.problem.equations.forces.max() + 1e-4) / 2 + 1,
        np.log(rows) / 2 - 2,
        np.log(len(model.parameters)) / 2 - 3,
    ]
    stacked = (np.stack(np.broadcast_arrays(*each), -1).clip(-5, 5).astype(np.float16) for each in (options, context))
    return tuple(stacked)  # type: ignore[return-value]
