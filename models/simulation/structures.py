"""Random structures of several kinds, so that general weights are not tuned to any one of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from math import inf

import numpy as np

from models.arrays import Array
from models.structure.parts import NO_COMPONENT, Members, Nodes, Parts, Sensors, Shells, Springs

Point = tuple[float, float, float]
X, Y, Z = 0, 1, 2
RIGID, FREE = (inf,) * 6, (0.0,) * 6
PINNED, ROLLER = (inf, inf, inf, 0, 0, 0), (0, inf, inf, 0, 0, 0)
# E, G and density.
TIMBER, STEEL, CONCRETE = (1.0e10, 6.3e8, 520.0), (2.0e11, 7.7e10, 7800.0), (3.0e10, 1.25e10, 2500.0)


@dataclass
class Sketch:
    """Collects members and springs between points, which become nodes as they are named."""

    rng: np.random.Generator
    material: tuple[float, float, float]
    scatter: float = 0.05
    nodes: dict[Point, int] = field(default_factory=dict)
    masses: dict[Point, float] = field(default_factory=dict)
    supports: dict[Point, tuple[float, ...]] = field(default_factory=dict)
    members: list[tuple[float, ...]] = field(default_factory=list)
    springs: list[tuple[float, ...]] = field(default_factory=list)
    shells: list[tuple[float, ...]] = field(default_factory=list)
    components: int = 0

    def node(self, point: Point) -> int:
        return self.nodes.setdefault(point, len(self.nodes))

    def owner(self, watched: bool = True) -> int:
        self.components += watched
        return self.components - 1 if watched else NO_COMPONENT

    def beam(
        self,
        points: list[Point],
        size: tuple[float, float],
        solid: float = 1,
        joint: float = inf,
        watched: bool = True,
        stress_pa: float = 0,
    ) -> None:
        """Add one component through these points: a width by depth section, of which the share `solid` is material."""
        owner, (width, depth) = self.owner(watched), size
        area, torsion = solid * width * depth, solid * max(size) * min(size) ** 3 / 5
        for place, (first, second) in enumerate(pairwise(points)):
            young, rigidity, density = self.material * self.rng.lognormal(0, self.scatter, 3)
            bending = young * area * width**2 / 12, young * area * depth**2 / 12
            joints = joint if place == 0 else inf, joint if place == len(points) - 2 else inf
            section = young * area, rigidity * torsion, *bending, density * area, density * torsion, stress_pa * area
            self.members.append((self.node(first), self.node(second), owner, *joints, *section))

    def spring(self, first: Point, second: Point, stiffness: tuple[float, ...]) -> None:
        self.springs.append((self.node(first), self.node(second), self.owner(), *stiffness))

    def slab(self, xs: list[float], ys: list[float], thickness: float) -> None:
        """Add one component of level shells between these lines."""
        owner = self.owner()
        for (first, second), (near, far) in product(pairwise(xs), pairwise(ys)):
            corners = (first, near), (second, near), (second, far), (first, far)
            self.shells.append((*(self.node((x, y, 0.0)) for x, y in corners), owner, thickness))

    def finish(self, places: list[Point], axes: tuple[int, ...], count: int) -> Parts:
        """Put sensors at `count` of these places, along each of these axes."""
        chosen = self.rng.permutation(len(places))[:count]
        channels = np.array([(self.nodes[places[place]], axis) for place in chosen for axis in axes])
        springs = np.array(self.springs).reshape(-1, 9)
        return Parts(
            nodes=Nodes(
                names=_numbered("node", len(self.nodes)),
                positions=np.array(list(self.nodes), dtype=float),
                masses=np.outer([self.masses.get(point, 0.0) for point in self.nodes], [1, 1, 1, 0, 0, 0]),
                supports=np.array([self.supports.get(point, FREE) for point in self.nodes], dtype=float),
                support_owners=np.full(len(self.nodes), NO_COMPONENT),
            ),
            members=_members(np.array(self.members).reshape(-1, 12)),
            shells=_shells(np.array(self.shells).reshape(-1, 6), self.material),
            springs=Springs(
                _numbered("spring", len(springs)), springs[:, :2].astype(int), springs[:, 3:], springs[:, 2].astype(int)
            ),
            rigid_groups=(),
            sensors=Sensors(_numbered("channel", len(channels)), channels[:, 0], np.eye(3)[channels[:, 1]]),
            components=_numbered("component", self.components),
            initial_damage=np.zeros(self.components),
        )


def _numbered(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}-{number}" for number in range(1, count + 1))


def _members(table: Array) -> Members:
    count = len(table)
    joints = np.full((count, 2, 6), inf)
    joints[:, :, 4] = table[:, 3:5]
    return Members(
        names=_numbered("member", count),
        ends=table[:, :2].astype(int),
        z_axes=np.full((count, 3), np.nan),
        elements=np.ones(count, dtype=int),
        axial=table[:, 5],
        torsional=table[:, 6],
        bending=table[:, 7:9],
        shear=np.full((count, 2), inf),
        line_mass=table[:, 9],
        torsional_inertia=table[:, 10],
        rotary_inertia=np.zeros((count, 2)),
        lumped=np.zeros(count, dtype=bool),
        joints=joints,
        owners=table[:, 2].astype(int),
        joint_owners=np.full((count, 2), NO_COMPONENT),
        tensions=table[:, 11] if table[:, 11].any() else None,
    )


def _shells(table: Array, material: tuple[float, float, float]) -> Shells:
    (young, rigidity, density), thickness, count = material, table[:, 5], len(table)
    poisson = young / (2 * rigidity) - 1 + np.zeros(count)
    return Shells(
        names=_numbered("shell", count),
        corners=table[:, :4].astype(int),
        x_axes=np.full((count, 3), np.nan),
        offsets=np.zeros(count),
        poisson=poisson,
        membrane=young * thickness / (1 - poisson**2),
        bending=young * thickness**3 / (12 * (1 - poisson**2)),
        shear=5 / 6 * rigidity * thickness,
        thin=np.zeros(count, dtype=bool),
        modifiers=np.ones((count, 8)),
        area_mass=density * thickness,
        rotary_inertia=density * thickness**3 / 12,
        lumped=np.zeros(count, dtype=bool),
        materials=np.zeros(count, dtype=int),
        owners=table[:, 4].astype(int),
    )


def stack(rng: np.random.Generator) -> Parts:
    """Floors on storey springs, swaying one way."""
    sketch = Sketch(rng, STEEL)
    floors = [(0.0, 0.0, 3.0 * level) for level in range(rng.choice([2, 3, 3, 4, 5, 6, 8, 12]) + 1)]
    for below, above in pairwise(floors):
        sketch.spring(below, above, (2e8 * rng.lognormal(0, 0.2), 0, 0, 0, 0, 0))
    sketch.masses = {floor: 1e5 * rng.lognormal(0, 0.2) for floor in floors}
    sketch.supports = dict.fromkeys(floors, (0.0, *RIGID[1:])) | {floors[0]: (rng.choice([inf, 1e6]), *RIGID[1:])}
    return sketch.finish(floors[1:], (X,), int(rng.integers(1, len(floors) + 2)))


def stick(rng: np.random.Generator) -> Parts:
    """A tower or a tall building as one tapering cantilever."""
    sketch = Sketch(rng, CONCRETE)
    levels = [(0.0, 0.0, 4.0 * level) for level in range(rng.integers(4, 21))]
    width, aspect, taper = rng.uniform(3, 7), rng.uniform(1.1, 1.6), rng.uniform(0, 0.5)
    for level, (below, above) in enumerate(pairwise(levels)):
        size = width * (1 - taper * level / len(levels))
        sketch.beam([below, above], (size, aspect * size), solid=0.15)
    sketch.masses = dict.fromkeys(levels, rng.uniform(1e4, 2e5))
    sketch.supports = dict.fromkeys(levels, (0, 0, inf, 0, 0, inf)) | {levels[0]: RIGID}
    return sketch.finish(levels[-1:] if rng.random() < 0.25 else levels[1:], (X, Y), int(rng.integers(2, 7)))


def girder(rng: np.random.Generator) -> Parts:
    """A continuous bridge deck, in segments."""
    sketch = Sketch(rng, CONCRETE)
    segments, spans = int(rng.integers(5, 15)), rng.uniform(15, 35, rng.integers(1, 5))
    deck = [(float(x), 0.0, 0.0) for x in np.append(0, np.cumsum(np.repeat(spans / segments, segments)))]
    size = rng.uniform(3, 8), rng.uniform(1, 2)
    for ends in pairwise(deck):
        sketch.beam(list(ends), size, solid=0.4)
    sketch.supports = dict.fromkeys(deck[::segments], (inf, inf, rng.choice([inf, 5e9]), inf, 0, 0))
    places = [point for point in deck if point not in sketch.supports]
    return sketch.finish(places, (Z,) if rng.random() < 0.5 else (Y, Z), int(rng.integers(3, 13)))


def building(rng: np.random.Generator) -> Parts:
    """A moment frame of columns and beams."""
    sketch = Sketch(rng, CONCRETE)
    xs, ys = (np.cumsum(rng.uniform(4, 7, rng.integers(2, most))).tolist() for most in (5, 4))
    zs = (3.2 * np.arange(rng.integers(3, 8))).tolist()
    column, beam, beams_watched = rng.uniform(0.35, 0.6, 2), (0.3, rng.uniform(0.4, 0.7)), rng.random() < 0.7
    for x, y, (below, above) in product(xs, ys, pairwise(zs)):
        sketch.beam([(x, y, below), (x, y, above)], tuple(column))
        sketch.masses[x, y, above] = rng.uniform(5e3, 1.5e4)
        sketch.supports[x, y, 0.0] = RIGID
    for (first, second), y, z in product(pairwise(xs), ys, zs[1:]):
        sketch.beam([(first, y, z), (second, y, z)], beam, watched=beams_watched)
    for x, (first, second), z in product(xs, pairwise(ys), zs[1:]):
        sketch.beam([(x, first, z), (x, second, z)], beam, watched=beams_watched)
    return sketch.finish(list(sketch.masses), (X, Y), int(rng.integers(3, 13)))


def hall(rng: np.random.Generator) -> Parts:
    """Rows of timber posts under a pitched roof, held by ties and beams with semi-rigid joints."""
    sketch = Sketch(rng, TIMBER, scatter=0.14)
    xs, ys = (np.cumsum(rng.uniform(2, 4, rng.integers(least, most))).tolist() for least, most in ((6, 11), (5, 9)))
    joint, post, watched = rng.uniform(5e4, 4e5), rng.uniform(0.17, 0.26), rng.uniform(0.2, 0.6)
    rise = rng.uniform(0.15, 0.4)
    tops = {x: 3.6 + rise * min(x - xs[0], xs[-1] - x) for x in xs}
    for x, y in product(xs, ys):
        sketch.beam([(x, y, 0.0), (x, y, 2.4), (x, y, tops[x])], (post, post))
        sketch.masses[x, y, tops[x]] = rng.uniform(300, 600)
        sketch.supports[x, y, 0.0] = (inf, inf, 1.5e7, 0, 0, inf)
    across = [((first, y), (second, y)) for (first, second), y in product(pairwise(xs), ys)]
    along = [((x, first), (x, second)) for x, (first, second) in product(xs, pairwise(ys))]
    for ends in across + along:
        for heights, size in (([2.4, 2.4], (0.08, 0.2)), ([tops[x] for x, _ in ends], (0.13, 0.2))):
            points = [(x, y, z) for (x, y), z in zip(ends, heights, strict=True)]
            sketch.beam(points, size, joint=joint, watched=rng.random() < watched)
    return sketch.finish(list(sketch.masses), (X, Y), int(rng.integers(6, 19)))


def truss(rng: np.random.Generator) -> Parts:
    """A steel Warren truss bridge."""
    sketch = Sketch(rng, STEEL, scatter=0.02)
    panel, depth, width = rng.uniform(4, 7), rng.uniform(4, 8), rng.uniform(4, 6)
    xs = (panel * np.arange(rng.integers(5, 11))).tolist()
    lower = [[(x, y, 0.0) for x in xs] for y in (0.0, width)]
    upper = [[(x + panel / 2, y, depth) for x in xs[:-1]] for y in (0.0, width)]
    for bottom, top in zip(lower, upper, strict=True):
        for ends in (*pairwise(bottom), *pairwise(top)):
            sketch.beam(list(ends), (0.4, 0.45), solid=0.12)
        for ends in (*zip(bottom[:-1], top, strict=True), *zip(bottom[1:], top, strict=True)):
            sketch.beam(list(ends), (0.3, 0.3), solid=0.12)
        sketch.supports |= {bottom[0]: PINNED, bottom[-1]: ROLLER}
        sketch.masses |= dict.fromkeys(bottom[1:-1], rng.uniform(1e3, 5e3))
    _brace(sketch, lower, watched=True)
    _brace(sketch, upper, watched=rng.random() < 0.5)
    return sketch.finish(list(sketch.masses), (Z,) if rng.random() < 0.3 else (Y, Z), int(rng.integers(5, 15)))


def arch(rng: np.random.Generator) -> Parts:
    """A tied-arch bridge, with its deck on hangers."""
    sketch = Sketch(rng, STEEL, scatter=0.02)
    span, width, panels = rng.uniform(50, 90), rng.uniform(6, 9), int(rng.integers(8, 14))
    rise, shares = span * rng.uniform(0.14, 0.22), np.linspace(0, 1, panels + 1).tolist()
    ties = [[(span * share, y, 0.0) for share in shares] for y in (0.0, width)]
    ribs = [[(span * share, y, 4 * rise * share * (1 - share)) for share in shares] for y in (0.0, width)]
    for tie, rib in zip(ties, ribs, strict=True):
        for ends in (*pairwise(tie), *pairwise(rib)):
            sketch.beam(list(ends), (0.7, 0.9), solid=0.1)
        for below, above in zip(tie[1:-1], rib[1:-1], strict=True):
            sketch.spring(below, above, (0, 0, 4e8 / above[Z], 0, 0, 0))
        sketch.supports |= {tie[0]: PINNED, tie[-1]: ROLLER}
        sketch.masses |= dict.fromkeys(tie[1:-1], rng.uniform(5e3, 1.5e4))
    _brace(sketch, ties, watched=True)
    _brace(sketch, [rib[2:-2] for rib in ribs], watched=False)
    return sketch.finish(list(sketch.masses), (Y, Z), int(rng.integers(6, 13)))


def deck(rng: np.random.Generator) -> Parts:
    """A slab of shells on girders, over one to three spans, with sliding bearings."""
    sketch = Sketch(rng, CONCRETE)
    segments, spans = 2 * int(rng.integers(3, 6)), rng.uniform(15, 32, rng.integers(1, 4))
    xs = np.append(0, np.cumsum(np.repeat(spans / segments, segments))).tolist()
    ys = (rng.uniform(2, 3.5) * np.arange(rng.integers(2, 5))).tolist()
    size, thickness, bearing = (0.5, rng.uniform(1.2, 2)), rng.uniform(0.2, 0.3), 10 ** rng.uniform(9, 10)
    for first in range(0, len(xs) - 1, 2):
        sketch.slab(xs[first : first + 3], ys, thickness)
        for y in ys:
            sketch.beam([(x, y, 0.0) for x in xs[first : first + 3]], size)
    for x, y in product(xs[::segments], ys):
        sketch.supports[x, y, 0.0] = (0 if x else inf, inf, bearing, 0, 0, 0)
    places = [point for point in sketch.nodes if point not in sketch.supports and point[Y] in (ys[0], ys[-1])]
    return sketch.finish(places, (Z,), int(rng.integers(6, 17)))


def stayed(rng: np.random.Generator) -> Parts:
    """A footbridge hung from a mast. Some stays have sensors, and all have modes among the deck's."""
    sketch = Sketch(rng, STEEL, scatter=0.02)
    span, width, panels = rng.uniform(30, 60), rng.uniform(2.5, 4), int(rng.integers(6, 11))
    edges = [[(span * step / panels, y, 0.0) for step in range(panels + 1)] for y in (0.0, width)]
    mast, places = [(-2.0, width / 2, span * share) for share in (0.0, 0.2, 0.4)], []
    sketch.beam(mast, (1.5, 2.0), solid=0.08)
    for edge in edges:
        for ends in pairwise(edge):
            sketch.beam(list(ends), (0.3, 0.6), solid=0.1)
        for anchor in edge[2 : -1 : int(rng.integers(2, 4))]:
            stay = list(map(tuple, np.linspace(anchor, mast[-1], 5).tolist()))
            sketch.beam([*stay[:-1], mast[-1]], (0.04, 0.04), stress_pa=rng.uniform(1.5e8, 5e8))
            places.append(stay[1])
        sketch.supports |= {edge[0]: PINNED, edge[-1]: ROLLER, mast[0]: RIGID}
        sketch.masses |= dict.fromkeys(edge[1:-1], rng.uniform(1e3, 3e3))
    _brace(sketch, edges, watched=False)
    return sketch.finish([*sketch.masses, *places], (Y, Z), int(rng.integers(8, 15)))


