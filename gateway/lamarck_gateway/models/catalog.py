"""The owner's rules, and the models that they offer, each with its price and key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from lamarck_gateway.models import constitution
from lamarck_gateway.models.context import ShownContext
from lamarck_gateway.models.pricing import Rates, Unpriced, rates_for
from lamarck_gateway.models.refusal import Refusal, unavailable
from lamarck_gateway.models.settings import GatewaySettings, ModelSettings

_ANTHROPIC_VERSION = "2023-06-01"
_ORDINARY_PROMPT_TOKENS = 32_000
_ORDINARY_OUTPUT_TOKENS = 1000


@dataclass(frozen=True)
class Rules:
    models: Mapping[str, ModelSettings]
    constitution: str
    gateway: GatewaySettings


@dataclass(frozen=True)
class Model:
    alias: str
    settings: ModelSettings
    rates: Rates
    headers: Mapping[str, str] = field(repr=False)
    shown_context: ShownContext = field(default_factory=ShownContext)

    @cached_property
    def ordinary_cost(self) -> int:
        """Money that still covers this has not run out, whatever it had to refuse."""
        return self.rates.quote(_ORDINARY_PROMPT_TOKENS).cost(_ORDINARY_OUTPUT_TOKENS)

    @cached_property
    def identity(self) -> str:
        """The same for every alias of one provider's model."""
        return f"{self.settings.url} {self.settings.name}"


class Catalog:
    def __init__(self, rules: Rules, environ: Mapping[str, str]) -> None:
        self.rules = rules
        self.limits = rules.gateway
        self.lead = constitution.wrap(rules.constitution)
        self._environ = environ
        self._models: dict[str, Model] = {}

    def settings(self, alias: str) -> ModelSettings:
        if alias not in self.rules.models:
            known = ", ".join(self.rules.models)
            message = f"There is no model {alias!r:.80}. Ask for one of: {known}."
            raise Refusal(404, "model_not_found", message, param="model")
        return self.rules.models[alias]

    def model(self, alias: str) -> Model:
        """Raises Refusal for a model that is unknown, unpriced or without its key."""
        if alias not in self._models:
            settings = self.settings(alias)
            try:
                rates = rates_for(settings)
            except Unpriced as error:
                raise unavailable("unpriced_model", str(error), flag="model_unusable") from None
            self._models[alias] = Model(alias, settings, rates, self._headers(alias, settings))
        return self._models[alias]

    def _headers(self, alias: str, settings: ModelSettings) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        if settings.api == "anthropic":
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        if settings.key_env is None:
            return headers
        key = self._environ.get(settings.key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            message = (
                f"The model {alias} has no usable key. The owner must set {settings.key_env} "
                "in the environment that Lamarck starts in."
            )
            raise unavailable("no_key", message, flag="model_unusable")
        if settings.api == "anthropic":
            return headers | {"x-api-key": key}
        return headers | {"authorization": f"Bearer {key}"}
