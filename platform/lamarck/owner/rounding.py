"""Amounts for the eye. JSON and exports have the exact figure."""

from decimal import Decimal


def dollars(amount: str) -> str:
    """Rounded, but never to nothing."""
    exact = Decimal(amount)
    places = 4 if abs(exact) >= Decimal("0.001") or not exact else min(9, 1 - exact.adjusted())
    whole, fraction = f"{abs(exact):,.{places}f}".split(".")
    return f"{'-' * (exact < 0)}${whole}.{fraction.rstrip('0').ljust(2, '0')}"
