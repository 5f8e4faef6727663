"""The thorough search over all causes: sample the rungs, look at the full model, and learn the model's error.

That error starts large and falls to what the fit supports, so that the main cause is found before the small ones can be
bent to stand in for it.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from models.arrays import Array
from models.inversion.candidates import Candidates
from models.inversion.posterior import COOLING, FIRST_ERROR, Discrepancy, Posterior, look, review
from models.inversion.prior import THRESHOLD, Family
from models.inversion.problem import Problem
from models.inversion.sampling import MOST_SAMPLED, MOST_TEMPERED, State, sample

MOST_PASSES, SHORTLIST = 8, 800
STEPS, STEPS_PER_CAUSE, LAST_PASS = 30, 5, 6
# A correction by the full model that adds less than this to chi-squared changes nothing.
SETTLED = 4.0
# What a cause without a parameter leaves over is no white noise. It is taken to be this many errors.
UNEXPLAINED_ERRORS = 8

Outcome = Literal["searched", "as proposed", "dense"]


@dataclass(frozen=True)
class Proposal:
    """A loss in each component, and the data that the full model gives for them."""

    losses: Array
    data: Array


def search(problem: Problem, propose: Callable[[], Proposal | None]) -> tuple[Posterior, Outcome]:
    """Return the posterior. It is seeded, so that the same data always give the same report.

    The outcome is "as proposed" if the proposed losses are all that there is to it, and "dense" if they are also too
    many to sample. The posterior is then only a first look, for other causes.

    Args:
        propose: Gives losses in the components that fit the data, if it can. Many at once are found no other way, since
            each is lost in the effect of the rest. It is not asked where other causes explain most of the data.
    """
    rng, approximate = np.random.default_rng(0), Candidates.of(problem, problem.rungs)
    candidates, discrepancy = approximate, Discrepancy.expected(problem, FIRST_ERROR)
    posterior = _sampled(candidates, discrepancy, State(), 1, rng)
    enough = posterior.others.any() and review(problem, posterior, False)[0].error < FIRST_ERROR / 2
    if not enough and (proposal := propose()):
        if np.count_nonzero(proposal.losses > THRESHOLD / 2) > MOST_SAMPLED:
            return posterior, "dense"
        discrepancy, (candidates, state) = Discrepancy.expected(problem), _starting_at(approximate, proposal)
        posterior = _sampled(candidates, discrepancy, state, LAST_PASS, rng)
        if _stands(problem, posterior):
            return posterior, "as proposed"
    for passes in range(MOST_PASSES):
        chosen, amplitudes = posterior.chosen, posterior.amplitudes
        effects = posterior.choice.columns[chosen] * (amplitudes / candidates.stds[chosen])[:, None]
        corrected = look(problem, approximate, posterior) if np.sum(effects**2) > 25 * SETTLED else approximate
        moved = discrepancy.whiten(amplitudes @ (corrected.columns[chosen] - candidates.columns[chosen]))
        candidates, before, posterior = corrected, discrepancy, replace(posterior, candidates=corrected)
        discrepancy, state = review(problem, posterior, weigh_local=False)
        if not state and passes < 2:
            # A large error explains anything, so a cause gets its chance at a small one first.
            discrepancy = replace(discrepancy, errors=np.maximum(before.errors / COOLING, problem.reference.error))
        if (discrepancy.is_near(before) and moved @ moved < SETTLED) or passes >= MOST_PASSES // 2:
            # Only now, since true causes that had not yet been found would have passed for local error.
            wider, kept = review(problem, posterior, weigh_local=True)
            if wider.local_share > discrepancy.local_share:
                discrepancy, state = wider, kept
            elif moved @ moved < SETTLED:
                break
        posterior = _sampled(candidates, discrepancy, state, 1, rng)
    return _sampled(candidates, discrepancy, state, LAST_PASS, rng), "searched"


def _starting_at(approximate: Candidates, proposal: Proposal) -> tuple[Candidates, State]:
    """Return the rungs of a proposal, and the candidates as the full model corrects them there."""
    rungs, losses = approximate.rungs, proposal.losses
    own = np.flatnonzero(rungs.families == Family.COMPONENT_LOSS).reshape(len(losses), -1)
    nearest = own[np.arange(len(own)), np.sum(rungs.upper[own[:, :-1]] < losses[:, None], axis=1)]
    amplitudes, large = approximate.amplitudes(nearest, np.maximum(losses, 1e-9)), losses > rungs.upper[own[:, 0]]
    defect, chosen = proposal.data - amplitudes @ approximate.columns[nearest], nearest[large]
    powers = np.sum(approximate.columns[chosen] ** 2, axis=1) * amplitudes[large] ** 2
    defects = np.outer(powers / powers.sum() / amplitudes[large], defect)
    return approximate.corrected(chosen, defects), tuple(chosen.tolist())


def _stands(problem: Problem, posterior: Posterior) -> bool:
    """Whether losses in components are still all that there is to it, and need no allowance for a local error."""
    if posterior.others.any() or len(posterior.typical) > MOST_TEMPERED:
        return len(posterior.typical) > MOST_TEMPERED
    reviewed, needed = review(problem, posterior, weigh_local=True)
    return reviewed.local_share == posterior.discrepancy.local_share and needed == posterior.typical


def singled_out(posterior: Posterior) -> Posterior:
    """Sample again after a poor fit, with all but the main cause counted as a few coherent errors."""
    discrepancy, choice = posterior.discrepancy, posterior.choice
    effects = choice.columns[posterior.chosen] * choice.amplitudes(posterior.typical)[0][:, None]
    # A spread load is one cause, however many patterns it takes.
    causes = np.where(choice.rungs.families[posterior.chosen] == Family.SPREAD_MASS, -1, posterior.chosen)
    largest = max(causes, key=lambda cause: np.linalg.norm(effects[causes == cause].sum(axis=0)), default=0)
    main = tuple(posterior.chosen[causes == largest].tolist())
    rest = choice.data - choice.amplitudes(main)[0] @ choice.columns[list(main)]
    doubted = replace(discrepancy, trust=np.sqrt(UNEXPLAINED_ERRORS / max(float(rest @ rest), UNEXPLAINED_ERRORS)))
    return _sampled(posterior.candidates, doubted, main, LAST_PASS, np.random.default_rng(0))


def _sampled(
    candidates: Candidates, discrepancy: Discrepancy, start: State, length: int, rng: np.random.Generator
) -> Posterior:
    """Sample among the rungs that are likeliest beside the start's, or in place of one. A quarter is burn-in."""
    choice, rungs = candidates.choice(discrepancy.whiten, discrepancy.equations.data), candidates.rungs
    shortlist, steps = choice.shortlist(start, SHORTLIST), length * (STEPS + STEPS_PER_CAUSE * len(start))
    states = sample(choice[shortlist], tuple(np.searchsorted(shortlist, start).tolist()), steps, rng)
    named = {state: tuple(shortlist[list(state)].tolist()) for state in set(states)}
    states = [named[state] for state in states[steps // 4 :]]
    shares = np.bincount(np.concatenate(states).astype(int), minlength=len(rungs)) / len(states)
    # The typical state agrees best with all the others: in its parameters, and between equals in their rungs.
    gains = np.bincount(rungs.parameters, shares)[rungs.parameters] - 0.5 + 0.01 * shares
    typical = max(Counter(states), key=lambda state: gains[list(state)].sum())
    return Posterior(candidates, discrepancy, choice, choice.pruned(typical), states)
