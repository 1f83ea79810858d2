"""Every secret that the colony knows, as one redactor (promise P5)."""

from collections.abc import Iterable, Mapping

from lamarck.settings.model import Settings
from lamarck_gateway.secrets.redaction import Redactor


class KnownSecrets:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        # It only grows: a key that was just replaced may still work at its provider.
        self._known: set[str] = set()
        self._redactor = Redactor()

    def redactor(self) -> Redactor:
        return self._redactor

    def add(self, values: Iterable[str]) -> None:
        if new := set(values) - self._known:
            self._known |= new
            self._redactor = Redactor(self._known)

    def add_provider_keys(self, settings: Settings) -> None:
        names = [model.key_env for model in settings.models.values() if model.key_env]
        self.add(self._environ[name].strip() for name in names if name in self._environ)

    def unset_keys(self, settings: Settings) -> dict[str, str]:
        """By alias, what to tell the owner of each model whose key this process lacks."""
        return {
            alias: f"The model {alias} has no key: {model.key_env} is not set. "
            "Export it, and restart the server if one is up."
            for alias, model in settings.models.items()
            if model.key_env and not self._environ.get(model.key_env, "").strip()
        }
