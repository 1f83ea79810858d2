"""Reading, comparing and restoring versions of a genome."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection

from lamarck.agents import inbox, records
from lamarck.agents.turns import Turns
from lamarck.episodes import log, verdicts
from lamarck.genomes import custody, layout, repository, template, versions
from lamarck.genomes.store import Genome, Genomes
from lamarck.genomes.versions import Change, Version
from lamarck.population.births import overlay
from lamarck.settings.live import LiveSettings
from lamarck_boot.tree import File, Tree
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger import events, flags
from lamarck_ledger.db import Database
from lamarck_ledger.errors import Conflict, NotFound


class VersionReport(BaseModel):
    version: str
    number: int
    agent: str
    kind: Change
    summary: str
    reason: str | None
    """The agent's own words."""
    episode: str | None
    harness_hash: str
    stands: bool | None
    """Whether its harness passed the self-test and has not failed since. Null when untested."""
    failure: str | None
    at: float


def _report(conn: Connection, version: Version) -> VersionReport:
    verdict = verdicts.get(conn, version.agent, version.harness_hash)
    edit = version.kind in (Change.EDIT, Change.PROPOSAL)
    return VersionReport(
        version=version.commit,
        number=version.id,
        reason=log.get(conn, version.episode).edit_reason if edit and version.episode else None,
        stands=verdict.stands if verdict else None,
        failure=verdict.cause if verdict and not verdict.stands else None,
        **vars(version),
    )


