"""SAP2000's areas, cables, tendons and advanced axes. Expected values are closed forms unless stated."""

import numpy as np
import pytest

from app.errors import FormatError
from app.formats.fe_import import convert
from tests.fe_import.closed_forms import (
    AREA,
    AREA_MASS,
    BENDING,
    DENSITY,
    POISSON,
    STRONG,
    THICKNESS,
    E,
    frequencies,
    hz,
    moves_along,
    plate_hz,
    tip_stiffness,
)
from tests.fe_import.test_sap import (
    ASSIGNED,
    BASE,
    FIXED,
    FRAMES,
    FROM_LOADS,
    JOINTS,
    LINK,
    MASSES,
    RESTRAINTS,
    SECTION,
    SECTIONS,
    STEEL,
    G,
    K,
    s2k,
)

AREAS, MESH, PLATES = "CONNECTIVITY - AREA", "AREA AUTO MESH ASSIGNMENTS", "AREA SECTION PROPERTIES"
PLATE_SECTION = f"Section=P Material=Steel AreaType=Shell Type=Shell-Thin Thickness={THICKNESS}"
PLATE = {
    JOINTS: [BASE, "Joint=2 XorR=1 Y=0 Z=0", "Joint=3 XorR=1 Y=1 Z=0", "Joint=4 XorR=0 Y=1 Z=0"],
    **{title: [] for title in (FRAMES, MASSES)},
    AREAS: ["Area=A Joint1=1 Joint2=2 Joint3=3 Joint4=4"],
    "AREA SECTION ASSIGNMENTS": [f"Area={name} Section=P" for name in "AB"],
    PLATES: [PLATE_SECTION],
    MESH: [f'Area={name} MeshType="Number of Elements" Number1=12 Number2=12 SuppEdge=Yes' for name in "AB"],
    STEEL: [f"Material=Steel UnitWeight={DENSITY * G} UnitMass={DENSITY} E1={E} U12={POISSON}"],
    RESTRAINTS: [f"Joint={joint} U1=Yes U2=Yes U3=Yes" for joint in "1234"],
}
SPRING = 'Area=A Type=Simple Stiffness=1E7 SimpleType="Compression Only" Face=Bottom'
PLATES_BY_NAME = {
    "by number": ({}, plate_hz()),
    "by size": ({MESH: ['Area=A MeshType="Maximum Size" Max1=0.09 Max2=0.07 SuppEdge=Yes']}, plate_hz()),
    "thick": ({PLATES: [PLATE_SECTION + " Type=Shell-Thick"]}, plate_hz()),
    "bending only": (
        {PLATES: [PLATE_SECTION + " Type=Plate-Thin"], "ACTIVE DEGREES OF FREEDOM": ["UX=No UY=No"]},
        plate_hz(),
    ),
    "bending thickness": ({PLATES: [PLATE_SECTION + " BendThick=0.02"]}, plate_hz(bending=8)),
    "modifiers": (
        {
            PLATES: [PLATE_SECTION + " M11Mod=.5 M22Mod=.5 M12Mod=.5"],
            "AREA STIFFNESS MODIFIERS": ["Area=A m11=.5 m22=.5 m12=.5 MassMod=2"],
        },
        plate_hz(bending=0.25, mass=2),
    ),
    "overwritten": (
        {"AREA OVERWRITES - THICKNESS": ["Area=A ThickOver=User Thick1=.02 Thick2=.02 Thick3=.02 Thick4=.02"]},
        plate_hz(8, 2),
    ),
    "added mass": ({"AREA ADDED MASS ASSIGNMENTS": [f"Area=A MassPerArea={AREA_MASS}"]}, plate_hz(mass=2)),
    "loads as mass": (
        FROM_LOADS
        | {
            "LOAD PATTERN DEFINITIONS": ["LoadPat=D SelfWtMult=1"],
            "AREA LOADS - UNIFORM": [f"Area=A LoadPat=D CoordSys=Local Dir=3 UnifLoad={-2 * AREA_MASS * G}"],
        },
        plate_hz(mass=1.5),
    ),
    "foundation": ({"AREA SPRING ASSIGNMENTS": [SPRING + ' Dir1Type="Normal To Face"']}, plate_hz(foundation=1e7)),
    "sliding foundation": ({"AREA SPRING ASSIGNMENTS": [SPRING + ' Dir1Type="Object Axes" Dir=2']}, plate_hz()),
}