def _brace(sketch: Sketch, chords: list[list[Point]], watched: bool) -> None:
    left, right = chords
    for ends in zip(left, right, strict=True):
        sketch.beam(list(ends), (0.3, 0.6), solid=0.1, watched=watched)
    for ends in zip(left[:-1], right[1:], strict=True):
        sketch.beam(list(ends), (0.2, 0.2), solid=0.12, watched=watched)


def as_built(parts: Parts, scatter: float, rng: np.random.Generator) -> Parts:
    """The structure that a model stands for: each stiffness and mass is off by about `scatter`."""

    def off(values: Array) -> Array:
        return (values.T * rng.lognormal(0, scatter, len(values))).T

    members = parts.members
    return replace(
        parts,
        nodes=replace(parts.nodes, masses=off(parts.nodes.masses)),
        members=replace(members, axial=off(members.axial), bending=off(members.bending), joints=off(members.joints)),
        springs=replace(parts.springs, stiffness=off(parts.springs.stiffness)),
        shells=_shells_as_built(parts.shells, scatter, rng),
        matrices=parts.matrices and parts.matrices.scaled(off(np.ones(len(parts.components)))),
    )


def _shells_as_built(shells: Shells, scatter: float, rng: np.random.Generator) -> Shells:
    """A component's shells are off together, since errors of single elements would average out in a fine mesh."""
    pours = np.unique(shells.owners, return_inverse=True)[1]
    stiff, heavy = rng.lognormal(0, scatter, (2, pours.max(initial=-1) + 1))[:, pours]
    return replace(shells, modifiers=shells.modifiers * stiff[:, None], area_mass=shells.area_mass * heavy)


KINDS: dict[str, Callable[[np.random.Generator], Parts]] = {
    kind.__name__: kind for kind in (stack, stick, girder, building, hall, truss, arch, deck, stayed)
}
# Never trained on, so that it measures how the general weights carry over to a new kind.
LEFT_OUT = "arch"
