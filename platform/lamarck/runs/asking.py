"""The platform's own model calls. They pass through the gateway, and the treasury pays."""

import secrets

import aiohttp
from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.sandbox.spec import Locator
from lamarck.settings.live import LiveSettings
from lamarck_gateway import permits
from lamarck_gateway.permits import Endpoint
from lamarck_ledger.db import Database, now
from lamarck_ledger.errors import LamarckError
from lamarck_ledger.money.accounts import TREASURY


class NoAnswer(LamarckError):
    """The model was refused, failed, or said nothing."""


class EmptyAnswer(NoAnswer):
    """The call was served, and held no text."""


class Asker:
    def __init__(self, db: Database, settings: LiveSettings, gateway: Locator) -> None:
        self._db = db
        self._settings = settings
        self._gateway = gateway

    async def ask(
        self,
        purpose: str,
        instructions: str,
        material: str,
        *,
        model: str | None = None,
        max_tokens: int = 1000,
        timeout_seconds: float = 120,
        run: str | None = None,
        sealed: bool = False,
    ) -> str:
        """`instructions` are the platform's; anything that an agent wrote goes in `material`.

        Name the `run` to read its cost afterwards. Of a `sealed` call no text is stored.
        """
        revision = await self._settings.last_valid()
        request = {
            "model": model or revision.settings.default_alias,
            "max_tokens": max_tokens,
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": material},
            ],
        }
        run = run or f"{purpose}-{secrets.token_hex(6)}"
        host, port = await self._gateway()
        cap = revision.economy.episode_cap
        token = await self._db.write(_permit, run, purpose, cap, timeout_seconds, sealed)
        try:
            async with aiohttp.request(
                "POST",
                f"http://{host}:{port}/v1/chat/completions",
                json=request,
                headers={"Authorization": f"Bearer {token}"},
                timeout=aiohttp.ClientTimeout(total=timeout_seconds),
            ) as response:
                reply = await response.json()
            if not response.ok:
                raise NoAnswer(f"The model was not reached: {reply['error']['message']}")
            text = reply["choices"][0]["message"]["content"]
        except (aiohttp.ClientError, TimeoutError, LookupError, TypeError, ValueError) as error:
            raise NoAnswer(f"The model gave no answer: {error!r}") from None
        finally:
            await self._db.write(permits.revoke_run, run)
        if not isinstance(text, str) or not text.strip():
            raise EmptyAnswer("The model's answer was empty.")
        return text


def object_in[T: BaseModel](reply: str, shape: type[T]) -> T | None:
    """The JSON object in a reply, whatever words or fences are around it."""
    try:
        return shape.model_validate_json(reply[reply.index("{") : reply.rindex("}") + 1])
    except ValueError:
        return None


def _permit(
    conn: Connection, run: str, purpose: str, cap: int, seconds: float, sealed: bool
) -> str:
    return permits.issue(
        conn,
        run=run,
        payer=TREASURY,
        agent=None,
        lineage=None,
        cap=cap,
        endpoints=[Endpoint.MODELS],
        expires_at=now(conn) + seconds,
        sealed=sealed,
        label=purpose,
        constitution=False,
    ).token