@pytest.mark.parametrize(("changes", "expected"), PLATES_BY_NAME.values(), ids=PLATES_BY_NAME)
def test_a_meshed_area_is_naviers_plate(converted, changes, expected):
    assert frequencies(converted(s2k(PLATE | changes)), 1) == expected


def halves(first, second, count=12):
    """The plate as two areas, with these divisions along the edge that they share. Only the outer edges are held."""
    joints = [*PLATE[JOINTS], "Joint=5 XorR=.5 Y=0 Z=0", "Joint=6 XorR=.5 Y=1 Z=0"]
    joints += [f"Joint=e{y}.{n} XorR={n / count} Y={y} Z=0" for y in (0, 1) for n in range(1, count) if 2 * n != count]
    held = [row.split()[0] + " U1=Yes U2=Yes U3=Yes" for row in joints if row.split()[0] not in ("Joint=5", "Joint=6")]
    meshes = [
        f"Area={name} MeshType=Number Number1={count // 2} Number2={own} SuppEdge=Yes"
        for name, own in (("A", first), ("B", second))
    ]
    areas = ["Area=A Joint1=1 Joint2=5 Joint3=6 Joint4=4", "Area=B Joint1=5 Joint2=2 Joint3=3 Joint4=6"]
    springs = {"JOINT SPRING ASSIGNMENTS 1 - UNCOUPLED": [f"Joint={joint} U3=1E14" for joint in "56"]}
    return PLATE | springs | {JOINTS: joints, RESTRAINTS: held, AREAS: areas, MESH: meshes}


def test_meshes_that_meet_share_their_joints(converted):
    structure = converted(s2k(halves(12, 12)))
    assert (len(structure.nodes), frequencies(structure, 1)) == (13 * 13, plate_hz())


def test_an_expansion_joint_between_meshes_is_not_stitched_up(converted):
    tables = halves(12, 12)
    tables[JOINTS] += ["Joint=7 XorR=.5 Y=0 Z=0", "Joint=8 XorR=.5 Y=1 Z=0"]
    tables[AREAS][1] = "Area=B Joint1=7 Joint2=2 Joint3=3 Joint4=8"
    tables["JOINT MERGE NUMBER ASSIGNMENTS"] = [f"Joint={joint} MergeNumber=1" for joint in "78"]
    with pytest.raises(FormatError, match=r"separate corners \(area B\)"):
        converted(s2k(tables))


def test_a_membrane_on_a_frame_adds_its_mass_and_does_not_bend(converted):
    changes = {
        JOINTS: [BASE, "Joint=2 XorR=2 Y=0 Z=0", "Joint=3 XorR=0 Y=0 Z=1"],
        RESTRAINTS: [f"Joint={joint} {FIXED}" for joint in "13"],
        AREAS: ["Area=A Joint1=1 Joint2=2 Joint3=3"],
        "AREA SECTION ASSIGNMENTS": ["Area=A Section=P"],
        "AREA ADDED MASS ASSIGNMENTS": ["Area=A MassPerArea=300"],
        PLATES: [PLATE_SECTION + " Type=Membrane"],
    }
    assert frequencies(converted(s2k(changes)), 1) == [hz(K, 200)]


def test_edge_constraints_join_meshes_that_differ(converted):
    constrained = {"AREA EDGE CONSTRAINT ASSIGNMENTS": [f"Area={name} Constrained=Yes" for name in "AB"]}
    assert frequencies(converted(s2k(halves(13, 17) | constrained)), 1) == plate_hz()


def test_a_triangle_is_meshed_whole(converted):
    """Half of the square has its mode of one half wave by two: 5π² in place of 2π²."""
    mesh = ["Area=A MeshType=Number Number1=24 Number2=24 SuppEdge=Yes"]
    structure = converted(s2k(PLATE | {AREAS: ["Area=A Joint1=1 Joint2=3 Joint3=2"], MESH: mesh}))
    assert frequencies(structure, 1) == plate_hz(bending=2.5**2)


def test_an_area_is_divided_at_the_joints_on_its_edges_and_divides_its_frames(converted):
    changes = {
        JOINTS: [*PLATE[JOINTS], "Joint=5 XorR=.3 Y=0 Z=0"],
        FRAMES: ["Frame=1 JointI=4 JointJ=3"],
        MESH: ['Area=A MeshType="Points on Edges" PtsFromPt=Yes'],
    }
    structure = converted(s2k(PLATE | changes))
    assert [structure.nodes[member.nodes[1]] for member in structure.members.values()] == [(0.3, 1, 0), (1, 1, 0)]
    assert structure.shells["A~1"].nodes == ["1", "5", structure.members["1-1"].nodes[1], "4"]


