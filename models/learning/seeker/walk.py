"""One estimate in progress: the hypothesis in hand, and what the looks at the full model have shown so far.

Between looks everything is linear and cheap. The hypothesis climbs to the nearest peak of the posterior, while the
model's error falls to what the fit supports.
"""

from dataclasses import replace

import numpy as np

from models.arrays import Indices, Mask
from models.inversion.assessment import TOLERATED, given_other_causes, typical_losses
from models.inversion.candidates import Candidates
from models.inversion.misfit import converged_limit
from models.inversion.posterior import COOLING, FIRST_ERROR, Discrepancy, Posterior, look, review
from models.inversion.prior import Family
from models.inversion.problem import Problem
from models.inversion.sampling import State
from models.inversion.search import SETTLED
from models.learning.seeker.screen import Screen, ladders_of

# How many ladders each slot gets from a screening, and how many rungs a climb keeps in view.
SCREENED, SHORTLIST = 8, 128
MOST_PASSES = 5
# Losses in more components than this are a crowd, in which each is lost in the effect of the rest.
CROWD = 5
# Removals are ranked by their cosine with the data, plus this for a suspected member, and for one that adjoins it.
BONUS = 0.2
# Slots are weighed one at a time, so a set of losses is taken up only if as a whole it has these log odds.
DECISIVE = np.log(20)


