"""OpenAI's embeddings. They take no instructions, so there is no place for a constitution."""

from typing import Any

from lamarck_gateway.models.dialects import allow, base
from lamarck_gateway.models.dialects.base import Tally
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.refusal import Json
from lamarck_gateway.models.settings import ModelSettings

_TOKEN = allow.whole(0, 2**32)
_TEXT_OR_TOKENS = allow.text_or(allow.list_of(_TOKEN))


def _input(value: Any) -> Any:
    return _TOKEN(value) if type(value) is int else _TEXT_OR_TOKENS(value)


_REQUEST = allow.fields(
    "model",
    "input",
    model=allow.text,
    input=allow.text_or(allow.list_of(_input)),
    dimensions=allow.whole(1),
    encoding_format=allow.one_of("float", "base64"),
    user=allow.dropped,
)


class Embeddings(base.Dialect):
    name = "embeddings"
    path = "/embeddings"

    def check(self, body: Json) -> Json:
        return allow.checked(_REQUEST, body)

    def lead(self, body: Json, lead: str | None) -> Json:
        return body

    def conversation(self, body: Json) -> list[Json]:
        inputs = body["input"] if isinstance(body["input"], list) else [body["input"]]
        return [{"role": "user", "content": str(one)} for one in inputs]

    def output_asked(self, body: Json) -> int | None:
        return 0

    def address(self, body: Json, model: ModelSettings, output_tokens: int) -> Json:
        return body | {"model": model.name}

    def read_whole(self, reply: Json, tally: Tally) -> None:
        tally.finish = f"{len(reply['data'])} vectors"

    def tokens(self, usage: Json) -> Tokens:
        return Tokens(base.count(usage, "prompt_tokens"), 0)