@pytest.mark.parametrize(
    ("corners", "angle", "axis_1"),
    [(("Y=1 Z=0"), 0, (1, 0, 0)), ("Y=1 Z=0", 90, (0, 1, 0)), ("Y=0 Z=1", 0, (1, 0, 0)), ("Y=0 Z=1", 90, (0, 0, 1))],
)
def test_an_areas_axis_2_points_up_or_along_y(converted, corners, angle, axis_1):
    changes = {
        JOINTS: [*PLATE[JOINTS][:2], f"Joint=3 XorR=1 {corners}", f"Joint=4 XorR=0 {corners}"],
        "AREA STIFFNESS MODIFIERS": ["Area=A f11=0.1"],
        "AREA LOCAL AXES ASSIGNMENTS 1 - TYPICAL": [f"Area=A Angle={angle}"],
        "AREA OVERWRITES - JOINT OFFSETS": ["Area=A OffsetOver=User Offset1=.1 Offset2=.1 Offset3=.3 Offset4=.3"],
        MESH: [],
    }
    shell = converted(s2k(PLATE | changes)).shells["A"]
    assert (shell.x_axis, shell.modifiers.f11, shell.offset) == (axis_1, 0.1, 0.2)


def test_groups_become_components_and_the_rest_is_in_patches(converted):
    groups = [
        f"GroupName={group} ObjectType=Area ObjectLabel={area}"
        for group, area in (("deck", "A"), ("deck", "B"), ("west", "A"))
    ]
    structure = converted(s2k(halves(12, 12) | {"GROUPS 2 - ASSIGNMENTS": groups}))
    west, *others = structure.components.values()
    assert west is structure.components["west"]
    assert west.shells == [name for name in structure.shells if name[0] == "A"]
    assert len(others) > 4
    assert sorted(name for other in others for name in other.shells) == sorted(
        name for name in structure.shells if name[0] == "B"
    )


INSERTED = {"FRAME INSERTION POINT ASSIGNMENTS": ['Frame=1 CardinalPt="8 (top center)"']}
POLYGON = [f"SectionName=S Polygon=1 X={x} Y={y}" for x, y in ((0, 0), (1, 0), (1, 0.5), (0, 0.5))]
TAPER = {
    SECTIONS: [SECTION, "SectionName=V Shape=Nonprismatic"],
    ASSIGNED: ["Frame=1 AnalSect=V"],
    "FRAME SECTION PROPERTIES 05 - NONPRISMATIC": ["SectionName=V StartSect=S EndSect=S VarLength=1"] * 2,
}
CENTROIDS = {
    "stated": ({SECTIONS: [SECTION + " Shape=General CGOffset2=0.05 CGOffset3=0"]}, 0.15),
    "polygon": ({SECTIONS: [SECTION + " CGOffset2=0.1"], "FRAME SECTION PROPERTIES 06 - POLYGON DATA": POLYGON}, 0.15),
    # A flange of 0.1 by 0.1 and a web of 0.3 by 0.1 / 3 have equal areas, whose middles are 0.05 and 0.25 down.
    "tee": ({SECTIONS: [SECTION + f" Shape=Tee tf=0.1 tw={0.1 / 3}"]}, 0.15),
    "nonprismatic": (TAPER, 0.2),
}


@pytest.mark.parametrize(("changes", "depth"), CENTROIDS.values(), ids=CENTROIDS)
def test_a_section_hangs_from_its_top_so_that_a_sideways_mass_twists_it(converted, changes, depth):
    structure = converted(s2k(INSERTED | changes))
    assert structure.nodes[next(iter(structure.members.values())).nodes[0]] == pytest.approx((0, 0, -depth))
    assert frequencies(structure, 1) == [hz(1 / (1 / K + depth**2 * 2 / (0.4 * E * 1e-6)))]


