from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic import BaseModel

from lamarck.owner.colony import ColonyActions, ColonyReport
from lamarck.owner.overview import Overview, OverviewReports, Point
from lamarck_ledger.dollars import NANOS_PER_DOLLAR


class Health(BaseModel):
    ok: bool


@dataclass(frozen=True)
class Metrics(Collector):
    """Read from the database at each scrape, so counters survive a restart."""

    now: Overview
    status: ColonyReport

    def collect(self) -> Iterator[Metric]:
        now, caps = self.now, self.now.caps
        spent = {"real": now.spent, "notional": now.spent_notional}
        tokens = {"input": now.input_tokens, "output": now.output_tokens}
        amounts = {str(cap.scope): cap.amount for cap in caps}
        used = {str(cap.scope): cap.spent + cap.held for cap in caps}
        census = {str(status): count for status, count in now.population.items()}
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        yield _family(counter, "spent_dollars", "Spent on model calls", spent, "kind")
        yield _family(counter, "earned_dollars", "Bounties and payments", {"": now.earned})
        yield _family(counter, "model_calls", "Billed model calls", {"": now.calls})
        yield _family(counter, "tokens", "Billed tokens", tokens, "direction")
        yield _family(counter, "episodes", "Episodes started", {"": now.episodes})
        yield _family(gauge, "cap_dollars", "Each colony-wide cap", amounts, "scope")
        yield _family(gauge, "cap_used_dollars", "Spent or held under it", used, "scope")
        yield _family(gauge, "treasury_dollars", "The treasury's balance", {"": now.treasury})
        yield _family(gauge, "agents", "Agents ever born", census, "status")
        yield _family(gauge, "running_episodes", "Episodes under way", {"": now.running})
        yield _family(gauge, "open_flags", "Items in the inbox", {"": now.open_flags})
        yield _family(gauge, "stopped", "1 while the kill switch is on", {"": self.status.stopped})
        valid = self.status.settings_problem is None
        yield _family(gauge, "settings_valid", "0 while spending is paused", {"": valid})


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    values: dict[str, int],
    label: str | None = None,
) -> Metric:
    family = kind(f"lamarck_{name}", meaning, labels=[label] if label else [])
    unit = NANOS_PER_DOLLAR if name.endswith("_dollars") else 1
    for key, value in values.items():
        family.add_metric([key] if label else [], value / unit)
    return family


def routes(reports: OverviewReports, colony: ColonyActions) -> APIRouter:
    router = APIRouter(tags=["monitoring"])

    @router.get("/health", openapi_extra={"security": [{}]})
    async def health() -> Health:
        """Needs no token. 200 means that the server answers and can read its database."""
        return Health(ok=await colony.is_readable())

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        figures = Metrics(await reports.overview(), await colony.status())
        return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/overview")
    async def overview() -> Overview:
        """Spending against the colony's caps, the burn rate and the population."""
        return await reports.overview()

    @router.get("/progress")
    async def progress() -> list[Point]:
        """Agents' pass rates against the colony's spending: each record, and a sample of others."""
        return await reports.progress()

    return router