class Walk:
    """The environment in which the agents choose what to try next, and when to stop.

    Attributes:
        posterior: Sure of the hypothesis in hand.
        looks: The solutions of the full model so far, and `actions` the times that the agents have gone on.
        removed: The rungs of the removals that have been tried.
        answer: The hypothesis that fitted the full model best, and `misfit` how well, as a share of the limit.
        defect: What the last look changed, in chi-squared.
        pending: How far the hypothesis has since moved from the answer, likewise.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self._screen, self._ladders = problem, Screen.of(problem), ladders_of(problem.rungs)
        self._known = np.isin(problem.rungs.families, (Family.COMPONENT_LOSS, Family.EXPECTED, Family.UNIFORM))
        self._rungs = replace(problem.rungs, wariness=0)
        self._approximate = Candidates.of(problem, self._rungs[self._known])
        self.posterior = Posterior.at(self._approximate, Discrepancy.expected(problem, FIRST_ERROR / COOLING))
        self.removed: list[int] = []
        self.actions = 0
        self._settle(MOST_PASSES)
        if problem.rarity < 1 and not np.any(
            self.posterior.choice.rungs.families[self.posterior.chosen] == Family.COMPONENT_LOSS
        ):
            self._try_losses_together()
        if not self.is_crowded and len(self.posterior.typical) > 1:
            state, lead = min(rivals(self.posterior), key=lambda each: each[1])
            if lead < 0:
                self.posterior = replace(self.posterior, typical=state)
                self._settle(MOST_PASSES)
        self.answer, self.looks, self.misfit, self.defect, self.pending = self.posterior, 0, np.inf, 0.0, 0.0

    @property
    def is_crowded(self) -> bool:
        """Whether that is plain already."""
        return bool(
            np.count_nonzero(self.posterior.choice.rungs.families[self.posterior.chosen] == Family.COMPONENT_LOSS)
            > 2 * CROWD
        )

    def look(self) -> None:
        """Solve the full model at the hypothesis, and climb on with the responses that it has corrected."""
        problem, tried = self.problem, self.posterior
        candidates, chosen = look(problem, self._approximate, tried), tried.chosen
        moved = tried.discrepancy.whiten(
            tried.amplitudes @ (candidates.columns[chosen] - tried.candidates.columns[chosen])
        )
        self.looks, self.defect = self.looks + bool(tried.typical), float(moved @ moved)
        given = given_other_causes(problem, tried, tried.discrepancy)
        misfit = given.misfit(typical_losses(problem, tried), TOLERATED * problem.reference.error)
        misfit /= converged_limit(len(problem.equations.data))
        if misfit < max(self.misfit, 1):
            self.answer, self.misfit = tried, misfit
        if self.defect > SETTLED:
            self.posterior = Posterior.at(candidates, tried.discrepancy, tried.typical)
            self._settle(1)
        now, columns = self.posterior, self.posterior.candidates.columns
        apart = now.discrepancy.whiten(now.amplitudes @ columns[now.chosen] - tried.amplitudes @ columns[chosen])
        self.pending = float(apart @ apart)

    def try_removal(self) -> None:
        """Solve the full model without the likeliest member not yet tried, and go on from there if that fits better.

        A member that is gone can bring a mode of its own among the measured ones, which no response foresees.
        """
        if (rung := next(iter(np.setdiff1d(self._removals(), self.removed, assume_unique=True)), None)) is None:
            return
        posterior, problem = self.posterior, self.problem
        sizes = np.zeros(len(problem.others))
        sizes[posterior.choice.rungs.parameters[rung]] = posterior.choice.rungs.upper[rung]
        self.looks, self.removed, column = self.looks + 1, [*self.removed, rung], problem.solved(sizes).data
        self._approximate, candidates = (
            each.exactly(rung, column) for each in (self._approximate, posterior.candidates)
        )
        self.posterior = Posterior.at(candidates, posterior.discrepancy, posterior.typical)
        rival, choice = _climbed(replace(self.posterior, typical=(int(rung),))), self.posterior.choice
        if rung in rival.typical and choice.log_posterior(rival.typical) > choice.log_posterior(posterior.typical):
            self.posterior = Posterior.at(
                self._approximate, Discrepancy.expected(problem, FIRST_ERROR / COOLING), (int(rung),)
            )
            self._settle(MOST_PASSES)
            self.look()

    def _removals(self) -> Indices:
        """Those of what the hypothesis holds come first, then those that adjoin it, and then the rest."""
        model, rungs, held = self.problem.reference.model, self.posterior.choice.rungs, self.posterior.chosen
        subjects = model.parameters.subjects
        suspects = np.isin(
            np.arange(len(model.subjects)), subjects[rungs.parameters[held[rungs.families[held] < Family.POINT_MASS]]]
        )
        near, every = model.touching(suspects), self.problem.rungs
        self._add((every.families == Family.REMOVAL) & near[subjects[every.parameters]])
        choice = self.posterior.choice
        own = np.flatnonzero(choice.rungs.families == Family.REMOVAL)
        cosines = (
            choice.columns[own]
            @ choice.data
            / (np.linalg.norm(choice.columns[own], axis=1) * np.linalg.norm(choice.data))
        )
        theirs = subjects[choice.rungs.parameters[own]]
        return own[np.argsort(-cosines - BONUS * suspects[theirs] - BONUS * near[theirs])]

    def concluded(self) -> Posterior:
        """Allow at last for a local error. Any earlier, causes not yet found would have passed for it."""
        posterior = self.posterior
        if np.any(posterior.candidates.rungs.families[posterior.chosen] < Family.POINT_MASS):
            wider, state = review(self.problem, posterior, weigh_local=True)
            if wider.local_share > posterior.discrepancy.local_share:
                return _climbed(Posterior.at(posterior.candidates, wider, state))
        return posterior

    def _try_losses_together(self) -> None:
        """Where a first loss is rare, several may together outweigh that although none does alone."""
        held, usual = (
            self.posterior,
            Posterior.at(self.posterior.candidates, Discrepancy.expected(self.problem), self.posterior.typical),
        )
        common = replace(usual.choice, rungs=replace(usual.choice.rungs, rarity=1))
        found = _climbed(replace(usual, choice=common)).typical
        if held.choice.log_posterior(found) - held.choice.log_posterior(held.typical) > DECISIVE:
            self.posterior = replace(usual, typical=found)
            self._settle(MOST_PASSES)

    def _settle(self, passes: int) -> None:
        """Climb and review the model's error in turn, until neither moves."""
        is_steady = False
        for _ in range(passes):
            self._add(np.isin(self._ladders, self._screen.promising(self.posterior, SCREENED)))
            before, self.posterior = self.posterior, _climbed(self.posterior)
            found, held = (set(each.choice.rungs.parameters[each.chosen].tolist()) for each in (self.posterior, before))
            if self.is_crowded or (is_steady and found == held):
                return
            discrepancy, state = review(self.problem, self.posterior, weigh_local=False)
            if not state and before.discrepancy.errors.min() > FIRST_ERROR / COOLING**2:
                # A large error explains anything, so a cause gets its chance at a small one first.
                errors = np.maximum(before.discrepancy.errors / COOLING, self.problem.reference.error)
                discrepancy = replace(discrepancy, errors=errors)
            is_steady = discrepancy.is_near(before.discrepancy)
            self.posterior = Posterior.at(self.posterior.candidates, discrepancy, state)
            if is_steady and found == held:
                return

    def _add(self, wanted: Mask) -> None:
        if (new := wanted & ~self._known).any():
            more, posterior = Candidates.of(self.problem, self._rungs[new]), self.posterior
            self._known, self._approximate = self._known | new, self._approximate.joined(more)
            choice = posterior.choice.joined(more.choice(posterior.discrepancy.whiten, self.problem.equations.data))
            self.posterior = replace(posterior, candidates=posterior.candidates.joined(more), choice=choice)


def rivals(posterior: Posterior) -> list[tuple[State, float]]:
    """For each cause in the hypothesis, the nearest peak without it, and the hypothesis's lead in log posterior."""
    shortlist = posterior.choice.shortlist(posterior.typical, 2 * SHORTLIST)
    choice, state = posterior.choice[shortlist], tuple(np.searchsorted(shortlist, posterior.typical).tolist())
    own, found = choice.log_posterior(state), []
    for rung in state:
        barred = np.where(choice.rungs.sites == choice.rungs.sites[rung], -np.inf, choice.rungs.log_shares)
        rival = replace(choice, rungs=replace(choice.rungs, log_shares=barred)).climbed(
            tuple(each for each in state if each != rung)
        )
        found.append((tuple(shortlist[list(rival)].tolist()), own - choice.log_posterior(rival)))
    return found


def _climbed(posterior: Posterior) -> Posterior:
    shortlist = posterior.choice.shortlist(posterior.typical, SHORTLIST)
    found = posterior.choice[shortlist].climbed(tuple(np.searchsorted(shortlist, posterior.typical).tolist()))
    return replace(posterior, typical=tuple(shortlist[list(found)].tolist()))