@pytest.mark.parametrize(
    ("advanced", "axis_3"),
    [
        ('LocalPlane=13 PlOption1="User Vector" PlVecX=5 PlVecY=1 PlVecZ=1', [0, 1, 1]),
        ('LocalPlane=12 PlOption1="Coord Dir" CoordDir1=X CoordDir2=-Y', [0, 0, 1]),
        ('LocalPlane=12 PlOption1="Two Joints" PlVecJt1=1 PlVecJt2=3', [0, -2, 1]),
    ],
)
def test_a_frame_has_its_advanced_axes(converted, advanced, axis_3):
    joints = [BASE, "Joint=2 XorR=2 Y=0 Z=0", "Joint=3 XorR=0 Y=1 Z=2"]
    structure = converted(s2k({JOINTS: joints, "FRAME LOCAL AXES ASSIGNMENTS 2 - ADVANCED": [f"Frame=1 {advanced}"]}))
    assert frequencies(structure) == BENDING
    assert moves_along(structure, "2", axis_3)


ALONG_Y = 'AxOption1="User Vector" AxVecY=1 PlOption1="Coord Dir" CoordDir1=Z'
SIDEWAYS = {
    "link": LINK
    | {
        "CONNECTIVITY - LINK": ["Link=L JointI=2 JointJ=2"],
        "LINK PROPERTY DEFINITIONS 01 - GENERAL": ["Link=P LinkType=Linear"],
        "LINK LOCAL AXES ASSIGNMENTS 2 - ADVANCED": [f"Link=L LocalPlane=13 {ALONG_Y}"],
    },
    "joint": {
        "JOINT LOCAL AXES ASSIGNMENTS 2 - ADVANCED": [f"Joint=2 LocalPlane=32 {ALONG_Y}"],
        "JOINT SPRING ASSIGNMENTS 1 - UNCOUPLED": ["Joint=2 CoordSys=Local U3=5000"],
    },
    "line spring at an angle": {
        "FRAME SPRING ASSIGNMENTS": ['Frame=1 Stiffness=5000 Dir1Type="Line 2-3 Plane" Axis1Angle=90']
    },
    "line spring by a vector": {
        "FRAME SPRING ASSIGNMENTS": ['Frame=1 Stiffness=5000 Dir1Type="User Vector" CoordSys=GLOBAL VecY=3']
    },
}


@pytest.mark.parametrize("changes", SIDEWAYS.values(), ids=SIDEWAYS)
def test_a_spring_acts_along_its_own_axis(converted, changes):
    assert frequencies(converted(s2k(changes))) == [hz(K + 5000), *BENDING[1:]]


def test_mass_by_volume_has_its_materials_density(converted):
    changes = {
        STEEL: [f"Material=Steel E1={E} U12=0.25", "Material=Fill UnitMass=2000 E1=1"],
        "JOINT ADDED MASS BY VOLUME ASSIGNMENTS": [
            'Joint=2 CoordSys="Joint Local" Material=Fill Vol1=.1 Vol2=.1 Vol3=.1'
        ],
    }
    assert frequencies(converted(s2k(changes)), 1) == [hz(K, 300)]


def cable(shape, joint="XorR=12 Y=0 Z=0", mass=0):
    """From the cantilever's tip to a fixed joint."""
    return {
        JOINTS: [BASE, "Joint=2 XorR=2 Y=0 Z=0", f"Joint=3 {joint}"],
        RESTRAINTS: [f"Joint=1 {FIXED}", f"Joint=3 {FIXED}"],
        "CONNECTIVITY - CABLE": ["Cable=C JointI=2 JointJ=3"],
        "CABLE SECTION ASSIGNMENTS": ["Cable=C CableSect=W"],
        "CABLE SECTION DEFINITIONS": ["CableSect=W Material=Steel Area=1E-5"],
        "CABLE ADDED MASS ASSIGNMENTS": [f"Cable=C MassPerLen={mass}"],
        "CABLE SHAPE DATA": [f"Cable=C TensionI=1E4 TensionJ=1E4 TensionHorz=1E4 {shape}"],
    }


def test_a_cable_resists_across_itself_by_its_tension(converted):
    assert frequencies(converted(s2k(cable("SagMax=0"))), 1) == [hz(K + 1e4 / 10)]


def test_a_sagging_cable_stretches_in_series_with_its_sag(converted):
    """A parabola is 8 f² / 3 L longer than its chord, and f falls as 1 / T, so sag gives 16 f² / 3 L T."""
    structure = converted(s2k(cable("SagMax=0.5", "XorR=2 Y=10 Z=0")))
    stiffness = 1 / (10 / (E * 1e-5) + 16 * 0.5**2 / (3 * 10 * 1e4))
    assert frequencies(structure, 1) == [hz(K + stiffness)]