@dataclass(frozen=True)
class GenomeActions:
    db: Database
    genomes: Genomes
    turns: Turns
    settings: LiveSettings
    redactor: Callable[[], Redactor]

    async def history(
        self, name: str, *kinds: Change, limit: int, before: int | None = None
    ) -> list[VersionReport]:
        def read(conn: Connection) -> list[VersionReport]:
            records.get(conn, name)
            found = versions.history(conn, name, *kinds, limit=limit, before=before)
            return [_report(conn, version) for version in found]

        return await self.db.read(read)

    async def at(self, name: str, version: str | None = None) -> Genome:
        """The present genome, or a version of this agent's or of any other's."""
        if version is None:
            return await self.genomes.head(name)
        await self.db.read(records.get, name)
        return await self.genomes.at((await self.db.read(versions.by_commit, version)).commit)

    async def files(self, name: str, version: str | None = None) -> Tree:
        return (await self.at(name, version)).files

    async def file(self, name: str, path: str, version: str | None = None) -> File:
        files = await self.files(name, version)
        if path not in files:
            raise NotFound(f"{name}'s genome has no file {path!r:.200}.")
        return files[path]

    async def diff(self, name: str, against: str, version: str | None = None) -> str:
        """`against` is birth, parent, previous, last-good, reference, an agent or a version."""
        genome = await self.at(name, version)
        return await asyncio.to_thread(
            repository.diff, await self.baseline(name, genome, against), genome.files
        )

    async def revert(self, name: str, version: str, *, harness_only: bool = False) -> VersionReport:
        """A new version with the old one's files. What is append-only or the platform's stays."""
        old = await self.at(name, version)
        async with self.turns.of(name):
            head = await self.genomes.head(name)
            if harness_only:
                harness = layout.inside(old.files, layout.HARNESS)
                files = layout.with_folder(head.files, layout.HARNESS, harness)
            else:
                last_good = layout.inside(head.files, layout.LAST_GOOD)
                files = layout.with_folder(old.files, layout.LAST_GOOD, last_good)
                for path in (*layout.APPEND_ONLY, layout.ANCESTRY):
                    files = layout.with_file(files, path, layout.content(head.files, path))
            what = "harness" if harness_only else "genome"
            return await self._install(
                name, head, files, f"Restore the {what} of {old.commit[:10]}"
            )

    async def approve(self, name: str, version: str | None = None) -> VersionReport:
        """Installs an edit that waits for the owner. It is self-tested like any other."""
        await self.db.read(records.get_living, name)
        proposed = await self.db.read(versions.history, name, Change.PROPOSAL, limit=1)
        waiting = await self.db.read(flags.list_flags, kinds=["proposal"], agent=name)
        if not proposed or not waiting:
            raise Conflict(f"{name} has no edit that waits for you.")
        if version is not None and (await self.at(name, version)).commit != proposed[0].commit:
            raise Conflict(f"{name} has proposed {proposed[0].commit[:10]} since. Read that first.")
        installed = await self.revert(name, proposed[0].commit, harness_only=True)
        await self.db.write(flags.resolve, waiting[0].id)
        return installed

    async def put(self, name: str, files: Tree) -> VersionReport:
        """Lays files over the genome, and deletes none. Append-only files keep their old lines."""
        if layout.inside(files, layout.PRIVATE):
            raise Conflict(f"Only the agent writes to {layout.PRIVATE}. Leave it out.")
        limits, redactor = (await self.settings.last_valid()).settings.sandbox, self.redactor()

        def merge(old: Tree) -> Tree:
            given = overlay.admitted(files, limits, redactor)
            harness = template.laid_over(
                layout.inside(old, layout.HARNESS), layout.inside(given, layout.HARNESS)
            )
            whole = template.laid_over(old, layout.with_folder(given, layout.HARNESS, harness))
            kept = custody.keep(old, whole, redactor).genome
            overlay.require_whole(kept, limits)
            return kept

        async with self.turns.of(name):
            head = await self.genomes.head(name)
            merged = await asyncio.to_thread(merge, head.files)
            if merged == head.files:
                raise Conflict(f"These files change nothing in {name}'s genome.")
            return await self._install(name, head, merged, "Put in the owner's files")

    async def upgrade(self, name: str) -> VersionReport:
        """Gives a living agent the reference harness that ships with this version of Lamarck."""
        async with self.turns.of(name):
            head = await self.genomes.head(name)
            files = layout.with_folder(head.files, layout.HARNESS, template.reference_harness())
            if files == head.files:
                raise Conflict(f"{name} already has the reference harness.")
            return await self._install(name, head, files, "Install the reference harness")

    async def _install(self, name: str, head: Genome, files: Tree, summary: str) -> VersionReport:
        draft = await self.genomes.draft(
            name, files, parent=head.commit, kind=Change.OWNER, summary=summary
        )

        def record(conn: Connection) -> VersionReport:
            records.get_living(conn, name)
            versions.add(conn, draft)
            # The owner asked for it, so a harness that failed once gets a fresh self-test.
            verdicts.forget(conn, name, draft.harness_hash)
            inbox.post(conn, name, "genome", f"The owner changed your genome: {summary}.")
            facts = {"version": draft.commit, "summary": summary}
            events.record(conn, "genome.changed", actor="owner", agent=name, facts=facts)
            return _report(conn, versions.head(conn, name))

        report = await self.db.write(record)
        await self.genomes.publish(draft)
        return report

    async def baseline(self, name: str, genome: Genome, against: str) -> Tree:
        if against == "reference":
            return layout.with_folder(genome.files, layout.HARNESS, template.reference_harness())
        if against == "last-good":
            if not (last_good := layout.inside(genome.files, layout.LAST_GOOD)):
                raise NotFound(f"{name} has no last good harness yet.")
            return layout.with_folder(genome.files, layout.HARNESS, last_good)
        if against in ("previous", "birth", "parent"):
            commit = genome.commit
            if against != "previous":
                commit = (await self.db.read(versions.history, name, Change.BIRTH))[-1].commit
            if against == "birth":
                return (await self.genomes.at(commit)).files
            before = await self.genomes.parent_of(commit)
            return (await self.genomes.at(before)).files if before else template.founder_genome({})
        if await self.db.read(records.is_taken, against):
            return await self.files(against)
        return await self.files(name, against)
