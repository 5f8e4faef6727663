"""The agents' belief. Each holds one slot of a hypothesis, and says what is in it: one of a few causes, or nothing.

The theory layer gives each option's Bayes factor B and prior odds, given the other slots. An agent answers with

    P(option) = (1 - doubt) softmax(trust ln B + ln odds + shift),    P(nothing) taking the rest.

The shift is a learned prior, and is bounded, so that it cannot call what the data do not show. Trust and doubt can only
weaken the evidence. They are what the agents have learned of wrong models, and of causes that have no parameter.
"""

from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array, Indices
from models.inversion.findings import DRAWS
from models.inversion.posterior import Posterior
from models.inversion.prior import Family
from models.learning.matd3.backend import Backend, Parameters, Values
from models.learning.matd3.networks import DenseNetwork
from models.learning.seeker.features import OPTION_FEATURES, SLOT_FEATURES, Features
from models.learning.seeker.screen import ladders_of
from models.learning.seeker.walk import Walk

OPTIONS = 12
NETWORK = DenseNetwork("belief", OPTION_FEATURES + SLOT_FEATURES, 5, blocks=2, width=32)
LARGEST_SHIFT = 2.5
IMPOSSIBLE = -1e4


@dataclass(frozen=True)
class Slots:
    """What the agents see. The last slot is an empty one, and each slot's options come likeliest first.

    Attributes:
        options: Their features, shape (slot, option, feature), and `context` each slot's own.
        factors, priors: ln B and the log odds, shape (slot, option).
        rarity: Adds to the log odds of doubt in a first loss, where those are rarer than in training.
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
        features = Features(walk, posterior, leaders, factors + priors, *fitted)
        is_first_loss = (rungs.families[leaders[:, 0]] <= Family.REMOVAL) & ~around.counts[
            :, Family.COMPONENT_LOSS
        ].astype(bool)
        rarity = -np.log(rungs.rarity) / 4 * is_first_loss
        numbers = (each.astype(np.float32) for each in (factors, priors, rarity))
        return cls(posterior, Slots(features.of_options(), features.of_slots(), *numbers), leaders, shares)

    def posterior_of(self, belief: Belief) -> Posterior:
        """Fill each slot as often as its agent says. Slots are independent, but no two hold the same site."""
        rng, sites = np.random.default_rng(0), self.posterior.choice.rungs.sites.tolist()
        cumulative = np.cumsum(np.einsum("so,sor->sr", belief.chances[:, :-1], self.shares), axis=1)
        picks = [each.searchsorted((rng.permutation(DRAWS) + 0.5) / DRAWS).tolist() for each in cumulative]
        rows = list(zip(*picks, strict=True))
        named = {row: tuple({sites[rung]: rung for rung in row if rung < len(sites)}.values()) for row in set(rows)}
        return replace(self.posterior, states=[named[row] for row in rows], widening=float(belief.widening[-1]))
