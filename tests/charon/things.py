"""Resources that are real files, with a destroyer that can be told to misbehave."""

import asyncio

from lamarck_charon import registry
from lamarck_charon.destroyer import Found


class Files:
    def __init__(self, folder, order=None, *, goes_last=False):
        folder.mkdir(exist_ok=True)
        self.folder, self.goes_last = folder, goes_last
        self.order = [] if order is None else order
        self.faults = {}

    def make(self, db, ref, agent="ada", depends_on=()):
        terms = {"kind": self.folder.name, "ref": ref, "agent": agent, "depends_on": depends_on}
        resource_id = db.write_sync(registry.register, **terms)
        (self.folder / ref).touch()
        return resource_id

    def left(self):
        return sorted(path.name for path in self.folder.iterdir())

    async def destroy(self, resource):
        self.order.append(resource.ref)
        fault = self.faults.get(resource.ref)
        if fault == "raises":
            raise OSError("device is busy")
        if fault == "hangs":
            await asyncio.Event().wait()
        if fault != "lies":
            (self.folder / resource.ref).unlink(missing_ok=True)

    async def exists(self, resource):
        if self.faults.get(resource.ref) == "cannot tell":
            raise OSError("cannot tell")
        return (self.folder / resource.ref).exists()


class ListedFiles(Files):
    async def existing(self):
        return [Found(ref) for ref in self.left()]
