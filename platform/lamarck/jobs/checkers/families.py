"""Who made a model, as far as its name tells. A model is too kind to its own family's work."""

import re

from lamarck_gateway.models.settings import ModelSettings

_FAMILIES = {
    "deepseek": "deepseek",
    "anthropic": "claude|anthropic",
    "openai": r"gpt|openai|codex|\bo\d\b",
    "google": "gemini|gemma",
    "meta": "(?<!o)llama",
    "alibaba": "qwen|qwq",
    "mistral": "mistral|mixtral|codestral|devstral|magistral|ministral",
    "xai": "grok",
    "moonshot": "kimi",
    "zhipu": r"\bglm",
    "microsoft": r"\bphi",
}


def family_of(model: ModelSettings) -> str:
    """For a name that is not known, its first word."""
    name = model.name.casefold().rpartition("/")[2]
    known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split("[^a-z]", name)[0] or name)
