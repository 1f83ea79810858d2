"""The one place where a request is judged. It runs in the server, never in the proxy's process."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from lamarck_gateway.egress import audit, hygiene, leaks
from lamarck_gateway.egress.quotas import Quotas
from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.egress.relay import relay
from lamarck_gateway.egress.resolver import Resolver, checked_addresses, fixed_addresses
from lamarck_gateway.egress.rules import EgressRules, Target, rule_for_request, rules_for_host
from lamarck_gateway.egress.wire import Approval, Proceed, Question, Route
from lamarck_gateway.permits import Permit
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_gateway.secrets.vault import Vault
from lamarck_ledger.db import Database


@dataclass(frozen=True, slots=True)
class Passed:
    approval: Approval
    event: int
    max_bytes_per_run: int


class Checkpoint:
    def __init__(
        self,
        db: Database,
        vault: Vault,
        rules: Callable[[], Awaitable[EgressRules]],
        redactor: Callable[[], Redactor],
        resolver: Resolver,
    ) -> None:
        self._db = db
        self._vault = vault
        self._rules = rules
        self._redactor = redactor
        self._resolver = resolver
        self.quotas = Quotas(db.clock)

    async def judge(self, permit: Permit, question: Question, body: bytes) -> Proceed | Passed:
        """Raises Refused."""
        rules = await self._rules()
        if permit.sealed:
            # It is refused as any run would be with nothing allowed, so it cannot tell that it is.
            closed = rules.settings.model_copy(update={"allow": (), "lineages": {}})
            rules = replace(rules, settings=closed)
        settings = rules.settings
        if self.quotas.usage(permit).connections > settings.max_connections_per_run:
            raise Refused(
                Reason.TOO_FAST,
                f"More than {settings.max_connections_per_run} connections are open "
                "(egress.max_connections_per_run).",
            )
        if question.body_bytes > settings.max_request_bytes:
            raise Refused(
                Reason.TOO_LARGE,
                f"The body exceeds egress.max_request_bytes, {settings.max_request_bytes:,}.",
            )
        if leaks.head_leaks(question, self._redactor()):
            raise _leak()
        target = hygiene.target_of(question)
        if question.kind == "request":
            return await self._pass(permit, question, body, target, rules)
        rules_for_host(rules, permit.lineage, target)
        # A look-up is itself a message to the outside, so it waits for a request to audit.
        if fixed_addresses(target.host):
            await checked_addresses(target, rules, self._resolver)
        return Proceed(run=permit.run, max_request_bytes=settings.max_request_bytes)

    async def note_refusal(self, permit: Permit, question: Question, reason: Reason) -> None:
        usage = self.quotas.usage(permit)
        usage.refusals[reason] += 1
        number = usage.refusals[reason]
        if audit.is_recorded(question, reason, number):
            redactor = self._redactor()
            withheld = permit.sealed or leaks.head_leaks(question, redactor)
            text = None if withheld else audit.describe(question, redactor)
            await self._db.write(audit.record_refusal, permit, reason, number, text)

    async def _pass(
        self, permit: Permit, question: Question, body: bytes, target: Target, rules: EgressRules
    ) -> Passed:
        candidates = rules_for_host(rules, permit.lineage, target)
        headers = hygiene.forwarded_headers(question, target)
        names = [name.lower() for name, _ in headers]
        rule = rule_for_request(candidates, target, question.method, question.path, names)
        self.quotas.take_request(permit, rules.settings, len(body))
        if len(body) > 0 and await asyncio.to_thread(leaks.body_leaks, body, self._redactor()):
            raise _leak()
        bound = await self._db.read(self._vault.bound_to, target.host, target.port)
        relayed = relay(headers, bound, permit.agent, tls=question.tls)
        route = await self._route(target, rules, tls=question.tls)
        # The entry is durable before the request leaves: what cannot be recorded is not sent.
        facts = {"rule": rule.host, "sent_bytes": len(body), "secrets": relayed.used}
        text = audit.describe(question, self._redactor())
        event = await self._db.write(audit.record, "egress.request", permit, facts, text)
        limit = rules.settings.max_bytes_per_run
        approval = Approval(
            route=route,
            headers=relayed.headers,
            scrub=relayed.scrub,
            max_reply_bytes=limit - self.quotas.usage(permit).moved_bytes,
        )
        return Passed(approval, event, limit)

    async def _route(self, target: Target, rules: EgressRules, *, tls: bool) -> Route:
        ca_file = ca_changed_at = None
        if tls and rules.settings.ca_file:
            path = (rules.folder / Path(rules.settings.ca_file).expanduser()).absolute()
            try:
                ca_file, ca_changed_at = str(path), path.stat().st_mtime
            except OSError as error:
                message = f"The owner's egress.ca_file cannot be read: {error.strerror}."
                raise Refused(Reason.UNDECIDED, message) from error
        return Route(
            host=target.host,
            port=target.port,
            addresses=tuple(await checked_addresses(target, rules, self._resolver)),
            tls=tls,
            ca_file=ca_file,
            ca_changed_at=ca_changed_at,
        )


def _leak() -> Refused:
    return Refused(
        Reason.LEAK,
        "The request holds a secret or a run token, so it was not sent. To use one of the owner's "
        "secrets, write {{secret:NAME}} in a header.",
    )