TARGETS, CASES, APPLIED = "CABLE LOADS - TARGET FORCE", "LOAD CASE DEFINITIONS", "CASE - STATIC 1 - LOAD ASSIGNMENTS"
PULL = {
    TARGETS: ["Cable=C LoadPat=JACK P=2E4 RelLocP=0.5"],
    CASES: ["Case=PULL Type=NonStatic InitialCond=Zero", "Case=CROWD Type=NonStatic InitialCond=PULL DesignType=Live"],
    APPLIED: ["Case=PULL LoadName=JACK LoadSF=1.5"],
}
PULLED = cable("SagMax=0") | PULL
STAGES = ["Case=BUILD Stage=1 LoadName=JACK LoadSF=1", "Case=BUILD Stage=2 LoadName=DECK LoadSF=1"]


def test_a_cable_has_its_scaled_target_force_and_sags_less_for_it(converted):
    assert frequencies(converted(s2k(PULLED)), 1) == [hz(K + 3e4 / 10)]
    structure = converted(s2k(cable("SagMax=0.5", "XorR=2 Y=10 Z=0") | PULL))
    stiffness = 1 / (10 / (E * 1e-5) + 16 * (0.5 / 3) ** 2 / (3 * 10 * 3e4))
    assert frequencies(structure, 1) == [hz(K + stiffness)]


def test_a_target_force_at_the_end_of_a_cable_includes_its_weight(converted):
    """The drawn cable weighs 8 T f / L = 4 kN, half of which hangs on each end."""
    at_end = {TARGETS: [f"Cable=C LoadPat=JACK P={np.hypot(3e4, 2e3) / 1.5} RelLocP=0"]}
    structure = converted(s2k(cable("SagMax=0.5") | PULL | at_end))
    assert structure.members["cable C"].tension_n == pytest.approx(3e4, rel=1e-5)


def test_a_cable_in_segments_is_a_taut_string(converted):
    held = {RESTRAINTS: [f"Joint={joint} {FIXED}" for joint in "123"]}
    structure = converted(s2k(cable("SagMax=0 NumSegs=40", mass=4) | held))
    assert frequencies(structure, 2) == [pytest.approx((1e4 / 4) ** 0.5 / 20, rel=3e-3)] * 2


def tendon(*points, longest=0.5):
    return {
        "CONNECTIVITY - TENDON": ["Tendon=T JointI=1 JointJ=2"],
        "TENDON SECTION ASSIGNMENTS": ["Tendon=T TendonSect=W"],
        "TENDON SECTION DEFINITIONS": ["TendonSect=W ModelOpt=Elements Material=Steel Area=1E-4"],
        "TENDON LAYOUT DATA 01 - GENERAL": [f"Tendon=T MaxDiscLen={longest} LoadGroup=ALL"],
        "TENDON LAYOUT DATA 02 - SEGMENTS": [
            f'Tendon=T SegType="{kind}" XGlobal={x} YGlobal={y} ZGlobal={z}' for kind, x, y, z in points
        ],
    }


def test_a_tendon_makes_a_composite_section_with_its_frame(converted):
    mesh = {"FRAME AUTO MESH ASSIGNMENTS": ["Frame=1 NumSegments=20"]}
    structure = converted(s2k(mesh | tendon(("Start", 0, 0, -0.15), ("Linear", 2, 0, -0.15), longest=0.1)))
    composite = STRONG + 0.15**2 / (1 / AREA + 1 / 1e-4)
    assert frequencies(structure, 2) == [BENDING[0], pytest.approx(hz(tip_stiffness(composite)).expected, rel=1e-3)]
    assert len(structure.components["tendon T"].members) == 20


def test_a_tendon_follows_its_parabola(converted):
    points = ("Start", 0, 0, 0), ("Parabola Intermediate Point", 1, 0, -0.16), ("Parabola End Point", 2, 0, 0)
    structure = converted(s2k(tendon(*points)))
    assert [structure.nodes[f"tendon T~{n}"][2] for n in range(5)] == pytest.approx([0, -0.12, -0.16, -0.12, 0])


