"""What every request body must satisfy."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def storable(text: str) -> str:
    """JSON can carry NUL and half a surrogate pair, which databases refuse."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


Text = Annotated[str, AfterValidator(storable)]


class BodyLimit:
    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = app
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_bytes:
                raise HTTPException(413, f"A request may be at most {self._max_bytes:,} bytes.")
            return message

        await self._app(scope, counted, send)
