"""What a sensor layout can detect, and where more sensors would help most."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from models.arrays import Array, Indices, Mask
from models.inversion.candidates import Candidates
from models.inversion.limits import DETECTION_SIGMAS, Limits, limits_of
from models.inversion.posterior import Discrepancy, Posterior
from models.inversion.prior import Family
from models.inversion.problem import pose
from models.inversion.reference import HEADROOM, DamageModel
from models.modal import DEFAULT_FREQUENCY_NOISE, DEFAULT_SHAPE_NOISE, UNEVEN_WEATHER, Evidence, Uncorrected, as_pooled
from models.modal.pairing import near_equal
from models.simulation.tasks import observe
from models.structure.factors import deflections
from models.structure.model import Cause, Model
from models.structure.parameters import parameterise

# Candidates times the model's unknowns. Past this, evenly spaced nodes are tried.
MOST_WORK = 12_000_000
CANDIDATES_AT_ONCE = 64
# A loss d acts as d / (1 - f d), with f from 0 in a very redundant member to 1 in a determinate one.
FLEXIBILITY = 0.3
# The weather in ln(stiffness) that the monitor cannot tell from a change over a week, even in mild seasons.
UNCORRECTED = 0.008


@dataclass(frozen=True)
class Placement:
    """A further sensor along a global axis, and the mean detectable loss once it and those before it are in place."""

    node: int
    axis: int
    mean_detectable_loss: float


class PlanningModel(DamageModel):
    """Only the losses matter to what a sound structure's sensors could detect, and they are few of the parameters."""

    @cached_property
    def model(self) -> Model:
        whole = parameterise(self.frame.parts)
        return replace(whole, parameters=whole.parameters[np.flatnonzero(whole.parameters.causes <= Cause.PART)])


def detectability(model: DamageModel, modes: int, noise: float) -> Limits:
    """What a report on the sound structure would say, from its lowest modes at a multiple of one window's noise."""
    exact = observe(model.frame, model.as_modelled(model.lowest_hz(modes)).basis.modes, noise, None)
    problem = pose(
        model,
        Evidence(
            as_pooled(replace(exact, modes=exact.modes[:modes])), weather=Uncorrected(UNEVEN_WEATHER * UNCORRECTED)
        ),
    )
    losses = Candidates.of(problem, problem.rungs[problem.rungs.families == Family.COMPONENT_LOSS])
    return limits_of(Posterior.at(losses, Discrepancy.expected(problem)), len(model.components))


def lookalike_groups(lookalikes: list[Indices]) -> list[Indices]:
    """Join components that each could be mistaken for the other."""
    alike = np.zeros((len(lookalikes),) * 2, dtype=bool)
    for row, others in zip(alike, lookalikes, strict=True):
        row[others] = True
    labels = connected_components(sparse.csr_array(alike & alike.T))[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]


def best_places(model: DamageModel, modes: int, noise: float, count: int, nodes: Indices) -> list[Placement]:
    """Add sensors one at a time, each where it most lowers the mean detectable loss.

    A shape's scale is unknown, so its information on a component is |g|² - (φ·g)² / |φ|² over the noise variance,
    with g the shape's gradient at the sensors. Each of those three sums grows by one term with each sensor.
    """
    frame, present = model.frame, model.frame.sensors.shape[0]
    places = (6 * nodes[:: 3 * len(nodes) * frame.size // MOST_WORK + 1, None] + np.arange(3)).ravel()
    places = places[np.diff(frame.node_motions[places].indptr) > 0]
    probes = sparse.vstack([frame.sensors, frame.node_motions[places]], format="csr")
    frequencies, shapes, gradients = _responses(model, probes, modes)

    # The noise is set by the motion that sensors usually see, so that a place that hardly moves gains nothing.
    typical = np.maximum(np.mean(shapes**2, axis=1), np.sum(shapes[:, :present] ** 2, axis=1) / max(present, 1))
    weights = 1 / (noise * DEFAULT_SHAPE_NOISE) ** 2 / np.maximum(typical, np.finfo(float).tiny)
    from_frequencies = np.sum(frequencies**2, axis=0) / (noise * DEFAULT_FREQUENCY_NOISE) ** 2
    terms = gradients**2, gradients * shapes[:, :, None], shapes[:, :, None] ** 2
    taken = _parallel(probes[present:], frame.sensors)
    chosen, placements = list(range(present)), []
    for _ in range(min(count, int(np.sum(~taken)))):
        squares, along, lengths = (each[:, chosen].sum(axis=1, keepdims=True) + each[:, present:] for each in terms)
        information = np.maximum(squares - along**2 / (lengths + 1 / weights[:, None, None]), 0)
        precisions = from_frequencies + np.einsum("m,mpc->pc", weights, information)
        losses = np.minimum(1 / (np.sqrt(precisions) / DETECTION_SIGMAS + FLEXIBILITY), 1).mean(axis=1)
        best = int(np.argmin(np.where(taken, np.inf, losses)))
        taken[best] = True
        chosen.append(present + best)
        placements.append(Placement(*divmod(int(places[best]), 6), float(losses[best])))
    return placements


def _responses(model: DamageModel, probes: sparse.csr_array, modes: int) -> tuple[Array, Array, Array]:
    """Return d(ln f) (mode, component), and the shapes (mode, probe) and their gradients at each probe.

    A gradient is the static response to the mode's force in the component, plus what the lowest modes add by resonance.
    """
    frame, sound = model.frame, model.sound(model.count_for(HEADROOM * model.lowest_hz(modes)))
    modes, (strains, starts) = min(modes, len(sound.frequencies_hz)), frame.component_strains
    vectors, factors = sound.vectors / (2 * np.pi * sound.frequencies_hz), frame.factors
    modal, readings = strains @ vectors, probes @ vectors
    owners = sparse.csr_array((np.ones(len(modal)), np.arange(len(modal)), starts))
    forces = [owners * modal[:, mode] @ strains for mode in range(modes)]
    gaps = 1 - (sound.frequencies_hz[:modes, None] / sound.frequencies_hz) ** 2
    apart = ~(near_equal(sound.frequencies_hz) | np.eye(len(sound.frequencies_hz), dtype=bool))[:modes]
    resonance = np.where(apart, 1 / np.where(apart, gaps, 1), 0) - 1
    gradients = np.array(
        [readings * gains @ (force @ vectors).T for gains, force in zip(resonance, forces, strict=True)]
    )
    for first in range(0, probes.shape[0], CANDIDATES_AT_ONCE):
        chunk = slice(first, first + CANDIDATES_AT_ONCE)
        static = deflections(factors, probes[chunk].T.toarray())
        gradients[:, chunk] += np.array([(force @ static).T for force in forces])
    return -0.5 * (owners @ modal[:, :modes] ** 2).T, readings[:, :modes].T, gradients


def _parallel(candidates: sparse.csr_array, sensors: sparse.csr_array) -> Mask:
    """Which candidates would repeat a sensor that is there already."""
    lengths = np.outer(*(sparse.linalg.norm(each, axis=1) for each in (candidates, sensors)))
    return np.any(abs(candidates @ sensors.T).toarray() > 0.95 * lengths, axis=1)
