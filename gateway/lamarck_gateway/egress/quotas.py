"""What each run and agent has used of its limits. Kept in memory: runs end with the server."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.settings import EgressSettings
from lamarck_gateway.permits import Permit

_MINUTE_SECONDS = 60


@dataclass(slots=True)
class Usage:
    expires_at: float
    connections: int = 0
    requests: int = 0
    moved_bytes: int = 0
    refusals: Counter[Reason] = field(default_factory=Counter)


class Quotas:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._runs: dict[str, Usage] = {}
        # For each agent, the time at which its allowance of requests will be whole again.
        self._rested_at: dict[str | None, float] = {}
        self._swept_at = clock()

    def usage(self, permit: Permit) -> Usage:
        """Shared by a run's sub-agents, so that more permits bring no more allowance."""
        self._forget_the_past()
        return self._runs.setdefault(permit.run, Usage(permit.expires_at))

    def take_request(self, permit: Permit, settings: EgressSettings, body_bytes: int) -> None:
        usage, now = self.usage(permit), self._clock()
        if usage.requests >= settings.max_requests_per_run:
            raise _spent("requests", "max_requests_per_run")
        if usage.moved_bytes + body_bytes >= settings.max_bytes_per_run:
            raise _spent("bytes", "max_bytes_per_run")
        rested_at = max(now, self._rested_at.get(permit.agent, now))
        interval_seconds = _MINUTE_SECONDS / settings.requests_per_minute
        if rested_at - now > _MINUTE_SECONDS - interval_seconds / 2:
            raise Refused(
                Reason.TOO_FAST,
                f"More than {settings.requests_per_minute:,} requests a minute "
                "(egress.requests_per_minute). Wait and try again.",
            )
        self._rested_at[permit.agent] = rested_at + interval_seconds
        usage.requests += 1
        usage.moved_bytes += body_bytes

    def _forget_the_past(self) -> None:
        now = self._clock()
        if now - self._swept_at > _MINUTE_SECONDS:
            self._swept_at = now
            self._runs = {run: used for run, used in self._runs.items() if used.expires_at > now}
            self._rested_at = {agent: at for agent, at in self._rested_at.items() if at > now}


def _spent(what: str, key: str) -> Refused:
    return Refused(
        Reason.QUOTA,
        f"This run has used up its {what}. The owner can raise the limit with "
        f"`lamarck set egress.{key} N`.",
    )
