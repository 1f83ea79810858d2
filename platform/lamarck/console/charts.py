"""Scales for the charts, which templates draw as SVG in percentages."""

import math


def ceiling(largest: int) -> int:
    """A round number at or above it, whose half is round too."""
    power = int(10 ** math.floor(math.log10(max(largest, 10)) - 1))
    return next(
        step * power
        for step in (10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100)
        if step * power >= largest
    )


def share(part: float, whole: float) -> float:
    """In percent, within 0 and 100. All of nothing is used up."""
    return round(max(0, min(100, 100 * part / whole)), 2) if whole > 0 else 100
