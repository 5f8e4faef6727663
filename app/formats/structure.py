"""The structure file: its top-level fields, its limits, and the names that must agree within it."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import orjson
import yaml
from pydantic import AfterValidator, Field, model_validator

from app.formats.documents import Name, fields_of, read_text
from app.formats.mesh import mesh_pieces, unused_name
from app.formats.series import Series, declared, find, missing
from app.formats.structure_fields import (
    ByAxis,
    ByName,
    NotNegative,
    Part,
    Point,
    Positive,
    Several,
)
from app.formats.structure_model import (
    Component,
    Diaphragm,
    Equation,
    GivenMatrices,
    Mass,
    Material,
    Member,
    Restraint,
    RigidBody,
    Section,
    Shell,
    Spring,
    Surface,
    Tie,
)
from app.formats.structure_sensors import (
    Baseline,
    Cable,
    Channel,
    Drift,
    EnvironmentChannel,
    Gauge,
    Limit,
)
from app.formats.structure_text import parse_text

MAX_CHANNELS = 512
MAX_ELEMENTS = 100_000
MAX_COMPONENTS = 5_000
MAX_SURFACES = 200
MAX_LIMITS = 2_000
PARALLEL = 0.996  # The cosine of 5°.


def _known_zone(name: str) -> str:
    try:
        # The same folder holds files that are no zones, which browsers would not know.
        ZoneInfo("" if name.startswith(("posix", "right/", "localtime", "Factory")) else name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"there is no time zone {name!r}; name one such as Europe/Oslo") from None
    return name


class Structure(Part):
    """A monitored structure: its sensors, and optionally its model."""

    name: Name
    description: str | None = Field(None, max_length=2000, pattern=r"^[^\x00]*$")
    timezone: Annotated[Name, AfterValidator(_known_zone)] = Field("UTC", description="For pages and reports.")
    sample_rate_hz: float = Field(100, ge=0.1, le=100_000)
    window_s: float = Field(900, ge=1, le=86_400)
    band_hz: tuple[NotNegative, Positive] | None = None
    harmonics_hz: Several[Positive] = Field([], max_length=100, description="Machine frequencies that are not modes.")
    baseline: Baseline = Baseline()
    channels: ByName[Channel] = Field({}, max_length=MAX_CHANNELS)
    cables: ByName[Cable] = Field({}, max_length=MAX_CHANNELS)
    drifts: ByName[Drift] = Field({}, max_length=MAX_CHANNELS)
    trigger_m_s2: Positive | None = Field(None, description="What starts an event. By default, it is learned.")
    environment: ByName[EnvironmentChannel] = Field({}, max_length=MAX_CHANNELS)
    gauges: ByName[Gauge] = Field({}, max_length=MAX_CHANNELS)
    limits: ByName[Limit] = Field({}, max_length=MAX_LIMITS)
    watch: Several[Name] = Field([], max_length=MAX_CHANNELS, description="More series for the change test.")
    nodes: ByName[Point] = Field({}, max_length=MAX_ELEMENTS)
    materials: ByName[Material] = Field({})
    sections: ByName[Section] = Field({})
    members: ByName[Member] = Field({})
    shells: ByName[Shell] = Field({}, max_length=MAX_ELEMENTS)
    springs: ByName[Spring] = Field({}, max_length=MAX_ELEMENTS)
    supports: ByName[ByAxis[Restraint]] = Field({})
    masses: ByName[Mass] = Field({}, description="kg in the three translations, or kg and kg m² by axis.")
    self_weight: bool = Field(
        False, description="Members without tension_n take the axial force of the model's weight, along -z."
    )
    diaphragms: ByName[Diaphragm] = Field({})
    rigid_bodies: ByName[RigidBody] = Field({})
    ties: ByName[Tie] = Field({})
    equations: ByName[Equation] = Field({}, max_length=MAX_ELEMENTS)
    surfaces: ByName[Surface] = Field(
        {}, max_length=MAX_SURFACES, description="Where spread loads can lie. By default, found from the model."
    )
    matrices: GivenMatrices | None = Field(None, description="In place of all the model's parts but its nodes.")
    components: ByName[Component] | None = Field(None, max_length=MAX_COMPONENTS)

    @property
    def has_model(self) -> bool:
        return bool(self.members or self.shells or self.springs or self.supports or self.matrices)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def series(self) -> dict[str, Series]:
        return declared(self)

    @property
    def modal_channels(self) -> dict[str, Channel]:
        """The channels of mode shapes: those that the model has a place for, or with no model, those of motion.

        Without a model to explain them, a cable's harmonics would pass for modes, so its channel stays out.
        """
        if self.has_model:
            return {name: channel for name, channel in self.channels.items() if channel.node or channel.member}
        on_cables = self.cable_channels
        return {
            name: each for name, each in self.channels.items() if each.quantity != "strain" and name not in on_cables
        }

    @property
    def cable_channels(self) -> set[str]:
        return {cable.channel for cable in self.cables.values()}

    @property
    def shaken_channels(self) -> list[str]:
        """The channels of an event: the accelerometers, but for those on cables, which move far more than the rest."""
        on_cables = self.cable_channels
        measuring = (name for name, channel in self.channels.items() if channel.quantity == "acceleration")
        return [name for name in measuring if name not in on_cables]

    def rate_of(self, channel: str) -> float:
        """A channel that only an earlier revision had is taken to be at the structure's rate."""
        return (channel in self.channels and self.channels[channel].sample_rate_hz) or self.sample_rate_hz

    @property
    def rates_hz(self) -> list[float]:
        """The channels' different rates, slowest first."""
        return sorted({self.rate_of(name) for name in self.channels}) or [self.sample_rate_hz]

    def all_components(self) -> dict[str, Component]:
        """The components as listed, or else one for each member and spring, or for each piece of a mesh."""
        if self.components is not None:
            return self.components
        springs = {name: Component(springs=[name]) for name in self.springs}
        if not self.shells:
            return {name: Component(members=[name]) for name in self.members} | springs
        runs, patches = self._mesh_pieces
        members = {names[0]: Component(members=names) for names in runs}
        pieces = members | springs
        for names in patches:
            pieces[unused_name(names[0], pieces)] = Component(shells=names)
        return pieces

    @cached_property
    def _mesh_pieces(self) -> tuple[list[list[str]], list[list[str]]]:
        return mesh_pieces(self)

    @cached_property
    def model_digest(self) -> bytes:
        """The same for files that differ only in what is known not to touch the model."""
        others = {"name", "description", "timezone", "window_s", "baseline", "environment", "gauges", "limits", "watch"}
        return hashlib.sha256(self.model_dump_json(exclude=others, exclude_unset=True).encode()).digest()

    def model_copy(self, **options: Any) -> Self:
        """A copy may have another mesh, so it finds its own pieces, and its own series."""
        copy = super().model_copy(**options)
        vars(copy).pop("_mesh_pieces", None)
        vars(copy).pop("series", None)
        vars(copy).pop("model_digest", None)
        return copy

    def as_document(self) -> dict[str, Any]:
        """The fields that were given, ready for JSON or YAML."""
        return self.model_dump(mode="json", exclude_unset=True)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.band_hz and not self.band_hz[0] < self.band_hz[1] <= self.sample_rate_hz / 2:
            raise ValueError("band_hz: must rise, and end at or below half of sample_rate_hz")
        if (elements := sum(member.elements for member in self.members.values()) + len(self.shells)) > MAX_ELEMENTS:
            raise ValueError(f"members: {elements} elements is past the limit of {MAX_ELEMENTS}")
        if commas := [name for name in self.channels if "," in name]:
            raise ValueError(f"channels.{commas[0]}: a channel's name cannot hold a comma")
        if self.components is None and (shared := self.members.keys() & self.springs.keys()):
            raise ValueError(f"springs.{min(shared)}: a member has the same name; rename one, or list components")
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for group in ("members", "shells", "springs", "diaphragms", "rigid_bodies", "ties", "equations", "surfaces"):
            for name, part in getattr(self, group).items():
                _require(f"{group}.{name}", "node", part.nodes, self.nodes)
        for name, member in self.members.items():
            _require(f"members.{name}", "section", [member.section], self.sections)
            _require(f"members.{name}", "material", [member.material], self.materials)
        for name, shell in self.shells.items():
            _require(f"shells.{name}", "material", [shell.material], self.materials)
            if len(set(shell.nodes)) < len(shell.nodes):
                raise ValueError(f"shells.{name}: a node is listed twice; a triangle has three")
            if (material := self.materials[shell.material]).E > 3.000001 * material.G:
                raise ValueError(
                    f"shells.{name}: Poisson's ratio of {shell.material!r}, E / 2G - 1, is over 0.5; "
                    "raise G, and lower the shear stiffness with modifiers"
                )
        _require("supports", "node", self.supports, self.nodes)
        _require("masses", "node", self.masses, self.nodes)
        self._check_channels()
        self._check_drifts()
        for name, component in (self.components or {}).items():
            self._check_component(f"components.{name}", component)
        return self

    @model_validator(mode="after")
    def _check_series(self) -> Self:
        if shared := self.gauges.keys() & self.channels.keys():
            raise ValueError(f"gauges.{min(shared)}: a channel has the same name")
        known = self.series
        for name, limit in self.limits.items():
            if find(self, limit.series) is None:
                raise ValueError(f"limits.{name}.series: {missing(self, limit.series)}")
        for name in self.watch:
            if name not in known or name in self.environment:
                why = "the weather and the modes cannot be listed" if find(self, name) else missing(self, name)
                raise ValueError(f"watch: {why}")
        return self

    @model_validator(mode="after")
    def _check_matrices(self) -> Self:
        for name, component in (self.components or {}).items():
            _require(f"components.{name}", "node", component.nodes, self.nodes)
            if self.matrices and not component.stiffness:
                raise ValueError(f"components.{name}: with matrices, a component needs its `stiffness`")
            if not self.matrices and (component.stiffness or component.nodes):
                raise ValueError(f"components.{name}: `stiffness` and `nodes` are only for a model of `matrices`")
        if self.matrices:
            parts = ("members", "shells", "springs", "supports", "masses", "self_weight", "diaphragms", "rigid_bodies")
            if beside := [name for name in (*parts, "ties", "equations") if getattr(self, name)]:
                raise ValueError(f"{beside[0]}: the matrices are the whole model, so put this in them")
            _require("matrices.unknowns", "node", (node for node, _ in self.matrices.unknowns), self.nodes)
            ((node, axis), count), *_ = Counter(self.matrices.unknowns).most_common(1)
            if count > 1:
                raise ValueError(f"matrices.unknowns: {axis} of node {node!r} is listed twice")
        return self

    def _check_channels(self) -> None:
        on_cables: dict[str, str] = {}
        for name, cable in self.cables.items():
            _require(f"cables.{name}", "channel", [cable.channel], self.channels)
            if (other := on_cables.setdefault(cable.channel, name)) != name:
                raise ValueError(f"cables.{name}: channel {cable.channel!r} is on cable {other!r}; each needs its own")
        for name, channel in self.channels.items():
            _require(f"channels.{name}", "member", [channel.member] if channel.member else [], self.members)
            if not self.has_model or channel.quantity == "strain" or (name in on_cables and channel.node is None):
                continue
            if channel.node is None or channel.direction is None:
                raise ValueError(f"channels.{name}: with a model, a channel needs a node and a direction")
            _require(f"channels.{name}", "node", [channel.node], self.nodes)

    def _check_drifts(self) -> None:
        accelerometers = set(self.shaken_channels)
        for name, drift in self.drifts.items():
            _require(f"drifts.{name}", "accelerometer", (drift.upper, drift.lower), accelerometers)
            if drift.upper == drift.lower:
                raise ValueError(f"drifts.{name}: `upper` and `lower` are the same channel")
            upper, lower = (self.channels[end].direction for end in (drift.upper, drift.lower))
            if upper and lower and abs(np.dot(upper, lower)) < PARALLEL * np.linalg.norm(upper) * np.linalg.norm(lower):
                raise ValueError(f"drifts.{name}: {drift.upper} and {drift.lower} do not lie along the same direction")

    def _check_component(self, where: str, component: Component) -> None:
        _require(where, "member", component.members, self.members)
        _require(where, "shell", component.shells, self.shells)
        _require(where, "spring", component.springs, self.springs)
        _require(where, "support", component.supports, self.supports)
        for joint in component.joints:
            member, *node = (joint,) if isinstance(joint, str) else joint
            _require(where, "member", [member], self.members)
            _require(where, f"end of {member!r} at node", node, self.members[member].nodes)


def _require(where: str, kind: str, names: Iterable[str], known: Container[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{where}: there is no {kind} {name!r}")


def parse_structure(document: object, source: str = "structure") -> Structure:
    with fields_of(source):
        return Structure.model_validate(document)


def read_structure(path: Path) -> Structure:
    """Read a structure file: JSON if its name ends in .json, and YAML otherwise."""
    document = parse_text(read_text(path), str(path), is_yaml=path.suffix.lower() != ".json")
    if isinstance(document, dict) and isinstance(document.get("matrices"), dict):
        from app.formats.matrices import with_files_inside  # It needs SciPy, which is slow to import.

        document = with_files_inside(document, path.parent)
    return parse_structure(document, str(path))


def write_structure(structure: Structure, path: Path) -> None:
    """Write a structure file, in the form that its name asks for."""
    document = structure.as_document()
    if path.suffix.lower() == ".json":
        path.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    else:
        text = yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, width=120)
        path.write_text(text, encoding="utf-8")
