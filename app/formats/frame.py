"""Turn a structure file's model into the arrays that the frame solver assembles."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf, nan
from operator import attrgetter
from typing import Any

import numpy as np

from app.formats.matrices import matrices_of
from app.formats.mesh import shell_corners
from app.formats.structure import Structure
from app.formats.structure_model import Component
from app.formats.units import STANDARD_GRAVITY
from models.arrays import Array, Indices
from models.errors import ModelError
from models.structure.beam import axes_along
from models.structure.frame import Frame, assemble
from models.structure.parts import (
    AXES,
    NO_COMPONENT,
    Equation,
    Members,
    Nodes,
    Parts,
    RigidGroup,
    Sensors,
    Shells,
    Springs,
    StrainGauge,
)
from models.structure.self_weight import under_self_weight
from models.structure.shell import SHEAR_CORRECTION

DIAPHRAGM_AXES = {"x": (1, 2, 3), "y": (0, 2, 4), "z": (0, 1, 5)}
_MODIFIERS = attrgetter("f11", "f22", "f12", "m11", "m22", "m12", "v13", "v23", "mass")

Owners = dict[tuple[str, ...], int]


def build_frame(structure: Structure) -> Frame:
    """Assemble the model, or raise a ModelError that names what is wrong with it."""
    return assemble(frame_parts(structure))


def frame_parts(structure: Structure) -> Parts:
    if not structure.has_model:
        raise ModelError(f"{structure.name} has no model: its file lists no members, shells, springs or matrices")
    numbers = {name: number for number, name in enumerate(structure.nodes)}
    components = structure.all_components()
    owners = _owners(structure, components)
    springs = Springs(
        names=tuple(structure.springs),
        ends=_indices(numbers[node] for spring in structure.springs.values() for node in spring.nodes).reshape(-1, 2),
        stiffness=_by_axis((spring.model_dump() for spring in structure.springs.values()), 0),
        owners=_indices(owners.get(("spring", name), NO_COMPONENT) for name in structure.springs),
        axes=_spring_axes(structure),
    )
    if (loops := np.flatnonzero(springs.ends[:, 0] == springs.ends[:, 1])).size:
        raise ModelError(f"spring {list(structure.springs)[loops[0]]!r} joins a node to itself")
    groups = [(name, part.nodes, DIAPHRAGM_AXES[part.normal]) for name, part in structure.diaphragms.items()]
    bodies = [(name, part.nodes, tuple(range(6))) for name, part in structure.rigid_bodies.items()]
    bodies += [(name, tie.nodes, (AXES.index(axis),)) for name, tie in structure.ties.items() for axis in tie.axes]
    parts = Parts(
        nodes=_nodes(structure, owners),
        members=_members(structure, numbers, owners),
        springs=springs,
        rigid_groups=tuple(
            RigidGroup(name, _indices(numbers[node] for node in nodes), axes) for name, nodes, axes in groups + bodies
        ),
        sensors=_sensors(structure, numbers),
        components=tuple(components),
        initial_damage=np.array([component.initial_damage for component in components.values()], dtype=float),
        surfaces={
            name: np.unique([numbers[node] for node in surface.nodes]) for name, surface in structure.surfaces.items()
        },
        shells=_shells(structure, numbers, owners),
        equations=tuple(
            Equation(
                _indices(6 * numbers[node] + AXES.index(axis) for node, axis, _ in equation.terms),
                np.array([factor for _, _, factor in equation.terms]),
            )
            for equation in structure.equations.values()
        ),
    )
    if structure.matrices:
        matrices, unknowns = matrices_of(structure)
        supports = np.full(parts.nodes.supports.shape, inf)
        supports.flat[unknowns] = 0
        return replace(parts, nodes=replace(parts.nodes, supports=supports), matrices=matrices)
    return under_self_weight(parts, STANDARD_GRAVITY) if structure.self_weight else parts


def _indices(numbers: Iterable[int]) -> Indices:
    return np.fromiter(numbers, dtype=np.intp)


def _sensors(structure: Structure, numbers: Mapping[str, int]) -> Sensors:
    channels, members = structure.modal_channels, structure.members
    nodes = [members[each.member].nodes[each.at > 0.5] if each.member else each.node for each in channels.values()]
    directions = np.array([each.direction or (0, 0, 0) for each in channels.values()], dtype=float).reshape(-1, 3)
    gauges = tuple(
        StrainGauge(place, list(members).index(each.member), each.at, each.offset)
        for place, each in enumerate(channels.values())
        if each.member
    )
    return Sensors(tuple(channels), _indices(numbers[str(node)] for node in nodes), directions, gauges)


def _spring_axes(structure: Structure) -> Array | None:
    springs = structure.springs.values()
    if not any(spring.x_axis for spring in springs):
        return None
    x = np.array([spring.x_axis or (1, 0, 0) for spring in springs], dtype=float)
    hints = np.array([spring.z_axis or (0, 0, 1) for spring in springs], dtype=float)
    return axes_along(x, hints, "spring", tuple(structure.springs))


def _by_axis(rows: Iterable[Mapping[Any, Any] | None], default: float) -> Array:
    values = [(row or {}).get(axis, default) for row in rows for axis in AXES]
    return np.array([inf if value == "fixed" else value for value in values], dtype=float).reshape(-1, 6)


def _owners(structure: Structure, components: dict[str, Component]) -> Owners:
    """Map each member, shell, spring, joint and support to its component, refusing one that two components claim."""
    owners: Owners = {}
    for number, (name, component) in enumerate(components.items()):
        claims: list[tuple[str, ...]] = [("member", member) for member in component.members]
        claims += [("shell", shell) for shell in component.shells]
        claims += [("spring", spring) for spring in component.springs]
        claims += [("support", node) for node in component.supports]
        for joint in component.joints:
            ends = [(joint, node) for node in structure.members[joint].nodes] if isinstance(joint, str) else [joint]
            claims += [("joint", *end) for end in ends]
        if not component.stiffness and not any(_can_weaken(structure, claim) for claim in claims):
            raise ModelError(f"component {name!r} holds no member or spring whose stiffness could change")
        for claim in claims:
            if owners.setdefault(claim, number) != number:
                other = list(components)[owners[claim]]
                raise ModelError(f"{claim[0]} {claim[1]!r} belongs to both component {other!r} and {name!r}")
    return owners


def _can_weaken(structure: Structure, claim: tuple[str, ...]) -> bool:
    kind, name, *node = claim
    if kind == "support":
        return any(value not in ("fixed", 0) for value in structure.supports[name].values())
    if kind == "joint":
        member = structure.members[name]
        return any(((member.joints or (None, None))[member.nodes.index(node[0])] or {}).values())
    return True


def _nodes(structure: Structure, owners: Owners) -> Nodes:
    masses = (structure.masses.get(name, 0.0) for name in structure.nodes)
    return Nodes(
        names=tuple(structure.nodes),
        positions=np.array(list(structure.nodes.values()), dtype=float),
        masses=_by_axis((mass if isinstance(mass, dict) else dict.fromkeys(AXES[:3], mass) for mass in masses), 0),
        supports=_by_axis((structure.supports.get(name) for name in structure.nodes), 0),
        support_owners=_indices(owners.get(("support", name), NO_COMPONENT) for name in structure.nodes),
    )


def _members(structure: Structure, numbers: Mapping[str, int], owners: Owners) -> Members:
    members = structure.members.values()
    materials = [structure.materials[member.material] for member in members]
    sections = [structure.sections[member.section] for member in members]
    young, rigidity, density = np.array([(m.E, m.G, m.density) for m in materials]).reshape(-1, 3).T
    table = np.array([(s.A, s.J, s.Iz, s.Iy, s.Ay or inf, s.Az or inf) for s in sections]).reshape(-1, 6)
    area, torsion, second_moments, shear_areas = table[:, 0], table[:, 1], table[:, 2:4], table[:, 4:]
    lumped = np.array([member.mass == "lumped" for member in members], dtype=bool)
    stated_inertia = np.array([member.torsional_inertia_kg_m for member in members], dtype=float)
    return Members(
        names=tuple(structure.members),
        ends=_indices(numbers[node] for member in members for node in member.nodes).reshape(-1, 2),
        z_axes=np.array([member.z_axis or (nan, nan, nan) for member in members]).reshape(-1, 3),
        elements=_indices(member.elements for member in members),
        axial=young * area,
        torsional=rigidity * torsion,
        bending=young[:, None] * second_moments,
        shear=rigidity[:, None] * shear_areas,
        line_mass=density * area + [member.added_mass_kg_m for member in members],
        torsional_inertia=np.where(np.isnan(stated_inertia), density * torsion * ~lumped, stated_inertia),
        rotary_inertia=density[:, None] * second_moments * np.isfinite(shear_areas),
        lumped=lumped,
        joints=_by_axis((end for member in members for end in member.joints or (None, None)), inf).reshape(-1, 2, 6),
        owners=_indices(owners.get(("member", name), NO_COMPONENT) for name in structure.members),
        joint_owners=_indices(
            owners.get(("joint", name, node), NO_COMPONENT)
            for name, member in structure.members.items()
            for node in member.nodes
        ).reshape(-1, 2),
        tensions=np.array([member.tension_n for member in members], dtype=float),
    )


def _shells(structure: Structure, numbers: Mapping[str, int], owners: Owners) -> Shells:
    shells, kinds = structure.shells.values(), {name: number for number, name in enumerate(structure.materials)}
    materials = _indices(kinds[shell.material] for shell in shells)
    table = np.array([(m.E, m.G, m.density) for m in structure.materials.values()]).reshape(-1, 3)
    young, rigidity, density = table[materials].T
    sizes = [(s.thickness, s.bending_thickness or s.thickness, s.offset, s.added_mass_kg_m2) for s in shells]
    thickness, depth, offsets, added = np.array(sizes, dtype=float).reshape(-1, 4).T
    modifiers = np.array([_MODIFIERS(shell.modifiers) for shell in shells], dtype=float).reshape(-1, 9)
    poisson, density = young / (2 * rigidity) - 1, density * modifiers[:, 8]
    thin = np.array([shell.theory == "thin" for shell in shells], dtype=bool)
    return Shells(
        names=tuple(structure.shells),
        corners=shell_corners(structure, numbers),
        x_axes=np.array([shell.x_axis or (nan, nan, nan) for shell in shells]).reshape(-1, 3),
        offsets=offsets,
        poisson=poisson,
        membrane=young * thickness / (1 - poisson**2),
        bending=young * depth**3 / (12 * (1 - poisson**2)),
        shear=SHEAR_CORRECTION * rigidity * depth,
        thin=thin,
        modifiers=modifiers[:, :8],
        area_mass=density * thickness + added,
        rotary_inertia=density * thickness * depth**2 / 12 * ~thin,
        lumped=np.array([shell.mass == "lumped" for shell in shells], dtype=bool),
        materials=materials,
        owners=_indices(owners.get(("shell", name), NO_COMPONENT) for name in structure.shells),
    )
