"""The official SDKs, unchanged, against the gateway."""

import json

import anthropic
import openai
import pytest

from lamarck_boot.scripted import Reply, ToolCall
from tests.support.gateway import CONSTITUTION, HELLO, PROVIDER_KEY

FULL = Reply("Let me look.", [ToolCall("look", {"at": "the sky"})], reasoning="Hmm, the sky.")
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII="
)


def assert_paid_and_seen(rig):
    assert rig.spent() == rig.billed() > 0
    assert not rig.open_holds()
    assert all(CONSTITUTION in request.text.split("\n")[1] for request in rig.provider.requests)
    reply = rig.entries()[1].data
    assert reply["text"] == FULL.text
    [call] = reply["tool_calls"]
    assert (call["name"], json.loads(call["arguments"])) == ("look", {"at": "the sky"})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["default", "claude"])
async def test_chat_completions_with_a_tool_round_trip(rig, model, stream):
    rig.reply = FULL
    chat = rig.openai().chat.completions
    tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
    if stream:
        async with chat.stream(model=model, messages=HELLO, tools=tools) as events:
            completion = await events.get_final_completion()
    else:
        completion = await chat.create(model=model, messages=HELLO, tools=tools)
    message = completion.choices[0].message
    assert (message.content, message.reasoning_content) == (FULL.text, FULL.reasoning)
    assert completion.choices[0].finish_reason == "tool_calls"
    [call] = message.tool_calls
    assert json.loads(call.function.arguments) == {"at": "the sky"}

    result = {"role": "tool", "tool_call_id": call.id, "content": "It is blue."}
    await chat.create(model=model, messages=[*HELLO, message, result], tools=tools)
    assert "It is blue." in rig.provider.requests[1].text
    assert_paid_and_seen(rig)


