"""How many founders restore the floor under the population, and with what seed."""

from sqlalchemy import Connection

from lamarck.agents import records
from lamarck.population.births.seeds import least_seed
from lamarck.population.culls import holding
from lamarck.settings.live import Revision
from lamarck_ledger import flags
from lamarck_ledger.money.accounts import TREASURY, available

_FLAG = "refounding_failed"


def needed(conn: Connection, revision: Revision) -> int:
    """Before the first cull, and after a teardown, a small population is the owner's choice."""
    if not holding.have_begun(conn):
        return 0
    return max(0, revision.settings.population.floor - records.count_living(conn))


def afforded(conn: Connection, revision: Revision) -> tuple[int, int]:
    """The count and the seed. They take at most a quarter of what the treasury has left."""
    wanted, room = needed(conn, revision), max(0, available(conn, TREASURY)) // 4
    least = least_seed(revision)
    if count := min(wanted, room // least if least else wanted):
        flags.resolve_key(conn, _FLAG)
        return count, min(revision.economy.seed, room // count)
    if wanted and not flags.list_flags(conn, kinds=[_FLAG], limit=1):
        summary = (
            "Fewer agents live than population.min_alive, and the treasury is too low to seed a "
            "founder. Add to it with `lamarck set budget.total USD`."
        )
        flags.raise_flag(conn, _FLAG, summary, key=_FLAG)
    return 0, 0
