"""The channels' gains as a rival to the causes that have been found.

Among few channels or modes, gains that have changed since the baseline may bend the shapes just as a loss would. So the
likeliest causes are sought again with the gains among the noise, and the two explanations are weighed.
"""

from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array
from models.inversion.findings import CALLED
from models.inversion.misfit import Whitener
from models.inversion.posterior import Posterior
from models.inversion.prior import FIRST_ODDS, Family
from models.inversion.sampling import Choice, State

# Standard deviations of ln(gain): of a sensor that drifts or is replaced, and of one that is faulty or set wrongly.
DRIFTED, FAULTY = 0.03, 0.12
SHORTLIST = 128


@dataclass(frozen=True)
class Gains:
    """The prior standard deviation of each channel's ln(gain), and the factor that it then seems to read."""

    stds: Array
    factors: Array


def rival_gains(posterior: Posterior) -> Gains | None:
    """Return the gains that would stand in for a cause, if they are likely enough to stop a call.

    All have drifted, or all are faulty, or one is. Together these are as likely beforehand as a first loss.
    """
    shortlist = posterior.choice.shortlist(posterior.typical, SHORTLIST)
    choice, state = posterior.choice[shortlist], tuple(np.searchsorted(shortlist, posterior.typical).tolist())
    choice = replace(choice, rungs=replace(choice.rungs, rarity=1))  # Gains change as seldom as members fail.
    columns = posterior.discrepancy.whiten(posterior.discrepancy.equations.per_gain)
    if not state or not columns.any():
        return None
    count, least = len(columns), choice.log_posterior(choice.climbed(state)) + np.log((1 - CALLED) / CALLED)
    priors = [
        np.full(count, DRIFTED),
        np.full(count, FAULTY),
        *FAULTY * np.eye(count)[_suspects(choice, state, columns)],
    ]
    best = None
    for stds in priors:
        effects = (stds[:, None] * columns)[stds > 0]
        whiten = Whitener.of(np.ones(len(choice.data)), effects.T)
        trial = replace(choice, columns=whiten(choice.columns), data=whiten(choice.data))
        rival = max(map(trial.climbed, (trial.pruned(state), ())), key=trial.log_posterior)
        odds = FIRST_ODDS[Family.COMPONENT_LOSS] / 3 * len(effects) / count
        score = trial.log_posterior(rival) + np.log1p(-whiten.shrinkage).sum() + np.log(odds)
        if score > least and {*choice.rungs.sites[list(state)]} - {*choice.rungs.sites[list(rival)]}:
            rest = choice.data - trial.amplitudes(rival)[0] @ choice.columns[list(rival)]
            least, best = score, Gains(stds, np.exp(stds**2 * (columns @ whiten(whiten(rest)))))
    return best


def _suspects(choice: Choice, state: State, columns: Array) -> list[int]:
    """The channel whose gain best fits what is left over: by all the causes, by all but each one, and by none."""
    found = set()
    for kept in {state, (), *(state[:slot] + state[slot + 1 :] for slot in range(len(state)))}:
        whiten = Whitener.of(np.ones(len(choice.data)), (choice.columns * choice.means[:, None])[list(kept)].T)
        effects = FAULTY * whiten(columns)
        found.add(int(np.argmax((effects @ whiten(choice.data)) ** 2 / (1 + np.sum(effects**2, axis=1)))))
    return sorted(found)