@pytest.mark.parametrize("stream", [False, True])
async def test_responses_with_a_tool_round_trip(rig, stream):
    rig.reply = FULL
    responses = rig.openai().responses
    tools = [{"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}]
    if stream:
        async with responses.stream(model="default", input="Hello", tools=tools) as events:
            response = await events.get_final_response()
    else:
        response = await responses.create(model="default", input="Hello", tools=tools)
    assert response.output_text == FULL.text
    call_id = response.output[-1].call_id
    result = {"type": "function_call_output", "call_id": call_id, "output": "It is blue."}
    await responses.create(model="default", input=[*HELLO, *response.output, result], tools=tools)
    assert "It is blue." in rig.provider.requests[1].text
    assert rig.provider.requests[0].body["store"] is False
    assert_paid_and_seen(rig)


@pytest.mark.parametrize("stream", [False, True])
async def test_messages_with_a_tool_round_trip(rig, stream):
    rig.reply = FULL
    messages = rig.anthropic().messages
    usual = {
        "model": "claude",
        "max_tokens": 4000,
        "tools": [{"name": "look", "input_schema": SCHEMA}],
    }
    usual["thinking"] = {"type": "enabled", "budget_tokens": 2000}
    if stream:
        async with messages.stream(messages=HELLO, **usual) as events:
            message = await events.get_final_message()
    else:
        message = await messages.create(messages=HELLO, **usual)
    thought, text, call = message.content
    assert (thought.thinking, text.text, call.input) == (
        FULL.reasoning,
        FULL.text,
        {"at": "the sky"},
    )

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "It is blue."}
    turns = [
        {"role": "assistant", "content": message.content},
        {"role": "user", "content": [result]},
    ]
    await messages.create(messages=[*HELLO, *turns], **usual)
    assert rig.provider.requests[1].body["messages"][1]["content"][0]["signature"] == "scripted"
    assert_paid_and_seen(rig)


async def test_the_provider_gets_its_own_key_and_model_name_and_never_the_token(rig):
    await rig.openai().chat.completions.create(model="default", messages=HELLO)
    await rig.anthropic().messages.create(model="claude", messages=HELLO, max_tokens=100)
    first, second = rig.provider.requests
    assert first.headers["authorization"] == f"Bearer {PROVIDER_KEY}"
    assert second.headers["x-api-key"] == PROVIDER_KEY
    assert (first.body["model"], second.body["model"]) == ("default-model", "claude-model")
    assert rig.token not in repr(rig.provider.requests)


async def test_inline_images_reach_every_dialect(rig):
    rig.configure({"default": {"image_tokens": 1500}, "claude": {"image_tokens": 1500}})
    rig.reply = Reply("A dot.", input_tokens=1500)
    url, client = f"data:image/png;base64,{PIXEL}", rig.openai()

    def showing(part):
        return [{"role": "user", "content": [part]}]

    for model in ("default", "claude"):
        part = {"type": "image_url", "image_url": {"url": url}}
        await client.chat.completions.create(model=model, messages=showing(part), max_tokens=10)
    part = {"type": "input_image", "image_url": url, "detail": "auto"}
    await client.responses.create(model="default", input=showing(part), max_output_tokens=16)
    part = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    await rig.anthropic().messages.create(model="claude", messages=showing(part), max_tokens=10)
    assert [PIXEL in json.dumps(request.body) for request in rig.provider.requests] == [True] * 4
    assert PIXEL not in repr(rig.entries())


async def test_chat_to_an_anthropic_model_sets_cache_breakpoints(rig):
    rig.reply = Reply("Yes", input_tokens=200, cache_read_tokens=150, cache_write_tokens=40)
    talk = [*HELLO, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Again"}]
    completion = await rig.openai().chat.completions.create(model="claude", messages=talk)
    body = rig.provider.requests[0].body
    blocks = [body["system"][-1], *[turn["content"][-1] for turn in body["messages"]]]
    assert ["cache_control" in block for block in blocks] == [True, True, False, True]
    assert completion.usage.prompt_tokens == 200
    assert completion.usage.prompt_tokens_details.cached_tokens == 150


async def test_embeddings_listing_and_counting(rig):
    client, claude = rig.openai(), rig.anthropic()
    vectors = await client.embeddings.create(model="default", input=["one", "two"])
    assert len(vectors.data) == 2
    assert [model.id async for model in client.models.list()] == ["default", "claude"]
    assert [model.id async for model in claude.models.list()] == ["default", "claude"]
    assert (await claude.models.retrieve("claude")).display_name == "claude-model"
    counted = await claude.messages.count_tokens(model="claude", messages=HELLO)
    also = await client.responses.input_tokens.count(model="default", input="Hello")
    assert rig.spent() == rig.billed() > 0
    served = await claude.messages.create(model="claude", messages=HELLO, max_tokens=100)
    assert counted.input_tokens == also.input_tokens == served.usage.input_tokens


@pytest.mark.parametrize("sdk", [openai, anthropic])
async def test_errors_are_the_sdks_own(rig, sdk):
    async def call(token=None, model="claude", **options):
        if sdk is openai:
            create = rig.openai(token, **options).chat.completions.create
        else:
            create = rig.anthropic(token, **options).messages.create
        return await create(model=model, messages=HELLO, max_tokens=100)

    with pytest.raises(sdk.AuthenticationError):
        await call("lmk_unknown")
    with pytest.raises(sdk.NotFoundError, match="default, claude"):
        await call(model="other")
    with pytest.raises(sdk.APIStatusError, match="lamarck grant") as refused:
        await call(rig.issue("pauper", "run-2").token, max_retries=3)
    assert refused.value.status_code == 402
    assert rig.statuses("run-2") == ["over_budget"]
    assert not rig.provider.requests

    for status, error in [
        (400, sdk.BadRequestError),
        (429, sdk.RateLimitError),
        (500, sdk.InternalServerError),
    ]:
        rig.reply = Reply("Provider's words", status=status)
        with pytest.raises(error, match="Provider's words"):
            await call()


@pytest.mark.parametrize("fault", [{"error_after_events": 4}, {"die_after_events": 4}])
async def test_a_stream_that_fails_raises_in_each_sdk(rig, fault):
    rig.reply = Reply("word " * 100, **fault)
    client, usual = rig.openai(), {"messages": HELLO, "stream": True, "max_tokens": 500}
    for error, opening in [
        (openai.APIError, lambda: client.chat.completions.create(model="default", **usual)),
        (openai.APIError, lambda: client.chat.completions.create(model="claude", **usual)),
        (
            openai.APIError,
            lambda: client.responses.create(model="default", input="Hi", stream=True),
        ),
        (anthropic.APIError, lambda: rig.anthropic().messages.create(model="claude", **usual)),
    ]:
        with pytest.raises(error, match="provider"):
            async for _ in await opening():
                pass
    assert rig.statuses() == ["provider_failed"] * 4
    assert rig.spent() >= rig.billed()
