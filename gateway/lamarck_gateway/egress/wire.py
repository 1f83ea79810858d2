"""What the proxy's process and the server say to each other.

Each connection from a sandbox has a socket of its own to the server. When either side closes
that socket, the connection is cut. HTTP's bytes travel as Latin-1 text, which keeps them exact.
"""

import asyncio
import struct
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from lamarck_gateway.egress.refusal import Reason

type Headers = tuple[tuple[str, str], ...]

_LENGTHS = struct.Struct(">II")
_MAX_MESSAGE_BYTES = 2**24
_MAX_BODY_BYTES = 2**30


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class Question(_Message):
    """May I open this tunnel, read this request's body, or send this request (body attached)?"""

    kind: Literal["tunnel", "upload", "request"]
    token: str = Field(repr=False)
    method: str
    tls: bool
    host: str
    port: int
    path: str = ""
    headers: Headers = ()
    server_name: str | None = None
    body_bytes: int = 0


class Progress(_Message):
    kind: Literal["progress"] = "progress"
    received_bytes: int


class Finished(_Message):
    """The end of an approved request. `received_bytes` is what no Progress has told of."""

    kind: Literal["finished"] = "finished"
    received_bytes: int
    status: int | None
    complete: bool
    failure: Reason | None


class Refusal(_Message):
    kind: Literal["refusal"] = "refusal"
    reason: Reason
    message: str


class Proceed(_Message):
    kind: Literal["proceed"] = "proceed"
    run: str
    max_request_bytes: int


class Route(_Message):
    """Where to connect. Requests share a connection only while their routes are equal."""

    host: str
    port: int
    addresses: tuple[str, ...]
    tls: bool
    ca_file: str | None
    ca_changed_at: float | None


class Approval(_Message):
    kind: Literal["approval"] = "approval"
    route: Route
    headers: Headers = Field(repr=False)
    scrub: tuple[str, ...] = Field(repr=False)
    max_reply_bytes: int


type Message = Question | Progress | Finished | Refusal | Proceed | Approval

_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[
        Question | Progress | Finished | Refusal | Proceed | Approval, Field(discriminator="kind")
    ]
)


def send(writer: asyncio.StreamWriter, message: Message, body: bytes = b"") -> None:
    if not writer.is_closing():
        encoded = message.model_dump_json().encode()
        writer.write(_LENGTHS.pack(len(encoded), len(body)) + encoded + body)


async def receive(reader: asyncio.StreamReader) -> tuple[Message, bytes]:
    """Raises EOFError or OSError once the other side has gone, and ValueError for nonsense."""
    message_bytes, body_bytes = _LENGTHS.unpack(await reader.readexactly(_LENGTHS.size))
    if message_bytes > _MAX_MESSAGE_BYTES or body_bytes > _MAX_BODY_BYTES:
        raise ValueError("The message is too large.")
    message = _MESSAGE.validate_json(await reader.readexactly(message_bytes))
    return message, await reader.readexactly(body_bytes)
