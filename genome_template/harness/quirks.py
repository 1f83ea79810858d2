"""Providers differ in what they accept. Each quirk pairs a refusal with a change that meets it."""

from collections.abc import Callable

from wake import Json

Change = Callable[[Json], Json]


def without(option: str) -> Change:
    return lambda body: {key: value for key, value in body.items() if key != option}


def messages_without(field: str) -> Change:
    return lambda body: body | {"messages": [without(field)(each) for each in body["messages"]]}


def without_prefill(body: Json) -> Json:
    begun = body["messages"][-1]["role"] == "assistant"
    return body | {"messages": body["messages"][:-1]} if begun else body


def taking_turns(body: Json) -> Json:
    """A user message may follow only the system's or the model's."""
    messages = body["messages"][:1]
    for message in body["messages"][1:]:
        if message["role"] == "user" and messages[-1]["role"] in ("user", "tool"):
            messages.append({"role": "assistant", "content": "I will go on."})
        messages.append(message)
    return body | {"messages": messages}


QUIRKS: dict[str, Change] = {
    "temperature": without("temperature"),
    r"\bstop": without("stop"),
    r"\bstream\b": without("stream"),
    r"prefill|last role": without_prefill,
    r"role 'user' after|roles must alternate": taking_turns,
    r"thinking.{0,3}block": messages_without("thinking_blocks"),
    "reasoning_content": messages_without("reasoning_content"),
    "reasoning_details": messages_without("reasoning_details"),
}
