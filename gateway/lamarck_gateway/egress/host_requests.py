"""An agent's request for a host. It lands in the owner's inbox and changes nothing."""

from sqlalchemy import Connection

from lamarck_gateway.egress.providers import is_provider
from lamarck_gateway.secrets.hosts import HostPattern
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger import flags
from lamarck_ledger.errors import Conflict, LamarckError

KIND = "egress.host_wanted"
MAX_OPEN_PER_AGENT = 20
MAX_REASON_CHARACTERS = 1000


def ask_for_host(conn: Connection, agent: str, host: str, reason: str, redactor: Redactor) -> int:
    """Returns the flag's id. Its text is the host, a line break, and the agent's reason."""
    try:
        pattern = HostPattern.parse(redactor.redact(host))
    except ValueError as error:
        raise LamarckError(str(error)) from None
    if is_provider(pattern.host):
        raise Conflict(f"{pattern} serves models, and no setting opens it.")
    waiting = flags.list_flags(conn, kinds=[KIND], agent=agent)
    for flag in waiting:
        if (flag.text or "").partition("\n")[0] == str(pattern):
            return flag.id
    if len(waiting) >= MAX_OPEN_PER_AGENT:
        raise Conflict(f"{MAX_OPEN_PER_AGENT} of your requests for hosts are still waiting.")
    # The summary enters the hash chain, so the agent's words stay out of it.
    return flags.raise_flag(
        conn,
        KIND,
        f"{agent} asks for a host. To grant it, add it to egress.allow.",
        agent=agent,
        text=f"{pattern}\n{redactor.redact(reason)[:MAX_REASON_CHARACTERS]}",
    )
