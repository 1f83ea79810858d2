"""Money is an integer count of nano-dollars inside, and a decimal string of dollars outside."""

from decimal import Decimal, InvalidOperation
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

NANOS_PER_DOLLAR = 10**9
# Keeps every sum far inside a 64-bit column.
MAX_DOLLARS = 10**8


def to_nanos(dollars: object) -> int:
    """Read an amount such as 20, 0.5 or "$1.25". Raises ValueError on anything doubtful."""
    try:
        amount = Decimal(str(dollars).strip().removeprefix("$"))
    except InvalidOperation:
        raise ValueError(f"{dollars!r:.40} is not an amount of dollars, such as 1.50") from None
    if not amount.is_finite() or not 0 <= amount <= MAX_DOLLARS:
        raise ValueError(f"{dollars!r:.40} is not between 0 and {MAX_DOLLARS:,} dollars")
    if amount != round(amount, 9):
        raise ValueError(f"{dollars!r:.40} has more than nine decimal places")
    return int(amount * NANOS_PER_DOLLAR)


def to_text(nanos: int) -> str:
    """The exact amount in dollars, with at least two decimal places."""
    whole, fraction = divmod(abs(nanos), NANOS_PER_DOLLAR)
    digits = f"{fraction:09d}".rstrip("0").ljust(2, "0")
    return f"{'-' if nanos < 0 else ''}{whole}.{digits}"


_AS_TEXT = PlainSerializer(to_text, return_type=str, when_used="json")

type Dollars = Annotated[
    int, BeforeValidator(to_nanos), _AS_TEXT, WithJsonSchema({"type": ["string", "number"]})
]
"""A field that people write in dollars and that code reads in nano-dollars."""

type Nanos = Annotated[int, _AS_TEXT]
"""A field that code fills with nano-dollars and that JSON shows in dollars."""
