"""Finds the version that a name stands for."""

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.gates import champion, docket
from lamarck.gates.evidence import Version
from lamarck.genomes import versions
from lamarck.genomes.versions import Change
from lamarck_ledger.errors import NotFound

CHAMPION = "champion"
_TRIAL = "trial:"


def version_named(conn: Connection, name: str) -> Version:
    """An agent as it is now, `champion`, `trial:N` for that trial's candidate, or a version id."""
    if records.is_taken(conn, name):
        return Version(name=name, commit=versions.head(conn, name).commit)
    if name == CHAMPION:
        if (commit := champion.current(conn)) is None:
            raise NotFound("There is no champion: nothing has been promoted.")
        return Version(name=name, commit=commit)
    if name.startswith(_TRIAL) and (number := name.removeprefix(_TRIAL)[:18]).isdecimal():
        return docket.get(conn, int(number)).candidate
    try:
        found = versions.by_commit(conn, name)
    except NotFound:
        raise NotFound(
            f"No one agent or version is named {name!r:.80}. `lamarck ls` lists the agents."
        ) from None
    return Version(name=f"{found.agent}@{found.commit[:8]}", commit=found.commit)


def incumbent(conn: Connection, rival: str | None = None) -> Version | None:
    """The champion. Before there is one: the founder of the rival's lineage, or the colony's
    first, as it was born."""
    if commit := champion.current(conn):
        return Version(name=CHAMPION, commit=commit)
    agents = records.listing(conn)
    if not agents:
        return None
    agent = (rival or "").partition("@")[0]
    founder = next((each.lineage for each in agents if each.name == agent), agents[0].name)
    birth = versions.history(conn, founder, Change.BIRTH)[-1]
    return Version(name=f"{founder} at birth", commit=birth.commit)
