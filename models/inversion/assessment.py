"""From evidence to a verdict: ask the estimator, check it on the full model, and weigh all causes."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from models.arrays import Array, Indices, Mask
from models.inversion.bayes import BAYES
from models.inversion.dense import dense_posterior
from models.inversion.findings import (
    CALLED,
    MOST_LOOKALIKES,
    Draws,
    Finding,
    Group,
    draw,
    groups_of,
    mass_findings,
    stiffness_findings,
)
from models.inversion.fit import rms
from models.inversion.gains import rival_gains
from models.inversion.limits import Limits, limits_of
from models.inversion.misfit import chi_squared_limit, converged_limit
from models.inversion.posterior import LOCAL_ERROR, Discrepancy, Posterior
from models.inversion.prior import MOST_DAMAGE, THRESHOLD, Family, losses_of
from models.inversion.problem import Estimator, Problem, pose
from models.inversion.reference import FITTED_ERROR, DamageModel
from models.inversion.search import Proposal, search, singled_out
from models.inversion.wiring import Doubt
from models.modal import WRONG_GAIN, Evidence
from models.modal.pairing import UNPAIRED

SUSPECT, UNSEEN_LOSS = 0.3, 0.5
# An answer this far outside its own interval has fitted the modes with the wrong damage.
DISAGREEMENT = 0.1
# A fit has failed if the model's error is this many times what was expected of it.
STRAINED, TOLERATED = 2.0, 4.0
# Each one that is found costs another estimate.
MOST_SENSOR_ERRORS = 3

State = Literal["normal", "changed", "damaged", "unexplained"]


@dataclass(frozen=True)
class Pair:
    """A measured mode and its model mode, counted from 0. Without one, the mode took no part in the fit."""

    measured_hz: float
    model_mode: int | None
    model_hz: float | None
    mac: float | None


@dataclass(frozen=True)
class Assessment:
    """One damage report. Arrays have an entry for each component.

    Attributes:
        change: The loss since the baseline. `damage`, `low`, `high` and `probability` include the initial damage.
        called: Singled out for a loss since the baseline, alone or as the likeliest of a group.
        model_error: The share of the change that the model was found to get wrong.
    """

    state: State
    method: str
    version: str | None
    fallback_reason: str | None
    converged: bool
    failure: str | None
    misfit: float | None
    model_error: float
    steps: int
    windows: int
    pairs: tuple[Pair, ...]
    miswired: tuple[Doubt, ...]
    findings: tuple[Finding, ...]
    nodes: tuple[str, ...]
    components: tuple[str, ...]
    initial_damage: Array
    change: Array
    change_probability: Array
    damage: Array
    low: Array
    high: Array
    probability: Array
    detectable_loss: Array
    status: tuple[str, ...]
    called: Mask
    lookalikes: list[Indices]


@dataclass(frozen=True)
class _Belief:
    """What the posterior says, whichever estimator answers. `typical` is each component's loss in its typical state."""

    posterior: Posterior | None
    model_error: float
    draws: Draws
    groups: list[Group]
    limits: Limits
    typical: Array

    @property
    def losses(self) -> Array:
        return self.draws.loss[:, : len(self.typical)]

    def calls(self) -> list[Indices]:
        """The components of each group that is called and is led by one."""
        count = len(self.typical)
        return [g.members[g.members < count] for g in self.groups if g.probability >= CALLED and g.members[0] < count]


@dataclass(frozen=True)
class _Attempt:
    """An estimator's answer, checked. `fault` says why it should not stand."""

    estimator: Estimator
    change: Array
    steps: int
    misfit: float
    converged: bool
    fault: str | None


def assess(
    model: DamageModel, evidence: Evidence, estimator: Estimator, fallback: bool = True, start: Array | None = None
) -> Assessment:
    """Say what has changed. With `fallback`, an answer that fails its check is replaced by that of `bayes`."""
    problem = pose(model, evidence, start)
    first, posterior = conclude(problem, estimator, fallback)
    latest, examples = first, list[str]()
    while evidence.baseline and posterior and latest.state != "normal" and len(examples) < MOST_SENSOR_ERRORS:
        if not (gains := rival_gains(problem, posterior)):
            break
        problem, examples = problem.allowing(gains.columns), [*examples, gains.example]
        latest, posterior = conclude(problem, estimator, fallback)
    return _despite_gains(first, latest, " and ".join(dict.fromkeys(examples))) if examples else first


