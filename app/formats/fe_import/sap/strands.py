"""SAP2000's cables and tendons."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np

from app.formats.fe_import.geometry import any_axes, length
from app.formats.fe_import.model import Beam, Material, Model, Section, UnsupportedError
from app.formats.fe_import.sap.database import Database, Row
from app.formats.fe_import.sap.hosts import Hosts
from app.formats.fe_import.sap.sections import Materials
from app.formats.fe_import.sap.tensioning import Target, Tensioning
from app.formats.structure import MAX_ELEMENTS
from models.arrays import Array

# Irvine's limit for a cable whose shape is a parabola and whose tension is even, as a share of its chord.
MOST_SAG = 1 / 8
# E I over T L². A cable does not bend, but the points along a member need something to hold their rotations.
CABLE_BENDING = 1e-8
_CABLE_NOTE = "cables have their target force, or else the tension of their drawn shape, and it compresses nothing else"


class StrandReader:
    """`weights` is the cables' and tendons' own weight at each joint."""

    def __init__(self, database: Database, model: Model, *, own_mass: bool, added_mass: bool) -> None:
        self.database, self.model, self.own_mass, self.added_mass = database, model, own_mass, added_mass
        self.materials = Materials(database)
        self.weights: dict[str, float] = defaultdict(float)

    def read_cables(self) -> None:
        shapes = self.database.by("Cable", "CABLE SHAPE DATA")
        added = self.database.grouped("Cable", "CABLE ADDED MASS ASSIGNMENTS")
        tensioning = Tensioning(self.database)
        for name, row, definition, assigned in self._objects("Cable"):
            with self.model.reading(f"cable {name}"):
                ends = (row.text("JointI"), row.text("JointJ"))
                section, material, weight = self._strand("Cable", definition, assigned)
                mass = sum(each.number("MassPerLen", default=None) for each in added[name]) * self.added_mass
                bar = Beam(ends, section, material, any_axes(self.model.span(ends)), True, added_mass=mass)
                taut = _taut(bar, self.model.span(ends), shapes[name], tensioning.target(name))
                self._add(f"cable {name}", taut, weight)
                self.model.note(_CABLE_NOTE)

    def read_tendons(self, hosts: Hosts) -> None:
        """A bonded tendon's pull is balanced where it lies, so it adds stiffness and mass, but no tension."""
        general = self.database.by("Tendon", "TENDON LAYOUT DATA 01 - GENERAL")
        segments = self.database.grouped("Tendon", "TENDON LAYOUT DATA 02 - SEGMENTS")
        for name, row, definition, assigned in self._objects("Tendon"):
            if definition.word("ModelOpt") == "loads":
                continue
            with self.model.reading(f"tendon {name}"):
                section, material, weight = self._strand("Tendon", definition, assigned)
                points = _profile(segments[name], general[name].number("MaxDiscLen") or np.inf)
                group = general[name].text("LoadGroup", default="All")
                nodes = [
                    self._anchor(f"tendon {name}~{number}", point, hosts.around(point, group), end)
                    for number, (point, end) in enumerate(zip(points, _ends(row, len(points)), strict=True))
                ]
                for number, ends in enumerate(pairwise(nodes), 1):
                    bar = Beam(ends, section, material, any_axes(self.model.span(ends)), True)
                    self._add(f"tendon {name}-{number}", replace(bar, component=f"tendon {name}"), weight)

    def _anchor(self, name: str, point: Array, host: Mapping[str, float], joint: str) -> str:
        """The node of a tendon at a point. Outside every frame and shell, only an end has a joint to hold it."""
        if not host and not joint:
            raise UnsupportedError("tendons that run outside the frames and shells of their group")
        if not host:
            return joint
        self.model.attach(node := self.model.new_node(name, point), host)
        return node

    def _add(self, name: str, beam: Beam, weight: float) -> None:
        self.model.add_beam(name, beam)
        for node in beam.nodes:
            self.weights[node] += weight * length(self.model.span(beam.nodes)) / 2

    def _objects(self, kind: str) -> Iterator[tuple[str, Row, Row, Row]]:
        """Each object's name, its joints, its section, and what is assigned to it."""
        title = kind.upper()
        definitions = self.database.by(f"{kind}Sect", f"{title} SECTION DEFINITIONS")
        sections = self.database.by(kind, f"{title} SECTION ASSIGNMENTS")
        modifiers = self.database.by(kind, f"{title} PROPERTY MODIFIERS")
        for name, row in self.database.by(kind, f"CONNECTIVITY - {title}").items():
            if (section := sections[name].text(f"{kind}Sect", default="")).lower() != "none":
                yield name, row, definitions[section], Row(sections[name] | modifiers[name])

    def _strand(self, kind: str, definition: Row, assigned: Row) -> tuple[Section, Material, float]:
        """The section, the material and the weight per length."""
        if not definition:
            raise KeyError("its section")
        material, unit_weight = self.materials.of(definition, assigned.text("MatProp", default="Default"))
        area = definition.number("Area") or np.pi * definition.number("Diameter", default=None) ** 2 / 4
        stiffness, mass, weight = (
            definition.number(names[-1], default=1) * assigned.number(*names, default=1)
            for names in (("AMod",), ("MassMod", "MMod"), ("WeightMod", "WMod"))
        )
        material = replace(material, density=material.density * mass / stiffness * self.own_mass)
        return Section(definition.text(f"{kind}Sect"), area * stiffness), material, unit_weight * weight * area


