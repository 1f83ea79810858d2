"""Turns the owner's settings into the rules that the gateway and the proxy enforce."""

from collections.abc import Collection
from pathlib import Path

from lamarck.settings.live import LiveSettings, Revision
from lamarck_gateway.egress.rules import EgressRules, host_and_port
from lamarck_gateway.models.server import Rules


class GuardRules:
    """Both raise while the settings are invalid, which the guards take as no."""

    def __init__(
        self, settings: LiveSettings, listeners: Collection[tuple[str, int]], folder: Path
    ) -> None:
        self._settings = settings
        self._listeners = listeners
        self._folder = folder
        self._latest: tuple[Revision, Rules] | None = None

    async def for_models(self) -> Rules:
        revision = await self._settings.current()
        # The gateway prepares its work again whenever it is given another object.
        if self._latest is None or self._latest[0] is not revision:
            settings = revision.settings
            self._latest = revision, Rules(settings.models, revision.constitution, settings.gateway)
        return self._latest[1]

    async def for_egress(self) -> EgressRules:
        settings = (await self._settings.current()).settings
        model_urls = [model.url for model in settings.models.values()]
        listeners = list(self._listeners)
        if settings.console.url:
            listeners.append(host_and_port(settings.console.url))
        return EgressRules(settings.egress, model_urls, listeners, self._folder)