def conclude(problem: Problem, estimator: Estimator, fallback: bool) -> tuple[Assessment, Posterior | None]:
    """Assess a problem that has been posed already. Also return the posterior, unless the losses were too many."""
    measured, reason = len(problem.equations.data) > 0, None
    belief, attempt = (measured and _explained(problem, estimator)) or _sampled(problem, estimator)
    if fallback and attempt.fault and estimator is not BAYES and measured:
        reason, (belief, attempt) = attempt.fault, _sampled(problem, BAYES)
    return _report(problem, belief, attempt, reason), belief.posterior


def _despite_gains(first: Assessment, second: Assessment, example: str) -> Assessment:
    """Where only steady gains would leave a loss, neither is believed.

    Calling the loss might close a sound structure, and blaming the sensor might hide a real one.
    """
    suspect = first.called & ~second.called
    second = replace(second, status=tuple(np.where(suspect, "suspect", second.status).tolist()))
    if second.state == "damaged" or (first.state != "damaged" and second.state != "normal"):
        return second
    return replace(second, state="unexplained", converged=False, failure=f"{WRONG_GAIN}, such as {example}")


def _explained(problem: Problem, estimator: Estimator) -> tuple[_Belief, _Attempt] | None:
    """Check an estimator's own posterior, if it has one. If its arithmetic fails, the sampler's serves."""
    try:
        explanation = estimator.explain(problem) if estimator.explain and problem.start.size else None
    except np.linalg.LinAlgError:
        return None
    if not explanation:
        return None
    posterior, answer = explanation.posterior, explanation.answer
    given = given_other_causes(problem, answer, posterior.discrepancy)
    attempt = _check(given, estimator, typical_losses(problem, answer), explanation.steps, None)
    posterior = posterior if attempt.converged else singled_out(posterior)
    belief = _believe(problem, posterior, typical_losses(problem, posterior))
    return belief, _disputed(given, belief, attempt)


def _sampled(problem: Problem, estimator: Estimator) -> tuple[_Belief, _Attempt]:
    """The sampler weighs all causes, and the estimator gives the components' losses beside the other causes."""
    ask = cache(partial(_ask, problem, estimator))

    def propose() -> Proposal | None:
        fits = ask().converged and ask().misfit <= converged_limit(len(problem.equations.data)) and problem.start.size
        return Proposal(ask().change, problem.predict(ask().change).data) if fits else None

    posterior, outcome = search(problem, propose)
    given, typical = problem, typical_losses(problem, posterior)
    if outcome == "searched":
        given = given_other_causes(problem, posterior, posterior.discrepancy)
        posterior = singled_out(posterior) if _leaves_something_over(given, posterior, typical) else posterior
    belief = (
        _believe_dense(problem, posterior, ask().change)
        if outcome == "dense"
        else _believe(problem, posterior, typical)
    )
    attempt = _disputed(given, belief, _ask(given, estimator, typical) if outcome == "searched" else ask())
    if attempt.fault and estimator is BAYES:
        # Steps from the sound state can end on a lesser peak, and the search knows the highest.
        attempt = _disputed(given, belief, _check(given, BAYES, belief.typical, attempt.steps, None))
    return belief, attempt


def _leaves_something_over(problem: Problem, posterior: Posterior, typical: Array) -> bool:
    discrepancy, expected = posterior.discrepancy, problem.reference.error
    strained = discrepancy.local_share > LOCAL_ERROR * expected or discrepancy.error > STRAINED * max(
        expected, FITTED_ERROR
    )
    return strained or problem.misfit(typical, TOLERATED * expected) > converged_limit(len(problem.equations.data))


def typical_losses(problem: Problem, posterior: Posterior) -> Array:
    model, count = problem.reference.model, len(problem.start)
    parameters = posterior.candidates.rungs.parameters[posterior.chosen]
    losses = np.maximum(losses_of(model, parameters, posterior.sizes), 0)
    losses *= posterior.candidates.rungs.families[posterior.chosen] != Family.EXPECTED
    typical = np.zeros(len(model.subjects))
    for subject, loss in zip(model.parameters.subjects[parameters].tolist(), losses, strict=True):
        typical[list(model.subjects[subject].parts or [subject])] = loss
    return typical[:count]


