"""The sensors' gains as a rival to the causes that have been found.

The channels read (I + E) φ in place of the shape φ. E's diagonal holds the errors of their gains, and its other entries
what a sensor that has been turned picks up from its other axes. Such errors can bend the shapes just as a loss would,
so the likeliest causes are sought again with E among the noise, and the two explanations are weighed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array, Indices, Mask
from models.inversion.findings import CALLED
from models.inversion.misfit import Whitener
from models.inversion.posterior import Discrepancy, Posterior
from models.inversion.prior import FIRST_ODDS, Family
from models.inversion.problem import Problem
from models.inversion.sampling import Choice, State
from models.modal.pairing import UNPAIRED

# Standard deviations of E's entries: where sensors drift or are replaced, and where one is faulty, mis-set or knocked.
DRIFTED, FAULTY = 0.03, 0.12
SHORTLIST = 128


@dataclass(frozen=True)
class Gains:
    """The responses to one standard deviation of each error, shape (error, row), and the largest error in words."""

    columns: Array
    example: str


def rival_gains(problem: Problem, posterior: Posterior) -> Gains | None:
    """Return the errors that are likelier than none, or that would replace a cause and are likely enough to stop it."""
    equations, sensors, found = problem.equations, problem.frame.parts.sensors, posterior.discrepancy
    if not equations.per_reading.any():
        return None
    places = np.where(sensors.directions.any(axis=1), sensors.nodes, -1 - np.arange(len(sensors.names)))
    readers, sources = np.nonzero(places[:, None] == places)
    columns = equations.per_reading[readers] * _readings(problem)[equations.modes].T[sources]

    shortlist = posterior.choice.shortlist(posterior.typical, SHORTLIST)
    state = tuple(np.searchsorted(shortlist, posterior.typical).tolist())
    # Where the causes fit only because the model was found wanting, the sensors may fit without that.
    usual, views = Discrepancy.expected(problem), []
    for noise in [found] if found.is_near(usual) and found.trust == 1 else [found, usual]:
        choice = posterior.candidates.choice(noise.whiten, equations.data, shortlist)
        views.append((noise, replace(choice, rungs=replace(choice.rungs, rarity=1))))  # Sensors fail as members do.
    best = None
    least = max(choice.log_posterior(choice.climbed(state)) + noise.whiten.log_determinant for noise, choice in views)
    for noise, choice in views:
        white = noise.whiten(columns)
        for loadings, odds in _priors(choice, state, white, readers == sources, places[readers]):
            score, amplitudes = _weighed(choice, state, loadings @ white)
            if (score := score + noise.whiten.log_determinant + np.log(odds)) > least:
                errors = amplitudes @ loadings
                errors[readers == sources] -= np.median(errors[readers == sources])  # A common gain bends no shape.
                worst = int(abs(errors).argmax())
                example = _in_words(sensors.names[readers[worst]], sensors.names[sources[worst]], errors[worst])
                least, best = score, Gains(loadings @ columns, example)
    return best


def _readings(problem: Problem) -> Array:
    """The measured shapes at the scale of the equations, so that a common gain does nothing. The model fills gaps."""
    modelled = problem.equations.coordinates @ problem.reference.basis.readings
    shapes = problem.measured.shapes[problem.pairing.partners != UNPAIRED]
    return np.where(np.isfinite(shapes), shapes * np.nansum(shapes * modelled, axis=1, keepdims=True), modelled)


def _priors(
    choice: Choice, state: State, white: Array, is_gain: Mask, places: Indices
) -> Iterator[tuple[Array, float]]:
    """Yield ways in which E may vary, as loadings (error, entry), and their odds: a first loss's, for each kind.

    All gains have drifted; or all are faulty; or a run of channels shares one wrong gain, as those of a logger would;
    or one sensor has been turned. Runs and sensors are those that best fit what the causes leave, with any one absent.
    """
    entries, count, odds = np.eye(len(white)), is_gain.sum(), FIRST_ODDS[Family.COMPONENT_LOSS]
    yield from ((std * entries[is_gain], odds) for std in (DRIFTED, FAULTY))
    runs, turned = set(), set()
    for kept in {state, (), *(state[:slot] + state[slot + 1 :] for slot in range(len(state)))}:
        whiten = Whitener.of(np.ones(len(choice.data)), (choice.columns * choice.means[:, None])[list(kept)].T)
        effects, data = FAULTY * whiten(white), whiten(choice.data)
        sums = np.cumsum(np.vstack([0 * data, effects[is_gain]]), axis=0)
        pulls, gram = sums @ data, sums @ sums.T
        reliefs = (pulls[:, None] - pulls) ** 2 / (1 + np.diag(gram)[:, None] + np.diag(gram) - 2 * gram)
        runs.add(tuple(sorted(divmod(int(reliefs.argmax()), count + 1))))
        if not is_gain[entry := np.argmax((effects @ data) ** 2 / (1 + np.sum(effects**2, axis=1)))]:
            turned.add(places[entry])
    for first, end in sorted(runs):
        length = max(min(end - first, count - end + first), 1)  # A gain on a run is its inverse on the rest.
        yield FAULTY * entries[is_gain][first:end].sum(axis=0, keepdims=True), odds / count / length
    yield from ((FAULTY * entries[places == place], odds / count) for place in sorted(turned))


def _weighed(choice: Choice, state: State, effects: Array) -> tuple[float, Array]:
    """Return the log posterior of the likeliest state beside a unit normal amount of each effect, and those amounts.

    One that lacks a cause needs only the odds that stop a call.
    """
    whiten, sites = Whitener.of(np.ones(len(choice.data)), effects.T), choice.rungs.sites
    trial = replace(choice, columns=whiten(choice.columns), data=whiten(choice.data))
    rival = max(map(trial.climbed, {trial.pruned(state), ()}), key=trial.log_posterior)
    margin = np.log(CALLED / (1 - CALLED)) * bool({*sites[list(state)]} - {*sites[list(rival)]})
    rest = trial.data - trial.amplitudes(rival)[0] @ trial.columns[list(rival)]
    return trial.log_posterior(rival) + whiten.log_determinant + margin, effects @ whiten(rest)


def _in_words(reader: str, source: str, error: float) -> str:
    if reader == source:
        return f"{reader} reading {1 + error:.2f} times what it should"
    return f"{reader} picking up {abs(error):.0%} of {source}"
