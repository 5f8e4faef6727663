"""The frequencies of a taut beam: EI w'''' - T w'' + m ẅ = 0.

Mode n has the wavenumber β, and m ω² = T β² + EI β⁴. Between pins, β L = n π. A clamp adds a layer at each end that
decays as exp(-α x), with α² = β² + T / EI. Where the two layers do not reach each other, β L = n π + 2 atan(β / α).

Sag stiffens the symmetric modes in the stay's own plane. To first order in Irvine's parameter
λ² = (m g L cos θ / T)² EA / T, it adds 8 λ² / (n π)⁴ to the ω² of each odd mode, as a share of the string's.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.arrays import Array, Indices

GRAVITY_M_S2 = 9.81
STEEL_PA, STEEL_KG_M3 = 200e9, 7850.0


@dataclass(frozen=True)
class Stay:
    """What is known of a stay before a record is read. The last three are None where they are not."""

    length_m: float
    mass_kg_m: float
    bending_stiffness_nm2: float | None = None
    ends: Literal["pinned", "clamped"] | None = None
    recent_force_n: float | None = None

    @property
    def fixity(self) -> float:
        return {"pinned": 0.0, "clamped": 1.0, None: 0.5}[self.ends]

    @property
    def stiffness_prior(self) -> tuple[float, float]:
        """The mean and standard deviation of ln EI.

        Strands slip on one another, so a stated value is good to a factor of two or so. With none, it may be anything
        from that of loose strands to more than that of a steel bar of the same mass.
        A value outside even that range is in the wrong unit.
        """
        usual, spread = float(np.log(STEEL_PA * (self.mass_kg_m / STEEL_KG_M3) ** 2 / (4 * np.pi) / 3)), 1.5
        if self.bending_stiffness_nm2 and abs(np.log(self.bending_stiffness_nm2) - usual) < 3 * spread:
            return float(np.log(self.bending_stiffness_nm2)), 0.5
        return usual, spread

    def sag_m(self, force_n: float) -> float:
        """Measured vertically from the middle of the chord, which makes it the same at any slope."""
        return self.mass_kg_m * GRAVITY_M_S2 * self.length_m**2 / (8 * force_n)

    def most_irvine(self, force_n: float) -> float:
        """λ² if the stay were level and all of its mass were steel."""
        return (8 * self.sag_m(force_n) / self.length_m) ** 2 * STEEL_PA * self.mass_kg_m / STEEL_KG_M3 / force_n


def frequency_ratios(numbers: Indices, slenderness: Array | float, fixity: float, irvine: float = 0.0) -> Array:
    """Return each mode's frequency over that of a string's first, √(T / m) / 2L.

    Args:
        slenderness: L √(T / EI).
        fixity: 0 for pins and 1 for clamps.
        irvine: λ².
    """
    waves = numbers * np.pi
    for _ in range(4 if fixity else 0):
        waves = numbers * np.pi + 2 * fixity * np.arctan(waves / np.hypot(waves, slenderness))
    sag = 8 * irvine / (numbers * np.pi) ** 2 * (numbers % 2)
    return np.sqrt(waves**2 * (1 + (waves / slenderness) ** 2) + sag) / np.pi
