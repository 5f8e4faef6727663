"""The JSON that OpenSees prints of a model (`print -JSON`), and that of its relative xara."""

import re

import numpy as np
import orjson

from app.errors import FormatError
from app.formats.fe_import.dimensions import parse_units
from app.formats.fe_import.geometry import Z, axes_from_xy, axes_from_xz
from app.formats.fe_import.model import OUT_OF_XY_PLANE, Beam, Material, Model, Section, UnsupportedError, point_mass
from app.formats.fe_import.opensees.properties import FORCES, Entry, Properties, elastic, field

_ELASTIC = re.compile(r"(ElasticBeam|ElasticTimoshenkoBeam|PrismFrame)[23]d")
_BY_SECTIONS = re.compile(r"(Force|Disp)BeamColumn[23]d|ForceFrame.*")
# A node's degrees of freedom, by the model's dimensions and their number.
_MOTIONS = {(1, 1): [0], (2, 2): [0, 1], (2, 3): [0, 1, 5], (3, 3): [0, 1, 2], (3, 6): [0, 1, 2, 3, 4, 5]}
_HELD = {1: (1, 2, 3, 4, 5), 2: OUT_OF_XY_PLANE, 3: ()}


def read_opensees(text: str, source: str) -> Model:
    try:
        # OpenSees closes a parallel material's object before its factors.
        document = orjson.loads(text.replace(']}"factors"', '], "factors"'))
    except orjson.JSONDecodeError as error:
        raise FormatError(f"{source}: the JSON is truncated or damaged: {error}") from error
    if "StructuralAnalysisModel" not in document:
        raise FormatError(
            f"{source}: this JSON has no StructuralAnalysisModel, so OpenSees did not print it. "
            "A Kingpost structure file needs no converting"
        )
    model = Model(source)
    with model.reading("StructuralAnalysisModel"):
        whole = document["StructuralAnalysisModel"]
        geometry, properties = field(whole, "geometry"), Properties(whole.get("properties", {}), model)
        if (units := whole.get("units", {})).get("force") and units.get("length"):
            model.units = parse_units(f"{units['force']},{units['length']}", source)
        motions = {str(node.get("name")): _add_node(model, node) for node in field(geometry, "nodes")}
        for element in field(geometry, "elements"):
            with model.reading(f"element {element.get('name')}"):
                _add_element(model, element, properties)
        for constraint in geometry.get("constraints", ()):
            with model.reading(f"constraint {constraint.get('name')}"):
                _add_constraint(model, constraint, motions)
    if "constraints" not in geometry:
        model.note("OpenSees leaves fix, equalDOF, rigidLink and rigidDiaphragm out of its JSON: add them as tables")
    return model


def _add_node(model: Model, node: Entry) -> list[int]:
    with model.reading(f"node {node.get('name')}"):
        name, place = str(field(node, "name")), field(node, "crd")
        model.add_node(name, [*place, *[0] * (3 - len(place))])
        model.held = _HELD[len(place)]
        if (motions := _MOTIONS.get((len(place), node.get("ndf", 3 * len(place) - 3)))) is None:
            raise UnsupportedError(f"nodes with {node.get('ndf')} degrees of freedom")
        masses = np.zeros(6)
        masses[motions] = node.get("mass", 0)
        model.add_mass(name, masses)
        return motions
    return []


def _add_element(model: Model, element: Entry, properties: Properties) -> None:
    name, kind = str(field(element, "name")), field(element, "type")
    nodes = [str(node) for node in field(element, "nodes")]
    if _ELASTIC.fullmatch(kind) or _BY_SECTIONS.fullmatch(kind):
        _add_beam(model, name, nodes, element, properties)
    elif kind in ("Truss", "CorotTruss"):
        young, area = properties.modulus(field(element, "material")), field(element, "A")
        material = Material(
            f"material {element['material']}", young, young / 2.6, element.get("massperlength", 0) / area
        )
        model.add_bar(name, (nodes[0], nodes[1]), Section("bar", area), material, lumped=True)
    elif kind in ("ZeroLength", "TwoNodeLink"):
        _add_spring(model, name, nodes, element, properties)
    else:
        raise UnsupportedError(f"{kind} elements")