def _taut(bar: Beam, span: Array, shape: Row, target: Target | None) -> Beam:
    """A cable as a straight member in tension. Its sag softens it, by Ernst's modulus."""
    if not shape:
        raise KeyError("its shape data")
    if shape.yes("UseFrames"):
        raise UnsupportedError("cables that are modelled as straight frames (UseFrames)")
    chord, across, sag = length(span), length(span[:2]), shape.number("SagMax", default=None)
    if sag > MOST_SAG * chord:
        raise UnsupportedError("cables that sag by over an eighth of their span")
    tension = (shape.number("TensionI", default=None) + shape.number("TensionJ", default=None)) / 2
    if not tension > 0:
        raise UnsupportedError("cables with no tension")
    if across > MOST_SAG * chord:  # Then the horizontal force gives the tension along the chord more closely.
        tension = shape.number("TensionHorz") * chord / across or tension
    young, weight_across = bar.material.E, 8 * tension * sag * across / chord**2
    if target:
        tension = _tension_at_target(target, shape, tension * sag / chord)
        if weight_across * chord > 8 * MOST_SAG * tension * across:
            raise UnsupportedError("cables that sag by over an eighth of their span")
    young /= 1 + weight_across**2 * young * bar.section.A / (12 * tension**3)
    taut = replace(bar, material=replace(bar.material, E=young), tension=tension)
    if (elements := int(shape.number("NumSegs", default=1))) == 1:
        return taut
    moment, pinned = CABLE_BENDING * tension * chord**2 / young, dict.fromkeys((3, 4, 5), 0.0)
    return replace(taut, section=replace(bar.section, Iy=moment, Iz=moment), joints=(pinned, pinned), elements=elements)


def _tension_at_target(target: Target, shape: Row, moment: float) -> float:
    """The tension at mid-span. Elsewhere it is more by the weight per length w times the height above that point.

    Args:
        moment: Tension times sag over chord, which is w L / 8 at any tension.
    """
    slope = shape.number("TensionJ") - shape.number("TensionI")
    level = target.force - slope * (target.place - 0.5)
    # level = T + w sag (2 place - 1)², and the sag falls as 1 / T.
    square = level**2 - 32 * (moment * (2 * target.place - 1)) ** 2
    if not (level > 0 and square > 0):
        raise UnsupportedError("cables whose target force cannot carry their weight")
    return float(level + np.sqrt(square)) / 2


def _ends(row: Row, count: int) -> list[str]:
    return [row.text("JointI"), *[""] * (count - 2), row.text("JointJ")]


def _profile(rows: list[Row], longest: float) -> list[Array]:
    """A tendon's points. Between the ends of a curve, it follows the parabola that best fits the points there."""
    if len(rows) < 2:
        raise KeyError("its layout")
    given = np.array([[row.number(f"{axis}Global", default=None) for axis in "XYZ"] for row in rows])
    ends = [index for index, row in enumerate(rows) if "intermediate" not in row.word("SegType")]
    points = [given[0]]
    for first, last in pairwise(ends):
        start, chord = given[first], given[last] - given[first]
        if not (count := ceil(length(chord) / longest - 1e-6) or int(chord.any())):
            continue
        if count + len(points) > MAX_ELEMENTS:
            raise ValueError(f"its mesh is past the limit of {MAX_ELEMENTS} elements")
        # A parabola in a vertical plane is one in the horizontal distance.
        run = chord * [1, 1, 0] if length(chord[:2]) > abs(chord[2]) else chord
        shares = (given[first:last] - start) @ run / (run @ run)
        astray = given[first:last] - start - shares[:, None] * chord
        bulge = np.linalg.lstsq((shares * (1 - shares))[:, None], astray)[0][0]
        steps = np.linspace(0, 1, max(count, last - first) + 1)[1:]
        points += [start + step * chord + step * (1 - step) * bulge for step in steps]
    return points
