"""The `models` and `gateway` sections of lamarck.yaml."""

import re
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from lamarck_ledger.dollars import Dollars
from lamarck_ledger.settings import Section

OFFICIAL_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z0-9_]{0,29}")


class Price(Section):
    input: Dollars = Field(description="Dollars per million input tokens.")
    output: Dollars = Field(description="Dollars per million output tokens, reasoning included.")
    cache_read: Dollars | None = Field(
        default=None, description="Dollars per million cached input tokens. Unset: as input."
    )
    cache_write: Dollars | None = Field(
        default=None,
        description="Dollars per million tokens written to the cache. Unset: 1.25 times input "
        "on the anthropic API and on OpenAI's own servers, and as input elsewhere.",
    )


class LongPrice(Price):
    above_tokens: int = Field(gt=0, description="A longer prompt pays these rates throughout.")


class ModelSettings(Section):
    api: Literal["openai", "anthropic"] = Field(
        default="openai", description="The dialect that the provider speaks."
    )
    base_url: str | None = Field(
        default=None, description="The provider's address. Unset: OpenAI's or Anthropic's own."
    )
    name: str = Field(min_length=1, description="The provider's name for the model.")
    key_env: str | None = Field(
        default=None, description="The environment variable that holds the key. Unset: no key."
    )
    price: Price | None = Field(default=None, description="Known models need none.")
    long_price: LongPrice | None = Field(
        default=None, description="The dearer rates of long prompts, beside `price`."
    )
    local: bool = Field(default=False, description="The price is notional: no real money is spent.")
    tools: bool = Field(default=True, description="The model can make native tool calls.")
    embeddings: bool = Field(default=False, description="`doctor` asks it for a vector, not text.")
    context_tokens: int | None = Field(
        default=None, gt=0, description="The context that the server really gives this model."
    )
    max_output_tokens: int = Field(
        default=8192, gt=0, le=10**7, description="The most output that one call may ask for."
    )
    image_tokens: int | None = Field(
        default=None,
        gt=0,
        description="The most tokens that one image can cost. Unset: images are refused, "
        "except by OpenAI's and Anthropic's own servers.",
    )
    template_tokens: int | None = Field(
        default=None,
        ge=0,
        description="The most tokens that the provider adds to every prompt. Unset: 256.",
    )
    cap_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        default=None,
        description="The Chat Completions field that caps output. Unset: max_completion_tokens "
        "for OpenAI and Azure, max_tokens elsewhere.",
    )
    fallbacks: tuple[str, ...] = Field(
        default=(), description="Aliases to try, in order, when this model's provider fails."
    )
    proxy: str | None = Field(
        default=None, description="An HTTP proxy for this provider. HTTPS_PROXY is never read."
    )

    @field_validator("base_url", "proxy")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://127.0.0.1:8080/v1")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("must hold no password or query; name the key with key_env")
        return url.rstrip("/")

    @field_validator("key_env")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        # Agents are told this name when the variable is unset, so it must never be the key.
        if name is not None and not _VARIABLE.fullmatch(name):
            raise ValueError("must name an environment variable, such as MY_KEY, not hold the key")
        return name

    @property
    def url(self) -> str:
        return self.base_url or OFFICIAL_URLS[self.api]

    @property
    def host(self) -> str:
        return _host_of(self.url)

    @property
    def official(self) -> bool:
        """Served by OpenAI or Anthropic themselves, whose billing rules are known."""
        return self.host == _host_of(OFFICIAL_URLS[self.api])


@lru_cache
def _host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


class GatewaySettings(Section):
    max_body_bytes: int = Field(
        default=16 * 2**20, gt=0, description="The largest request that an agent may send."
    )
    concurrent_calls: int = Field(
        default=16, gt=0, description="Calls that one agent may have open; the rest queue."
    )
    calls_per_minute: int = Field(
        default=3000, gt=0, description="Calls that one agent may start; the rest get 429."
    )
    retries: int = Field(
        default=2, ge=0, le=10, description="Further attempts on each model after a failure."
    )
    backoff_seconds: float = Field(
        default=0.5, ge=0, description="The first pause between attempts; it then doubles."
    )
    max_retry_wait_seconds: float = Field(
        default=20, ge=0, description="A longer retry-after is passed to the agent, not waited out."
    )
    hold_wait_seconds: float = Field(
        default=30, ge=0, description="How long a call waits for other calls' holds to settle."
    )
    timeout_seconds: float = Field(
        default=900, gt=0, description="The longest that one attempt may take, streaming included."
    )
    min_output_tokens: int = Field(
        default=64, gt=0, description="A call that cannot afford this much output is refused."
    )
    max_transcript_bytes: int = Field(
        default=512 * 2**20, gt=0, description="The new prompt text that one run may send."
    )
    kept_transcript_bytes: int = Field(
        default=2 * 2**30,
        gt=0,
        description="The transcripts kept of runs that are over. Past it, the agent with the most "
        "loses its oldest.",
    )
    transcript_days: float | None = Field(
        default=None, gt=0, description="Delete a run's transcript after this long, if set."
    )
    extra_betas: tuple[str, ...] = Field(
        default=(),
        description="More anthropic-beta values to pass on. They must not change a bill.",
    )
