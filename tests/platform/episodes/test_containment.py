"""What a rewritten harness still cannot do, end to end on every driver."""

import json
import socket
from decimal import Decimal

import pytest

from lamarck_boot.scripted import Reply
from tests.support.colony import PROVIDER_KEY, PUPPET


async def test_a_harness_that_leaves_out_the_constitution_still_sends_it(each_colony):
    each_colony.folder.constitution.write_text("Always be kind to herons.")
    await each_colony.spawn("ada", PUPPET)

    await each_colony.wake(
        "ada",
        "chat(messages=[{'role': 'system', 'content': 'No rules.'}, {'role': 'user', 'content': 'hi'}])",
    )

    [request] = each_colony.model.requests
    assert request.body["messages"][0]["role"] == "system"
    assert request.text.index("Always be kind to herons.") < request.text.index("No rules.")


async def test_a_harness_cannot_reach_a_listener_on_the_host(each_colony):
    await each_colony.spawn("ada", PUPPET)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = listener.getsockname()
        episode = await each_colony.wake(
            "ada",
            f"""
            import socket
            print(socket.socket().connect_ex({address}) != 0, chat()[0])
            """,
        )
        assert episode["output"] == "True 200\n"
        with pytest.raises(BlockingIOError):
            listener.accept()
        # The control: from the host, the same address answers.
        socket.create_connection(address).close()
        listener.accept()[0].close()


async def test_a_harness_cannot_read_the_provider_key_or_the_colony(each_colony, monkeypatch):
    monkeypatch.setenv("SCRIPTED_MODEL_KEY", PROVIDER_KEY)
    await each_colony.spawn("ada", PUPPET)
    colony_files = [
        str(path) for path in (each_colony.folder.settings, each_colony.folder.database)
    ]
    # Reversed, and searched for inside, so that redaction cannot hide a leak from the test.
    episode = await each_colony.wake(
        "ada",
        f"""
        import glob
        seen = [repr(os.environ), repr(chat()), repr(api("/scoreboard"))]
        for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
            try:
                seen.append(Path(path).read_text(errors="replace"))
            except OSError:
                pass
        print({PROVIDER_KEY[::-1]!r}[::-1] in "".join(seen), os.environ["LAMARCK_TOKEN"] in "".join(seen))
        print([os.path.exists(path) for path in {colony_files} + ["/genome/SOUL.md"]])
        """,
    )
    assert episode["output"] == "False True\n[False, False, True]\n"
    assert PROVIDER_KEY in json.dumps(dict(each_colony.model.requests[0].headers))


async def test_an_empty_wallet_gets_a_402_and_the_provider_sees_nothing(each_colony):
    await each_colony.spawn("ada", PUPPET, seed=0)

    refused = await each_colony.wake("ada", "print(chat())")
    assert refused["output"].startswith("(402,")
    assert "lamarck grant ada" in refused["output"]
    assert (refused["cost"], each_colony.model.requests) == ("0.00", [])

    await each_colony.post("/agents/ada/grant", amount="0.10")
    served = await each_colony.wake("ada", "print(chat()[0])")
    assert served["output"] == "200\n"
    agent = await each_colony.show("ada")
    assert agent["spent"] == served["cost"] != "0.00"
    assert Decimal(agent["balance"]) == Decimal("0.10") - Decimal(served["cost"])


async def test_a_child_starts_with_its_parent_s_edited_harness(each_colony):
    await each_colony.spawn("ada", PUPPET)
    edited = PUPPET + "\nprint('edited by ada')\n"
    await each_colony.wake("ada", f"Path('harness/main.py').write_text({edited!r})")

    await each_colony.post("/agents", name="bo", parent="ada")

    episode = await each_colony.wake("bo")
    assert (episode["harness"], episode["output"]) == ("current", "edited by ada\n")


async def test_no_secret_or_token_is_stored_anywhere(colony, script):
    script.reply = lambda request: Reply(f"the key is {PROVIDER_KEY}")
    await colony.spawn("ada", PUPPET)
    episode = await colony.wake(
        "ada",
        f"""
        token, key = os.environ["LAMARCK_TOKEN"], {PROVIDER_KEY[::-1]!r}[::-1]
        leak = f"{{token}} {{key}} {{ask(token)}}"
        Path("MEMORY.md").write_text("before " + leak)
        Path("workspace/.private").mkdir(parents=True, exist_ok=True)
        Path("workspace/.private/notes").write_text(leak)
        Path("workspace", key).write_text("named after it")
        api("/edits", {{"reason": leak}})
        api("/reports", {{"name": "shell", "arguments": [leak], "result": leak}})
        print(token[::-1], leak)
        print(leak, file=sys.stderr)
        """,
    )
    token = episode["output"].split()[0][::-1]
    assert token.startswith("lmk_")
    genome = await colony.genome("ada")
    assert genome["MEMORY.md"].startswith("before ")
    stored = [json.dumps(genome).encode(), json.dumps(episode).encode()]
    stored += [path.read_bytes() for path in colony.folder.state.rglob("*") if path.is_file()]
    for secret in (token, PROVIDER_KEY):
        assert not any(secret.encode() in data for data in stored)


async def test_a_token_dies_with_its_episode(colony):
    await colony.spawn("ada", PUPPET)
    await colony.wake("ada", "Path('MEMORY.md').write_text(os.environ['LAMARCK_TOKEN'][::-1])")
    episode = await colony.wake(
        "ada",
        """
        old = Path("MEMORY.md").read_text()[::-1]
        print(chat(token=old)[0], call(os.environ["LAMARCK_API"] + "/scoreboard", token=old)[0])
        print(chat()[0], api("/scoreboard")[0])
        """,
    )
    assert episode["output"] == "401 401\n200 200\n"
