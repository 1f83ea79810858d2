"""The whole of lamarck.yaml, composed from each package's section."""

from pydantic import Field, field_validator

from lamarck.episodes.settings import HarnessSettings
from lamarck.gates.settings import GateSettings
from lamarck.jobs.settings import JobsSettings
from lamarck.population.settings import PopulationSettings
from lamarck.sandbox.settings import SandboxSettings
from lamarck.scheduler.settings import SchedulerSettings
from lamarck.search.settings import SearchSettings
from lamarck.settings.console import ConsoleSettings
from lamarck_gateway.egress.settings import EgressSettings
from lamarck_gateway.models.pricing import rates_for
from lamarck_gateway.models.settings import GatewaySettings, ModelSettings
from lamarck_ledger.budget import BudgetSettings
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.settings import Section

DEFAULT_MODEL = "default"


class Settings(Section):
    budget: BudgetSettings
    models: dict[str, ModelSettings] = Field(description="Models, by the alias that agents use.")
    gateway: GatewaySettings = GatewaySettings()
    sandbox: SandboxSettings = SandboxSettings()
    egress: EgressSettings = EgressSettings()
    harness: HarnessSettings = HarnessSettings()
    jobs: JobsSettings = JobsSettings()
    population: PopulationSettings = PopulationSettings()
    scheduler: SchedulerSettings = SchedulerSettings()
    gates: GateSettings = GateSettings()
    search: SearchSettings = SearchSettings()
    console: ConsoleSettings = ConsoleSettings()

    @field_validator("models")
    @classmethod
    def _all_priced(cls, models: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
        if not models:
            raise ValueError("name at least one model")
        for model in models.values():
            try:
                rates_for(model)
            except LamarckError as error:
                raise ValueError(str(error)) from None
        return models

    @property
    def default_alias(self) -> str:
        return DEFAULT_MODEL if DEFAULT_MODEL in self.models else next(iter(self.models))
