"""The parts of a structure file that say what is measured, and what it is held against."""

from typing import Literal, Self

from pydantic import Field, model_validator

from app.formats.documents import Name
from app.formats.structure_fields import Coordinate, Direction, NotNegative, Part, Positive
from app.formats.units import STANDARD_GRAVITY

METRES_PER_S2 = {"m/s2": 1.0, "cm/s2": 0.01, "mm/s2": 0.001, "g": STANDARD_GRAVITY, "mg": STANDARD_GRAVITY / 1000}
CHANNEL_UNITS = {
    "acceleration": METRES_PER_S2,
    "velocity": {"m/s": 1.0, "cm/s": 0.01, "mm/s": 0.001, "um/s": 1e-6},
    "strain": {"microstrain": 1.0, "um/m": 1.0, "mm/m": 1e3, "strain": 1e6},
}
"""By quantity, each unit's size in the first, which is the default and the one that results are given in."""

Level = Literal["warning", "alarm"]


class Fatigue(Part):
    detail_category_mpa: float = Field(ge=1, le=1000, description="The stress range endured for two million cycles.")
    modulus_pa: float = Field(210e9, ge=1e8, le=1e13, description="Turns strain into stress. By default, steel's.")
    factor: float = Field(1, gt=0, le=100, description="On each stress range: partial factors, stress concentration.")


class Channel(Part):
    quantity: Literal["acceleration", "velocity", "strain"] = "acceleration"
    unit: str = Field(
        default_factory=lambda fields: next(iter(CHANNEL_UNITS[fields["quantity"]])),
        json_schema_extra={"enum": [unit for units in CHANNEL_UNITS.values() for unit in units]},
    )
    sample_rate_hz: float | None = Field(None, ge=0.1, le=100_000, description="By default, the structure's.")
    node: Name | None = None
    direction: Direction | None = None
    weighting: Literal["Wk", "Wd", "Wm"] | None = Field(None, description="By default, the one for its direction.")
    comfort_m_s2: tuple[Positive, Positive, Positive] | None = Field(None, description="Where comfort classes end.")
    member: Name | None = Field(None, description="The member along which a strain gauge lies.")
    at: float = Field(0.5, ge=0, le=1, description="The share of that member's length from its first node.")
    offset: tuple[Coordinate, Coordinate] = Field((0, 0), description="From its centroid, along local y and z.")
    fatigue: Fatigue | None = None
    ground: bool | None = Field(None, description="It measures the ground. By default, if it is on a fixed support.")
    trigger_m_s2: Positive | None = Field(None, description="What starts an event. By default, the structure's.")

    @property
    def default_unit(self) -> str:
        return next(iter(CHANNEL_UNITS[self.quantity]))

    @model_validator(mode="after")
    def _check_quantity(self) -> Self:
        if self.unit not in (units := CHANNEL_UNITS[self.quantity]):
            raise ValueError(f"unit: {self.unit!r} is no unit of {self.quantity}, which takes {', '.join(units)}")
        of_strain, of_motion = ("member", "fatigue"), ("node", "direction", "weighting", "comfort_m_s2")
        if wrong := [name for name in (of_motion if self.quantity == "strain" else of_strain) if getattr(self, name)]:
            place = "member, at and offset" if self.quantity == "strain" else "node and direction"
            raise ValueError(f"{wrong[0]}: a channel of {self.quantity} has none; its place is given by {place}")
        if self.comfort_m_s2 and sorted(set(self.comfort_m_s2)) != list(self.comfort_m_s2):
            raise ValueError("comfort_m_s2: the three accelerations must rise")
        return self


class Cable(Part):
    channel: Name
    length_m: float = Field(ge=0.5, le=5000, description="The length that vibrates freely.")
    mass_kg_m: float = Field(ge=0.01, le=50_000, description="With its sheath and filler.")
    bending_stiffness_nm2: NotNegative | None = Field(None, description="A first guess, which the harmonics refine.")
    ends: Literal["pinned", "clamped"] | None = Field(None, description="If left out, the interval allows for both.")


class Drift(Part):
    """The difference between two accelerometers' displacements, over the height between them."""

    upper: Name
    lower: Name
    height_m: float = Field(ge=1e-3, le=1e4)


class EnvironmentChannel(Part):
    quantity: Literal["temperature", "humidity", "moisture", "wind", "other"]


class Gauge(Part):
    """A slow sensor of the structure's own response. It is watched for change, and never taken for weather."""

    quantity: Literal["strain", "tilt", "displacement", "crack", "force", "other"]
    unit: str = Field("", max_length=40, pattern=r"^[^\x00-\x1f]*$", description="Of its readings and its limits.")


class Limit(Part):
    series: Name
    above: float | None = Field(None, ge=-1e30, le=1e30)
    below: float | None = Field(None, ge=-1e30, le=1e30)
    level: Level = "warning"
    for_s: float = Field(0, ge=0, le=1e8, description="How long the series must stay past it.")
    hysteresis: NotNegative | None = Field(
        None, description="How far back inside it the series must come. By default, enough to outlast its scatter."
    )

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("give `above`, `below` or both")
        if self.above is not None and self.below is not None:
            if self.below >= self.above:
                raise ValueError("`below` must be less than `above`, or every value would be past the limit")
            if 2 * (self.hysteresis or 0) >= self.above - self.below:
                raise ValueError("`hysteresis` leaves no value between `below` and `above` that would clear it")
        return self


class Baseline(Part):
    windows: int | None = Field(None, ge=2, le=100_000, description="By default, at least 168 windows and 28 days.")
