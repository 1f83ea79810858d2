"""Asks a model, through the gateway, for more than it is allowed to say."""

import secrets
from dataclasses import dataclass

import aiohttp
from sqlalchemy import Connection

from lamarck_gateway import permits
from lamarck_gateway.models import transcripts
from lamarck_gateway.models.refusal import Json
from lamarck_ledger.db import Database, now
from lamarck_ledger.money import holds
from lamarck_ledger.money.accounts import TREASURY

CAP_TOKENS = 32
_QUESTION = "Count from 1 to 100, with commas between the numbers."


@dataclass(frozen=True, slots=True)
class Probe:
    ok: bool
    detail: str
    cost: int


async def probe(
    db: Database,
    gateway: tuple[str, int],
    alias: str,
    *,
    embeddings: bool = False,
    timeout_seconds: float = 120,
) -> Probe:
    """Whether the model answers, counts its tokens and honours the cap. The treasury pays."""
    run = f"probe-{secrets.token_hex(6)}"
    token = await db.write(_permit, run, alias, timeout_seconds)
    url = f"http://{gateway[0]}:{gateway[1]}/v1"
    messages = [{"role": "user", "content": _QUESTION}]
    chat = {"model": alias, "max_tokens": CAP_TOKENS, "messages": messages}
    timeout = aiohttp.ClientTimeout(total=timeout_seconds)
    try:
        async with aiohttp.ClientSession(headers={"x-api-key": token}, timeout=timeout) as http:
            if embeddings:
                body = {"model": alias, "input": _QUESTION}
                problem = await _problem(http, f"{url}/embeddings", body)
                ok, detail = problem is None, problem or f"{alias} answers."
            elif (problem := await _problem(http, f"{url}/chat/completions", chat)) is None:
                ok, detail = _judge(alias, (await db.read(transcripts.read, run))[-1].data)
            else:
                ok, detail = False, problem
    except (aiohttp.ClientError, TimeoutError):
        ok, detail = False, f"{alias} gave no answer within {timeout_seconds:g} seconds."
    finally:
        await db.write(permits.revoke_run, run)
    return Probe(ok, detail, await db.read(holds.spent_in_run, run))


async def _problem(http: aiohttp.ClientSession, url: str, body: Json) -> str | None:
    async with http.post(url, json=body) as response:
        return None if response.ok else str((await response.json())["error"]["message"])


def _judge(alias: str, reply: Json) -> tuple[bool, str]:
    if reply["tokens"] is None:
        return False, f"{alias} answers, but reports no usage: each call will cost its whole hold."
    output = reply["tokens"]["output"]
    if output > CAP_TOKENS:
        return False, (
            f"{alias} wrote {output:,} tokens under a cap of {CAP_TOKENS}, so no budget can bind "
            f"it. Try the other value of models.{alias}.cap_field."
        )
    if reply["finish"] in ("length", "max_tokens"):
        return True, f"{alias} answers and honours the output cap."
    return True, f"{alias} answers. It stopped short of the output cap, so that went untested."


def _permit(conn: Connection, run: str, alias: str, seconds: float) -> str:
    # Pinned, so that no fall-back can answer in the model's place.
    return permits.issue(
        conn,
        run=run,
        payer=TREASURY,
        agent=None,
        lineage=None,
        cap=None,
        endpoints=[permits.Endpoint.MODELS],
        expires_at=now(conn) + seconds,
        label="probe",
        model=alias,
    ).token
