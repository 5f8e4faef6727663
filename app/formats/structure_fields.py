"""The kinds of value that the parts of a structure file are made of."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.formats.documents import Name


def _not_zero(vector: tuple[float, float, float]) -> tuple[float, float, float]:
    if not any(vector):
        raise ValueError("a direction cannot be [0, 0, 0]")
    return vector


Axis = Literal["ux", "uy", "uz", "rx", "ry", "rz"]
Positive = Annotated[float, Field(gt=0, le=1e30)]
NotNegative = Annotated[float, Field(ge=0, le=1e30)]
Factor = Annotated[float, Field(ge=0, le=1e9)]
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Direction = Annotated[Point, AfterValidator(_not_zero)]

Item = TypeVar("Item")
# Each stops at its first bad entry: the errors of a large file that is wrong throughout would fill the memory.
ByName = Annotated[dict[Name, Item], Field(fail_fast=True)]
Several = Annotated[list[Item], Field(fail_fast=True)]
ByAxis = Annotated[dict[Axis, Item], Field(fail_fast=True)]


class Part(BaseModel):
    """A misspelt field would silently change the model, so none is ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, coerce_numbers_to_str=True)