def test_a_tendon_in_a_slab_adds_its_mass_where_it_lies(converted):
    """Along the middle line, where the mean square of the shape is twice the plate's."""
    changes = tendon(("Start", 0, 0.5, 0), ("Linear", 1, 0.5, 0), longest=0.07)
    changes["TENDON SECTION DEFINITIONS"] = ["TendonSect=W ModelOpt=Elements Material=Steel Area=5E-4"]
    assert frequencies(converted(s2k(PLATE | changes)), 1) == plate_hz(mass=1.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (PLATE | {PLATES: [PLATE_SECTION + " Type=Shell-Layered"]}, r"'Shell-Layered' \(area A\)"),
        (PLATE | {MESH: ["Area=A MeshType=General"]}, "areas meshed by 'General'"),
        (PLATE | {MESH: ["Area=A MeshType=Number Number1=9999 Number2=9999"]}, "past the limit"),
        (PLATE | {AREAS: [*PLATE[AREAS], "Area=A Joint1=5"]}, "more than four corners"),
        (PLATE | {STEEL: [f"Material=Steel E1={E} E2=1E9 U12=.3"]}, "not isotropic"),
        (PLATE | {"AREA EDGE RELEASE ASSIGNMENTS": ["Area=A Edge=1"]}, "AREA EDGE RELEASE"),
        (PLATE | {"AREA SPRING ASSIGNMENTS": [SPRING + " Type=Link"]}, "springs that are links"),
        (PLATE | {"AREA LATEST THING": ["Area=A"]}, "may affect the modes: the table 'AREA LATEST THING'"),
        (INSERTED | {SECTIONS: [SECTION + " Shape=Angle"]}, "state no CGOffset"),
        (cable("SagMax=2"), "sag by over an eighth"),
        (PULLED | {"CABLE LOADS - STRAIN": ["Cable=C LoadPat=JACK Strain=-1E-3"]}, r"strain or .* \(cable C"),
        (PULLED | {"CABLE LOADS - TEMPERATURE": ["Cable=C LoadPat=JACK Temp=-99"]}, "permanent temperature"),
        (PULLED | {TARGETS: [*PULL[TARGETS], "Cable=C LoadPat=MORE P=1 RelLocP=0"]}, "several target forces"),
        (PULLED | {TARGETS: ["Cable=C LoadPat=JACK RelLocP=0"]}, "the field P is missing"),
        (PULLED | {APPLIED: []}, "no nonlinear case applies"),
        (PULLED | {"CASE - STATIC 6 - NONLINEAR STAGE DATA": STAGES, APPLIED: []}, "a later stage"),
        (tendon(("Start", 0, 0, -1), ("Linear", 2, 0, -1)), r"outside the frames and shells of their group \(tendon T"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(converted, changes, message):
    with pytest.raises(FormatError, match=message):
        converted(s2k(changes))


def test_csis_cantilever_plate_has_leissas_frequencies(measured_data):
    structure = convert([measured_data / "fe-models/sap_example_2-008c.s2k"], "plate").structure
    scale = 2 * np.pi * 24**2 * (7.35e-7 * 12 * (1 - 0.3**2) / 29000) ** 0.5  # a² √(m / D), in kip and inch.
    np.testing.assert_allclose(scale * np.array(frequencies(structure, 5)), [3.471, 8.506, 21.28, 27.2, 30.95], 3e-3)


def test_painter_street_has_the_mass_that_sap2000_adds_up(measured_data):
    """The file's TotalMass of each section in use, and its two diaphragms by volume, in kip s²/ft."""
    structure = convert([measured_data / "fe-models/csi_painter_street.s2k"], "bridge").structure
    deck, diaphragms = 83.8839607458598 * 265 * 0.00466214243084091, 2 * 172.66991425414 * 0.00466214243084091
    columns = 3.29547429241179 + 4.65760366660866
    own = sum(
        structure.materials[m.material].density
        * structure.sections[m.section].A
        * np.linalg.norm(np.subtract(*(structure.nodes[n] for n in m.nodes)))
        for m in structure.members.values()
    )
    assert sum(structure.masses.values()) + own == pytest.approx((deck + diaphragms + columns) * 14593.903, rel=2e-3)


@pytest.mark.parametrize(
    ("file", "members", "shells"), [("csi_bridge01.b2k", 86, 0), ("csi_cable_stayed.b2k", 502, 3362)]
)
def test_csibridge_models_convert(measured_data, file, members, shells):
    structure = convert([measured_data / "fe-models" / file], "bridge").structure
    assert (len(structure.members), len(structure.shells)) == (members, shells)