def _add_beam(model: Model, name: str, nodes: list[str], element: Entry, properties: Properties) -> None:
    if _ELASTIC.fullmatch(element["type"]):
        found, label = elastic(element), "section"
    else:
        if len(kinds := {properties.section(section) for section in field(element, "sections")}) != 1:
            raise UnsupportedError("beams whose section changes along them")
        found, label = kinds.pop(), f"section {element['sections'][0]}"
    axial, shear_y, shear_z, torsion, about_y, about_z = found.by_force
    if element["type"].startswith("Disp") or not element.get("shear_flag", 1):
        shear_y = shear_z = 0  # A displacement-based element does not deform in shear.
    by_young = (axial / found.E, about_y / found.E, about_z / found.E)
    section = Section(
        label, *by_young, torsion / found.G, shear_y / found.G, shear_z / found.G, found.product / found.E
    )
    if line_mass := element.get("massperlength", 0):
        model.note("members' mass is lumped, as OpenSees does by default: its JSON does not record -cMass")
    material = Material("material", found.E, found.G, line_mass / section.A)
    transformation = properties.transformation(element)
    offsets = [np.append(transformation.get(f"{end}Offset", []), [0, 0, 0])[:3] for end in "ij"]
    first, second = (
        model.offset_node(node, offset, f"{name}.{end}") for node, offset, end in zip(nodes, offsets, "ij", strict=True)
    )
    span = model.span((first, second))
    axes = axes_from_xz(span, transformation.get("vecInLocXZPlane", transformation.get("vecxz", Z)))
    if (first, second) != tuple(nodes):  # OpenSees keeps the mass at the nodes.
        for node in nodes:
            model.add_mass(node, point_mass(line_mass * float(np.linalg.norm(span)) / 2))
        material = Material(material.name, found.E, found.G, 0)
    codes = {4: element.get("releasey", 0), 5: element.get("releasez", element.get("release", 0))}
    joint_i, joint_j = ({axis: 0.0 for axis, code in codes.items() if int(code) & end} for end in (1, 2))
    model.add_beam(
        name, Beam((first, second), section, material, axes, not element.get("mass_flag"), (joint_i, joint_j))
    )


def _add_spring(model: Model, name: str, nodes: list[str], element: Entry, properties: Properties) -> None:
    stiffness = np.zeros(6)
    for material, force in zip(field(element, "materials"), field(element, "dof"), strict=True):
        stiffness[FORCES.index(force)] += properties.modulus(material)
    axes = axes_from_xy(*field(element, "transMatrix")[:2])
    if element["type"] == "ZeroLength":
        model.add_spring(name, nodes, stiffness, axes)
        return
    if len(set(shares := element.get("sDratios") or [0.5])) > 1:
        raise UnsupportedError("links whose two shear springs lie at different places")
    for node in nodes:
        model.add_mass(node, point_mass(element.get("mass", 0) / 2))
    model.add_link(name, nodes, stiffness, axes, model.position(nodes[0]) + shares[0] * model.span(nodes))


def _add_constraint(model: Model, constraint: Entry, motions: dict[str, list[int]]) -> None:
    node = str(field(constraint, "node"))
    model.position(node)
    if "ref_node" not in constraint:
        model.fix(node, [motions[node][field(constraint, "dof") - 1]])
        return
    name, nodes = f"constraint {constraint['ref_node']}", [str(constraint["ref_node"]), node]
    tied = [motions[node][number - 1] for number in field(constraint, "dofs")]
    matrix = np.array(field(constraint, "matrix"), float)
    body = np.eye(6)
    body[:3, 3:] = np.cross(np.eye(3), model.span(nodes)).T
    is_rigid = matrix.shape == (len(tied),) * 2 and np.allclose(matrix, body[np.ix_(tied, tied)], 1e-4, 1e-9)
    normals = [axis for axis in range(3) if set(tied) == {(axis + 1) % 3, (axis + 2) % 3, axis + 3}]
    if constraint["dofs"] == constraint["ref_dof"] and np.array_equal(matrix, np.eye(len(tied))):
        model.add_tie(name, nodes, tied)
    elif is_rigid and len(tied) == 6:
        model.add_body(name, nodes)
    elif is_rigid and normals:
        model.diaphragms.setdefault(f"{name} about {'xyz'[normals[0]]}", (nodes[:1], normals[0]))[0].append(node)
    else:
        raise UnsupportedError("constraints other than equalDOF, rigidLink and rigidDiaphragm")
