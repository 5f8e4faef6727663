"""How values are written in messages."""

from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

UNITS_IN_PRINT = {"m/s2": "m/s²", "N m2": "N m²"}


def amount(value: float, unit: str, digits: int = 4) -> str:
    """To at most so many digits, which change nothing else about its form, so that two can be compared at a glance."""
    rounded = float(f"{value:.{digits}g}")
    is_plain = not rounded or 1e-12 <= abs(rounded) < 1e15
    text = f"{Decimal(repr(rounded or 0)).normalize():,f}" if is_plain else f"{rounded:.{digits}g}"
    return f"{text} {printed(unit)}".strip()


def printed(unit: str) -> str:
    return UNITS_IN_PRINT.get(unit, unit)


def moment(time: datetime, zone: ZoneInfo) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d %H:%M %Z}"
