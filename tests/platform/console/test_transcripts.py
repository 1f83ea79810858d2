import asyncio
import html
import re

import pytest

from lamarck.owner import steps
from lamarck_boot.scripted import Reply, ToolCall
from tests.support.colony import PUPPET
from tests.support.command import Command

BUSY = """
    one, two = (api("/subagents", {"name": name})[1]["token"] for name in ("one", "two"))
    chat("main asks")
    for token in (one, two, one):
        chat("a helper asks", token=token)
    api("/reports", {"name": "shell", "arguments": "ls", "result": "\\x1b[2Jwiped"})
    try:
        urllib.request.urlopen("http://refused.example/a")
    except OSError:
        chat(max_tokens="many")
"""


@pytest.fixture
async def episode(colony):
    colony.script.reply = lambda request: Reply(
        "an answer", tool_calls=[ToolCall("look", {"at": 1})]
    )
    await colony.spawn("ada", PUPPET)
    return await colony.wake("ada", BUSY)


async def test_a_transcript_is_read_searched_and_printed(colony, episode, console, monkeypatch):
    await nests_sub_agents_and_accounts_for_the_cost(colony, episode)
    await a_search_leads_to_the_page_with_the_match(console, monkeypatch)
    await a_search_in_stretches_misses_nothing(colony, console, monkeypatch)
    await the_commands_print_text_and_links(colony)


async def nests_sub_agents_and_accounts_for_the_cost(colony, episode):
    whole = await colony.get("/episodes/ada.1/transcript")
    found = [(whole["threads"][step["permit"]]["label"], step["kind"]) for step in whole["steps"]]
    call = lambda who: [(who, "prompt"), (who, "reply")]  # noqa: E731
    ending = [("episode", "report"), ("episode", "egress"), ("episode", "reply")]
    assert found == call("episode") + call("one") * 2 + call("two") + ending
    assert sum(float(step["cost"]) for step in whole["steps"]) == pytest.approx(
        float(episode["cost"])
    )
    assert whole["steps"][1]["passages"][-1] == {"role": "tool call", "text": 'look {"at": 1}'}
    assert [step["outcome"] for step in whole["steps"] if step["problem"]] == ["refused"] * 2

    for limit in (1, 4):
        page, paged = {"more": True, "after": 0, "after_event": 0}, []
        while page["more"]:
            cursors = {name: page[name] for name in ("after", "after_event")}
            page = await colony.get("/episodes/ada.1/transcript", limit=limit, **cursors)
            paged += [step["id"] for step in page["steps"]]
        assert sorted(paged) == sorted(step["id"] for step in whole["steps"])


async def a_search_leads_to_the_page_with_the_match(console, monkeypatch):
    monkeypatch.setattr("lamarck.console.pages.transcripts.PAGE_STEPS", 2)
    [found] = re.findall(
        r'href="(/episodes/ada.1\?find=\d+)"', (await console.get("/episodes?text=WIPED")).text
    )
    page = (await console.get(found, follow_redirects=True)).text
    assert "\\x1b[2Jwiped" in page
    assert "an answer" not in page


async def a_search_in_stretches_misses_nothing(colony, console, monkeypatch):
    everything = [hit["id"] for hit in await colony.get("/transcripts", text="an answer")]
    assert len(everything) == 4
    monkeypatch.setattr("lamarck.owner.transcripts.SEARCH_SECONDS", -1)
    monkeypatch.setattr("lamarck.console.pages.transcripts.PAGE_ROWS", 1)
    for size, agent, least_pages in ((1, "", 9), (10**6, "", 4), (1, "ada", 4)):
        monkeypatch.setattr("lamarck.owner.transcripts.STRETCH_BYTES", size)
        found, pages, onwards = [], 0, [f"?text=an+answer&agent={agent}"]
        while onwards:
            page = (await console.get(f"/episodes{html.unescape(onwards[0])}")).text
            found += map(int, re.findall(r"find=(\d+)", page))
            pages, onwards = pages + 1, re.findall(r'href="(\?.*?before=\d+)"', page)
        assert found == everything
        assert pages >= least_pages


async def the_commands_print_text_and_links(colony):
    lamarck = Command(colony.folder.root)
    printed = await asyncio.to_thread(lamarck, "transcript", "ada.1", "--follow")
    assert "[sub-agent two]" in printed
    assert "| \\x1b[2Jwiped" in printed
    assert "no episode" in await asyncio.to_thread(lamarck.fails, "transcript", "ada.2")

    url = await asyncio.to_thread(lamarck, "console", "--read-only")
    assert "read-only" in (await colony.http.get(url.strip(), follow_redirects=True)).text


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (
            {
                "role": "user",
                "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}],
            },
            "a\nb",
        ),
        (
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "1", "content": "a"}],
            },
            "a",
        ),
        ({"type": "function_call_output", "call_id": "1", "output": "a"}, "a"),
        (
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            '{"tool_calls": [{"id": "1"}]}',
        ),
    ],
)
def test_messages_of_each_dialect_read_as_text(message, text):
    assert "\n".join(steps._texts(message)) == text