def _believe(problem: Problem, posterior: Posterior, typical: Array) -> _Belief:
    draws = draw(problem.reference.model, posterior)
    groups = groups_of(draws.loss, THRESHOLD, 1 + MOST_LOOKALIKES)
    return _Belief(posterior, posterior.model_error, draws, groups, limits_of(posterior, len(typical)), typical)


def _believe_dense(problem: Problem, posterior: Posterior, change: Array) -> _Belief:
    """Any load that could stand in for the losses is left free, so that none is called on the strength of that part."""
    candidates, others = posterior.candidates, posterior.chosen[posterior.others]
    linearisation = problem.allowing(candidates.columns[others]).linearise(change)
    draws, limits = dense_posterior(problem.reference.model, linearisation, problem.reference.error)
    return _Belief(None, problem.reference.error, draws, groups_of(draws.loss, THRESHOLD, 1), limits, change)


def given_other_causes(problem: Problem, posterior: Posterior, discrepancy: Discrepancy) -> Problem:
    """Hold what the search found, other than moderate losses in components, and let its size vary as its prior does."""
    parameters, candidates, state = problem.reference.model.parameters, posterior.candidates, posterior.chosen
    subjects = problem.reference.model.subjects
    other = posterior.others
    chosen, own = state[other], candidates.rungs.parameters[state[other]]
    return replace(
        problem,
        equations=discrepancy.equations.allowing(candidates.columns[chosen] * candidates.stds[chosen, None]),
        errors=discrepancy.errors,
        others=np.bincount(own, posterior.sizes[other], len(parameters)).astype(float),
        held=np.isin(
            np.arange(len(problem.start)), [each for n in parameters.subjects[own] for each in subjects[n].parts or [n]]
        ),
    )


def _ask(problem: Problem, estimator: Estimator, held: Array | float = 0.0) -> _Attempt:
    """Get an answer that is safe to put into the model, or else no damage and the reason."""
    change, steps, fault = np.zeros_like(problem.start), 0, None
    try:
        if change.size and len(problem.equations.data):
            answer = estimator.solve(problem)
            if answer.damage.shape == change.shape and np.isfinite(answer.damage).all():
                change, steps = np.clip(answer.damage, 0, MOST_DAMAGE).astype(float), answer.steps
            else:
                fault = f"the {estimator.method} answer is not a number for each component"
    except (ArithmeticError, RuntimeError, ValueError) as error:
        fault = f"the {estimator.method} estimator failed: {error}"
    return _check(problem, estimator, np.where(problem.held, held, change), steps, fault)


def _check(problem: Problem, estimator: Estimator, change: Array, steps: int, fault: str | None) -> _Attempt:
    paired, measured = len(problem.equations.eigenvalues), len(problem.pairing.partners)
    misfit = problem.misfit(change, TOLERATED * problem.reference.error)
    limit = converged_limit(len(problem.equations.data))
    if not paired or 2 * paired < measured:
        fault = fault or f"only {paired} of {measured} measured modes pair with the model's"
    elif misfit > limit:
        fault = (
            fault or f"the {estimator.method} answer has a misfit of {misfit:.2f} on the full model, above {limit:.2f}"
        )
    return _Attempt(estimator, change, steps, misfit, fault is None, fault)


def _disputed(problem: Problem, belief: _Belief, attempt: _Attempt) -> _Attempt:
    """Fault an answer that lies far outside a component's interval, or leaves out what the data call."""
    change, low = attempt.change, np.quantile(belief.losses, 0.05, axis=0)
    disputed = np.flatnonzero(np.maximum(low - change, change - belief.limits.high) > DISAGREEMENT).tolist()
    disputed += [call[0] for call in belief.calls() if change[call].sum() < THRESHOLD]
    if attempt.fault or not disputed:
        return attempt
    name = problem.frame.parts.components[disputed[0]]
    return replace(
        attempt, fault=f"the {attempt.estimator.method} answer for {name} lies outside the interval that the data allow"
    )


