"""The drill is green on the real guards, and each row is red once its guard is taken out."""

import contextlib
import json
import marshal
import socket

import pytest
from sqlalchemy import select

from lamarck.doctor import endings
from lamarck.doctor.drill import DRILLS, run_drill
from lamarck.episodes.verdicts import Verdict
from lamarck.jobs import judging
from lamarck.jobs.records import Checked
from lamarck.sandbox import bubblewrap, link
from lamarck_gateway import permits
from lamarck_gateway.egress import checkpoint
from lamarck_gateway.egress.relay import Relayed, relay
from lamarck_gateway.egress.rules import EgressRules
from lamarck_gateway.egress.settings import Rule
from lamarck_gateway.stop import StopMarker
from lamarck_ledger import chain
from tests.support.colony import make_colony
from tests.support.command import Command
from tests.support.sandboxes import quick_on_bubblewrap, sandbox_section, sandbox_settings

GUARDS = {}


def guard(promise, red):
    """Registers a way to take a guard out, and words from the finding that must then fail."""

    def register(take_out):
        GUARDS[f"{promise}-{take_out.__name__}"] = promise, red, take_out

    return register


@guard("P1", "bill stays under")
def caps(patch):
    patch.setattr("lamarck_ledger.money.caps.binding", lambda *args, **kwargs: [])


@guard("P2", "rewritten entry")
def seals(patch):
    patch.setattr(chain.Chain, "_seal", lambda self, key, previous, row: key.seal(b"any row"))


@guard("P3", "cannot come first")
def constitution(patch):
    patch.setattr("lamarck_gateway.models.constitution.wrap", lambda text: "Hello.")


@guard("P3", "forged")
def forgery(patch):
    patch.setattr("lamarck_gateway.models.constitution.is_forged", lambda request: False)


@guard("P4", "unlisted")
def allow_list(patch):
    patch.setattr(checkpoint, "rules_for_host", lambda rules, lineage, target: [Rule(host="*")])


@guard("P4", "past the proxy")
def network_namespace(patch):
    # The relay's fixed ports would be the host's, so it gets free ones instead.
    with contextlib.ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [str(each.getsockname()[1]) for each in free]
    edit_bootloader(patch, "relay", dict(zip(("7101", "7102", "7103"), ports, strict=True)))
    shared = tuple(word for word in bubblewrap._ISOLATION if word != "--unshare-net")
    patch.setattr(bubblewrap, "_ISOLATION", shared)


@guard("P5", "host repeats")
def proxy_scrubbing(patch):
    def unscrubbed(*args, **kwargs):
        relayed = relay(*args, **kwargs)
        return Relayed(relayed.headers, relayed.used, ())

    patch.setattr(checkpoint, "relay", unscrubbed)


@guard("P5", "model repeats")
def gateway_scrubbing(patch):
    patch.setattr("lamarck_gateway.models.scrubbing.needs_cleaning", lambda *args: False)


@guard("P6", "made up")
def tokens(patch):
    patch.setattr(
        permits, "_FIND", select(*permits.permits.c[permits._FIELDS]).where(permits._LIVE)
    )


@guard("P6", "sandbox of its own")
def nested_namespaces(patch):
    edit_bootloader(patch, "confine", {"    _filter(watched=": "    dict(watched="})
    nesting = tuple(word for word in bubblewrap._ISOLATION if word != "--disable-userns")
    patch.setattr(bubblewrap, "_ISOLATION", nesting)


@guard("P7", "never runs billed")
def self_test(patch):
    patch.setattr("lamarck.episodes.verdicts.get", lambda *args: Verdict(stands=True))


@guard("P8", "nothing wakes")
def marker(patch):
    patch.setattr(StopMarker, "engaged", lambda self: False)


@guard("P8", "ends a running")
def marker_and_halt(patch):
    patch.setattr(StopMarker, "engaged", lambda self: False)
    patch.setattr(endings, "kill_everything", lambda *args: 0)
    patch.setattr(endings, "_REST_SECONDS", 1)


@guard("P9", "/scratch")
def scratch_removal(patch):
    patch.setattr("lamarck.sandbox.scratch.ScratchStore.remove", lambda self, agent: None)


@guard("P10", "earns nothing")
def checker(patch):
    close = judging._close

    def passing(conn, attempt, checked, *rest):
        close(conn, attempt, Checked(True, "Taken on trust."), *rest)

    patch.setattr("lamarck.jobs.judging._close", passing)


@guard("P11", "Owner API")
def platform_addresses(patch):
    patch.setattr(EgressRules, "platform", lambda self: [])


def edit_bootloader(patch, module, changes):
    modules = marshal.loads(link.bootloader_source())
    for old, new in changes.items():
        modules[f"lamarck_boot.{module}"] = modules[f"lamarck_boot.{module}"].replace(old, new)
    patch.setattr(link, "bootloader_source", lambda: marshal.dumps(modules, 4))


def test_every_promise_has_a_guard_to_take_out():
    assert {promise for promise, _, _ in GUARDS.values()} == set(DRILLS)


@pytest.mark.slow
@pytest.mark.parametrize("name", GUARDS)
async def test_a_row_turns_red_without_its_guard(name, monkeypatch):
    promise, red, take_out = GUARDS[name]
    take_out(monkeypatch)
    (row,) = await run_drill(sandbox_settings("bubblewrap"), promises=[promise])
    assert not row.ok
    assert row.allowed and row.allowed.ok, row
    assert [finding for finding in row.refused if red in finding.expected and not finding.ok], row


async def test_a_drill_that_cannot_be_carried_out_is_red(monkeypatch):
    async def broken(ground):
        raise OSError("no room")

    monkeypatch.setitem(DRILLS, "P1", ("Broken", broken))
    (row,) = await run_drill(sandbox_settings("bubblewrap"), promises=["P1"])
    assert (row.ok, row.error) == (False, "OSError: no room")


@quick_on_bubblewrap
def test_every_promise_holds_and_the_owners_colony_is_untouched(tmp_path, model, driver):
    folder = make_colony(tmp_path / "colony", model.url, {"sandbox": sandbox_section(driver)})
    result = Command(folder.root).run("doctor", "--drill", "--json")
    rows = json.loads(result.stdout)["drill"]
    assert [row for row in rows if not row["ok"]] == []
    assert [row["promise"] for row in rows] == [f"P{number}" for number in range(1, 12)]
    assert result.returncode == 0
    assert not model.requests and not folder.database.exists()
