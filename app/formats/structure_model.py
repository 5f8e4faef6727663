"""The parts of a structure file that make up its model."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from app.formats.documents import Name
from app.formats.structure_fields import (
    Axis,
    ByAxis,
    Coordinate,
    Direction,
    Factor,
    NotNegative,
    Part,
    Positive,
    Several,
)

MAX_UNKNOWNS = 600_000
PACKED = "base64:"


def _packed(text: str) -> str:
    if not text.startswith(PACKED):
        raise ValueError("a file cannot be named here; `kingpost convert` puts the matrices inside the structure file")
    return text


Matrix = Annotated[str, AfterValidator(_packed)]
Restraint = Annotated[
    Annotated[Literal["fixed"], Tag("word")] | Annotated[NotNegative, Tag("stiffness")],
    Discriminator(lambda value: "word" if isinstance(value, str) and value.isalpha() else "stiffness"),
]
Mass = Annotated[
    Annotated[NotNegative, Tag("kg")] | Annotated[dict[Axis, NotNegative], Tag("axes")],
    Discriminator(lambda value: "axes" if isinstance(value, dict) else "kg"),
]


class Material(Part):
    E: Positive
    G: Positive
    density: NotNegative


class Section(Part):
    A: Positive
    Iy: Positive
    Iz: Positive
    J: Positive
    Ay: Positive | None = Field(None, description="Shear area along local y; it makes a Timoshenko beam.")
    Az: Positive | None = Field(None, description="Shear area along local z; it makes a Timoshenko beam.")


class Member(Part):
    nodes: tuple[Name, Name]
    section: Name
    material: Name
    elements: int = Field(1, ge=1, le=1000)
    z_axis: Direction | None = None
    joints: tuple[ByAxis[NotNegative] | None, ByAxis[NotNegative] | None] | None = Field(
        None, description="Each end's springs in local axes. A direction left out is rigid, and 0 is a release."
    )
    added_mass_kg_m: NotNegative = Field(0, description="Mass carried along the member, besides its own.")
    torsional_inertia_kg_m: NotNegative | None = Field(
        None, description="kg m² per metre about local x. By default density * J, and none if the mass is lumped."
    )
    mass: Literal["consistent", "lumped"] = Field(
        "consistent", description="Lumped puts half of each element's mass on the translations of each end."
    )
    tension_n: float = Field(0, ge=-1e30, le=1e30, description="The axial force that it carries. Negative compresses.")


class ShellModifiers(Part):
    """Factors on the stiffness in the plane (f), in bending (m) and in transverse shear (v), and on its own mass."""

    f11: Factor = 1
    f22: Factor = 1
    f12: Factor = 1
    m11: Factor = 1
    m22: Factor = 1
    m12: Factor = 1
    v13: Factor = 1
    v23: Factor = 1
    mass: Factor = 1


class Shell(Part):
    nodes: Several[Name] = Field(min_length=3, max_length=4, description="In order round the edge.")
    thickness: Positive
    material: Name
    theory: Literal["thick", "thin"] = Field("thick", description="A thin shell is rigid in transverse shear.")
    bending_thickness: Positive | None = Field(None, description="For bending and transverse shear, if it differs.")
    offset: Coordinate = Field(0, description="From the nodes to the mid-surface, along the right-hand normal.")
    x_axis: Direction | None = Field(None, description="Axis 1 of the modifiers. By default, along the first edge.")
    modifiers: ShellModifiers = ShellModifiers()
    added_mass_kg_m2: NotNegative = Field(0, description="Mass carried on the shell, besides its own.")
    mass: Literal["consistent", "lumped"] = Field(
        "consistent", description="Lumped puts the mass on the translations of the corners."
    )


class Spring(Part):
    nodes: tuple[Name, Name]
    ux: NotNegative = 0
    uy: NotNegative = 0
    uz: NotNegative = 0
    rx: NotNegative = 0
    ry: NotNegative = 0
    rz: NotNegative = 0
    x_axis: Direction | None = Field(None, description="With z_axis, the axes of the stiffnesses; by default global.")
    z_axis: Direction | None = Field(None, description="A direction in the spring's x-z plane.")

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        if (self.x_axis is None) != (self.z_axis is None):
            raise ValueError("give both x_axis and z_axis, or neither")
        return self


class Diaphragm(Part):
    nodes: Several[Name] = Field(min_length=2)
    normal: Literal["x", "y", "z"] = Field("z", description="The nodes move as one body in the plane normal to this.")


class RigidBody(Part):
    nodes: Several[Name] = Field(min_length=2)


class Tie(Part):
    nodes: Several[Name] = Field(min_length=2)
    axes: Several[Axis] = Field(min_length=1, description="The global motions that are the same at all the nodes.")


class Equation(Part):
    terms: Several[tuple[Name, Axis, Coordinate]] = Field(
        min_length=1, description="[node, axis, factor]. The motions, in m and rad, times their factors add up to zero."
    )

    @property
    def nodes(self) -> list[str]:
        return [node for node, _, _ in self.terms]


class Surface(Part):
    nodes: Several[Name] = Field(min_length=1)


class GivenMatrices(Part):
    """Another program's model, with its supports applied. Each matrix is a Matrix Market file."""

    stiffness: Matrix
    mass: Matrix
    unknowns: Several[tuple[Name, Axis]] = Field(
        min_length=1, max_length=MAX_UNKNOWNS, description="The node and global axis of each row, or a table of them."
    )
    stiffness_factor: Positive = Field(1, description="On all stiffness, which must then be in N/m.")
    mass_factor: Positive = Field(1, description="On the mass, which must then be in kg.")


class Component(Part):
    members: Several[Name] = Field([])
    shells: Several[Name] = Field([])
    springs: Several[Name] = Field([])
    joints: Several[Name | tuple[Name, Name]] = Field(
        [], description="A member, for the joints at both its ends, or [member, node] for one end."
    )
    supports: Several[Name] = Field([], description="Nodes, for their support springs.")
    stiffness: Matrix | None = Field(None, description="With `matrices`, the part of their stiffness that it holds.")
    nodes: Several[Name] = Field([], description="Where a component with `stiffness` is drawn.")
    initial_damage: float = Field(0, ge=0, le=0.95)
