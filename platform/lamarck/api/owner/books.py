from fastapi import APIRouter

from lamarck.api.owner.paging import Cursor, Limit
from lamarck.owner.books import Books
from lamarck_ledger.money.export import entry_record
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.verify import Verification


def routes(books: Books) -> APIRouter:
    router = APIRouter(prefix="/ledger", tags=["money"])

    @router.get("/entries")
    async def list_entries(
        agent: str | None = None,
        lineage: str | None = None,
        run: str | None = None,
        kind: Kind | None = None,
        before: Cursor = None,
        limit: Limit = 100,
    ) -> list[dict[str, object]]:
        """Newest first, with the fields of the export. Pass the last `id` as `before` for more."""
        found = await books.entries(
            limit=limit, before=before, agent=agent, lineage=lineage, run=run, kind=kind
        )
        return [dict(entry_record(entry)) for entry in found]

    @router.get("/verify")
    async def verify_ledger() -> Verification:
        """Replay the ledger and the audit trail against their hash chains."""
        return await books.verify()

    return router
