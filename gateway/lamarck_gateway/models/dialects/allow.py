"""Allow-lists for requests. A check returns the value to forward, or raises NotAllowed."""

from collections.abc import Callable, Mapping
from typing import Any

from lamarck_gateway.models.refusal import Json, Refusal

type Check = Callable[[Any], Any]

MAX_ITEMS = 20_000


class NotAllowed(Exception):
    def __init__(self, reason: str, *, flagged: bool = False) -> None:
        self.reason = reason
        self.flagged = flagged
        self.path = ""


def checked(check: Check, body: Json) -> Json:
    try:
        return dict(check(body))
    except NotAllowed as error:
        field = error.path.removeprefix(".")
        flag = "constitution_attack" if error.flagged else None
        message = f"`{field}` {error.reason}."
        raise Refusal(400, "field_not_allowed", message, param=field, flag=flag) from None


def _typed(kinds: tuple[type, ...], name: str) -> Check:
    def check(value: Any) -> Any:
        if type(value) not in kinds:
            raise NotAllowed(f"must be {name}")
        return value

    return check


text = _typed((str,), "a string")
boolean = _typed((bool,), "true or false")
number = _typed((int, float), "a number")
any_object = _typed((dict,), "an object")


def dropped(_: Any) -> None:
    """Accepted, since clients commonly send it, but not forwarded."""


def whole(low: int, high: int = 2**63 - 1) -> Check:
    def check(value: Any) -> int:
        if type(value) is not int or not low <= value <= high:
            raise NotAllowed(f"must be a whole number from {low:,} to {high:,}")
        return value

    return check


def one_of(*choices: str, forward: bool = True) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise NotAllowed(f"must be one of {', '.join(choices)}")
        return value if forward else None

    return check


def server_state(value: Any) -> None:
    if value and value != "disabled":
        raise NotAllowed(
            "is not allowed: it lets the provider add unseen input or drop the constitution. "
            "Send the whole conversation in each request",
            flagged=True,
        )


def inline_image(value: Any) -> str:
    head, found, _ = text(value)[:64].partition(";base64,")
    if not (found and head in {f"data:image/{kind}" for kind in ("png", "jpeg", "gif", "webp")}):
        raise NotAllowed("must be inline: data:image/png;base64,... (or jpeg, gif, webp)")
    return str(value)


def list_of(check_item: Check, limit: int = MAX_ITEMS) -> Check:
    def check(value: Any) -> list[Any]:
        if type(value) is not list or len(value) > limit:
            raise NotAllowed(f"must be a list of at most {limit:,} items")
        kept: list[Any] = []
        try:
            kept.extend(map(check_item, value))
        except NotAllowed as error:
            error.path = f"[{len(kept)}]{error.path}"
            raise
        return kept

    return check


def text_or(otherwise: Check) -> Check:
    return lambda value: value if type(value) is str else otherwise(value)


def fields(*required: str, **allowed: Check) -> Check:
    """An object with only these fields. A null counts as absent, as the SDKs write it."""

    def check(value: Any) -> Json:
        any_object(value)
        kept = {}
        name = ""
        try:
            for name, item in value.items():
                if item is None:
                    continue
                if name not in allowed:
                    raise NotAllowed("is not a field that the gateway allows")
                if (item := allowed[name](item)) is not None:
                    kept[name] = item
            for name in required:
                if name not in kept:
                    raise NotAllowed("is required")
        except NotAllowed as error:
            error.path = f".{name:.80}{error.path}"
            raise
        return kept

    return check


def by(tag: str, kinds: Mapping[str, Check], default: str | None = None) -> Check:
    """An object whose `tag` field chooses its check."""

    def check(value: Any) -> Any:
        kind = any_object(value).get(tag) or default
        if type(kind) is not str or kind not in kinds:
            error = NotAllowed(f"is {kind!r:.80}, and the gateway allows only {', '.join(kinds)}")
            error.path = f".{tag}"
            raise error
        return kinds[kind](value)

    return check