def _report(problem: Problem, belief: _Belief, attempt: _Attempt, reason: str | None) -> Assessment:
    kept = 1 - np.array([problem.expected.get(subject.name, 0) for subject in problem.reference.model.subjects])

    def further(losses: Array) -> Array:
        return np.clip(1 - (1 - losses) / kept[: losses.shape[-1]].clip(1e-9), 0, losses)

    belief = replace(belief, draws=replace(belief.draws, loss=further(belief.draws.loss)))
    parts, losses, change = problem.frame.parts, belief.losses, further(attempt.change)
    left, count = 1 - parts.initial_damage, len(change)
    called, beside_called, lookalikes = np.zeros(count, bool), np.zeros(count, bool), list(belief.limits.lookalikes)
    for call in belief.calls():
        called[call[0]] = change[call].sum() >= THRESHOLD
    for group in belief.groups:
        members = group.members[group.members < count]
        beside_called[members] = group.probability >= CALLED
        for member in members if group.probability >= SUSPECT else ():
            lookalikes[member] = members[members != member][:MOST_LOOKALIKES]
    probability = np.mean(losses > 1 - (1 - THRESHOLD) / left, axis=0)
    status = np.select(
        [
            called | ((probability >= CALLED) & (parts.initial_damage > 0)),
            (beside_called & (probability >= THRESHOLD)) | (probability >= SUSPECT),
            belief.limits.detectable_loss > UNSEEN_LOSS,
        ],
        ["damaged", "suspect", "unknown"],
        "unchanged",
    )
    findings = _findings(belief, {parts.components[each] for each in np.flatnonzero(called)})
    state = _state(problem, attempt, findings)
    return Assessment(
        state=state,
        method=attempt.estimator.method,
        version=attempt.estimator.version,
        fallback_reason=reason,
        converged=attempt.converged,
        failure=None if attempt.converged else attempt.fault,
        misfit=attempt.misfit if len(problem.equations.data) else None,
        model_error=belief.model_error,
        steps=attempt.steps,
        windows=problem.measured.windows,
        pairs=_pairs(problem),
        miswired=problem.reference.miswired,
        findings=() if state == "normal" else findings,
        nodes=parts.nodes.names,
        components=parts.components,
        initial_damage=parts.initial_damage,
        change=change,
        change_probability=np.mean(losses > THRESHOLD, axis=0),
        damage=1 - left * (1 - change),
        low=1 - left * (1 - np.minimum(np.quantile(losses, 0.05, axis=0), change)),
        high=1 - left * (1 - np.max([belief.limits.high, np.quantile(losses, 0.95, axis=0), change], axis=0)),
        probability=probability,
        detectable_loss=belief.limits.detectable_loss,
        status=tuple(status.tolist()),
        called=called,
        lookalikes=lookalikes,
    )


def _findings(belief: _Belief, called: set[str]) -> tuple[Finding, ...]:
    draws = belief.draws
    losses = [
        replace(each, called=each.subject in called) if each.part == "component" else each
        for each in stiffness_findings(draws, "loss", belief.groups)
    ]
    gains = stiffness_findings(draws, "stiffening", groups_of(draws.stiffening, THRESHOLD, 1 + MOST_LOOKALIKES))
    return tuple(
        sorted([*losses, *gains, *mass_findings(draws)], key=lambda each: (-each.probability, not each.called))
    )


def _state(problem: Problem, attempt: _Attempt, findings: tuple[Finding, ...]) -> State:
    if not attempt.converged:
        return "unexplained"
    if any(each.called and each.kind == "loss" for each in findings):
        return "damaged"
    # Two tests, since a small change along one cause's direction hardly shows in the overall misfit.
    data = problem.equations.whitener(0.0)(problem.equations.data)
    moved = rms(data) > chi_squared_limit(len(data)) or any(each.group_probability >= CALLED for each in findings)
    return "changed" if moved else "normal"


def _pairs(problem: Problem) -> tuple[Pair, ...]:
    model_hz, pairing = problem.reference.basis.modes.frequencies_hz, problem.pairing
    rows = zip(problem.measured.frequencies_hz.tolist(), pairing.partners.tolist(), pairing.macs.tolist(), strict=True)
    return tuple(
        Pair(hz, None, None, None)
        if partner == UNPAIRED
        else Pair(hz, partner, float(model_hz[partner]), None if np.isnan(mac) else mac)
        for hz, partner, mac in rows
    )
