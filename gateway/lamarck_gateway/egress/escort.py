"""The server's side of one proxied connection: it answers, counts, and cuts by hanging up."""

import asyncio
from contextlib import ExitStack, suppress

import structlog

from lamarck_gateway.egress import audit, wire
from lamarck_gateway.egress.checkpoint import Checkpoint, Passed
from lamarck_gateway.egress.quotas import Usage
from lamarck_gateway.egress.refusal import Reason, Refused
from lamarck_gateway.gatekeeper import Denied, Gatekeeper
from lamarck_gateway.permits import Endpoint, Permit
from lamarck_ledger.db import Database
from lamarck_ledger.errors import LamarckError

log = structlog.get_logger()


class Escort:
    def __init__(
        self,
        db: Database,
        gatekeeper: Gatekeeper,
        checkpoint: Checkpoint,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._db = db
        self._gatekeeper = gatekeeper
        self._checkpoint = checkpoint
        self._writer = writer
        self._binding = ExitStack()
        self._permit: Permit | None = None
        self._usage = Usage(0)
        self._under_way: Passed | None = None
        self._received_bytes = 0

    async def attend(self, reader: asyncio.StreamReader) -> None:
        try:
            with self._binding, suppress(EOFError, OSError):
                while True:
                    await self._handle(*await wire.receive(reader))
        finally:
            self.cut()
            await self._finish(None, None, complete=False)

    def cut(self) -> None:
        self._writer.transport.abort()

    async def _handle(self, message: wire.Message, body: bytes) -> None:
        match message:
            case wire.Question():
                wire.send(self._writer, await self._answer(message, body))
            case wire.Progress():
                self._count(message.received_bytes)
                if self._under_way and self._usage.moved_bytes > self._under_way.max_bytes_per_run:
                    self.cut()
                    await self._finish(None, Reason.QUOTA, complete=False)
            case wire.Finished():
                self._count(message.received_bytes)
                await self._finish(message.status, message.failure, complete=message.complete)
            case _:
                raise ValueError("The proxy sent an answer where a question was due.")

    async def _answer(self, question: wire.Question, body: bytes) -> wire.Message:
        permit = None
        try:
            permit = await self._admit(question.token)
            verdict = await self._checkpoint.judge(permit, question, body)
        except Exception as error:
            refusal = _refusal(error)
            if permit is not None:
                try:
                    await self._checkpoint.note_refusal(permit, question, refusal.reason)
                except Exception:
                    log.exception("a refused request could not be recorded")
            return refusal
        if isinstance(verdict, Passed):
            self._under_way, self._received_bytes = verdict, 0
            return verdict.approval
        return verdict

    async def _admit(self, token: str) -> Permit:
        permit = await self._gatekeeper.admit(token, Endpoint.EGRESS)
        if self._permit is None:
            self._permit, self._usage = permit, self._checkpoint.quotas.usage(permit)
            self._binding.enter_context(self._gatekeeper.watch(permit, lambda _: self.cut()))
            self._usage.connections += 1
            self._binding.callback(self._release)
        elif permit.id != self._permit.id:
            raise Refused(Reason.NO_TOKEN, "Use a new connection for another token.")
        return permit

    def _release(self) -> None:
        self._usage.connections -= 1

    def _count(self, received_bytes: int) -> None:
        self._received_bytes += received_bytes
        self._usage.moved_bytes += received_bytes

    async def _finish(self, status: int | None, failure: Reason | None, *, complete: bool) -> None:
        passed, self._under_way = self._under_way, None
        if passed and self._permit:
            facts = {
                "request": passed.event,
                "status": status,
                "received_bytes": self._received_bytes,
                "complete": complete,
                "failure": failure,
            }
            await self._db.write(audit.record, "egress.reply", self._permit, facts)


def _refusal(error: Exception) -> wire.Refusal:
    if isinstance(error, Refused):
        return wire.Refusal(reason=error.reason, message=error.message)
    if isinstance(error, Denied):
        reason = Reason.NO_TOKEN if error.status == 401 else Reason.NO_PERMIT
        return wire.Refusal(reason=reason, message=error.message)
    # The cause may quote the owner's settings or paths, which are not for an agent's eyes.
    if isinstance(error, LamarckError):
        log.warning("egress is refused", cause=str(error))
    else:
        log.error("egress is refused", cause=type(error).__name__)
    message = "The platform cannot check requests just now. The owner's log says why."
    return wire.Refusal(reason=Reason.UNDECIDED, message=message)
