"""What a model charges. Rates are nano-dollars per million tokens."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from lamarck_gateway.models.settings import ModelSettings, Price
from lamarck_ledger.dollars import NANOS_PER_DOLLAR
from lamarck_ledger.errors import LamarckError

MILLION = 10**6
_LONG_WRITE_FACTOR = 2


class Unpriced(LamarckError):
    """A model with no known price is never treated as free."""


class Tokens(NamedTuple):
    """Cache reads and writes are parts of `input`; hour-long writes are a part of `cache_write`."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    long_cache_write: int = 0


@dataclass(frozen=True, slots=True)
class Tier:
    above_tokens: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    long_cache_write: int


@dataclass(frozen=True, slots=True)
class Quote:
    """The most that one prompt can cost, by the output that it is allowed."""

    input_cost: int
    output_rate: int

    def cost(self, output_tokens: int) -> int:
        return self.input_cost + _round_up(output_tokens * self.output_rate)

    def output_within(self, amount: int, wanted_tokens: int) -> int:
        if amount >= self.cost(wanted_tokens):
            return wanted_tokens
        return (amount - self.input_cost) * MILLION // self.output_rate


@dataclass(frozen=True, slots=True)
class Rates:
    tiers: tuple[Tier, ...]
    """By rising prompt length. A prompt past a tier's threshold pays that tier throughout."""
    context_tokens: int | None = None

    @property
    def input(self) -> int:
        return self.tiers[0].input

    @property
    def output(self) -> int:
        return self.tiers[0].output

    def cost(self, tokens: Tokens) -> int:
        tier = self._reached(tokens.input)[-1]
        return _round_up(
            (tokens.input - tokens.cache_read - tokens.cache_write) * tier.input
            + tokens.cache_read * tier.cache_read
            + (tokens.cache_write - tokens.long_cache_write) * tier.cache_write
            + tokens.long_cache_write * tier.long_cache_write
            + tokens.output * tier.output
        )

    def quote(self, input_bound: int, *, long_cache: bool = False, choices: int = 1) -> Quote:
        """No cache hit is certain, so every input token is quoted at its dearest rate."""
        tiers = self._reached(input_bound)
        dearest = max(
            max(tier.input, tier.cache_read, tier.cache_write, tier.long_cache_write * long_cache)
            for tier in tiers
        )
        return Quote(_round_up(input_bound * dearest), choices * max(t.output for t in tiers))

    def _reached(self, input_tokens: int) -> list[Tier]:
        return [self.tiers[0], *(t for t in self.tiers[1:] if input_tokens > t.above_tokens)]


def rates_for(model: ModelSettings) -> Rates:
    """The owner's price, or else the published one, which takes most of a second to load."""
    if model.price is None:
        return _published(model)
    tiers = [_stated(model, model.price, 0)]
    if model.long_price:
        tiers.append(_stated(model, model.long_price, model.long_price.above_tokens))
    return Rates(tuple(tiers))


def _round_up(nanos_per_million: int) -> int:
    return -(-nanos_per_million // MILLION)


def _stated(model: ModelSettings, price: Price, above_tokens: int) -> Tier:
    write = price.input * 5 // 4 if model.api == "anthropic" or model.official else price.input
    write = write if price.cache_write is None else price.cache_write
    read = price.input if price.cache_read is None else price.cache_read
    long_write = max(write, price.input * _LONG_WRITE_FACTOR)
    return Tier(above_tokens, price.input, price.output, read, write, long_write)


def _published(model: ModelSettings) -> Rates:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TimeOfDateConstraint

    unpriced = Unpriced(
        f"No price is known for the model {model.name!r}. Give its dollars per million tokens in "
        "lamarck.yaml, such as `price: {input: 0.15, output: 0.60}`."
    )
    snapshot = get_snapshot()
    # Behind an address that the table does not know, the name alone decides.
    provider = model.api
    with suppress(LookupError):
        provider = snapshot.find_provider(None, None, model.url).id  # type: ignore[assignment]
    try:
        _, known = snapshot.find_provider_model(model.name, None, provider, None)
    except LookupError:
        raise unpriced from None
    lists = [known.get_prices(datetime.now(UTC))]
    if isinstance(known.prices, list) and any(
        isinstance(one.constraint, TimeOfDateConstraint) for one in known.prices
    ):
        lists = [one.prices for one in known.prices]
    tables = [{k: v for k, v in vars(prices).items() if v is not None} for prices in lists]
    # These bill for more than tokens, or above the table's rates.
    unbounded = "search" in known.id or model.host.endswith(".api.openai.com")
    if unbounded or any("requests_kcount" in t or not t.get("input_mtok") for t in tables):
        raise unpriced
    prices = [price for table in tables for price in table.values()]
    starts = {0, *(tier.start for price in prices for tier in getattr(price, "tiers", ()))}
    return Rates(tuple(_tier(tables, start) for start in sorted(starts)), known.context_window)


def _tier(tables: list[dict[str, Any]], start: int) -> Tier:
    def rate(name: str, otherwise: int) -> int:
        found = [_rate_from(table[name], start) for table in tables if name in table]
        return max(found, default=otherwise)

    fresh = rate("input_mtok", 0)
    write = rate("cache_write_mtok", fresh)
    long_write = rate("cache_write_1h_mtok", max(write, fresh * _LONG_WRITE_FACTOR))
    read = rate("cache_read_mtok", fresh)
    return Tier(start, fresh, rate("output_mtok", 0), read, write, long_write)


def _rate_from(price: Any, start: int) -> int:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    dollars = reached[-1] if reached else getattr(price, "base", price)
    return math.ceil(Decimal(dollars) * NANOS_PER_DOLLAR)
