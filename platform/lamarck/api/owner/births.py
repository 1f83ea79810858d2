from fastapi import APIRouter
from pydantic import Field

from lamarck.api.bodies import Body, Text
from lamarck.mutation.settings import Operator
from lamarck.owner.agents import AgentReport
from lamarck.owner.births import BirthActions, MutationReport, OperatorReport, Original
from lamarck.owner.files import EncodedFile, decoded
from lamarck.population.births.order import Order
from lamarck_ledger.dollars import Dollars


class Spawn(Body):
    name: Text
    files: dict[str, EncodedFile] = Field({}, description="Laid over what it would be born with.")
    seed: Dollars | None = None
    parent: Text | None = Field(None, description="Makes a child, paid for by this agent.")
    style: Text | None = None
    source: Text | None = Field(None, description="Makes a founder from this agent's genome.")
    version: Text | None = Field(None, description="Makes a founder from this version.")
    champion: bool = Field(False, description="Makes a founder from the champion's genome.")
    mutate: bool = False
    operator: Operator | None = Field(None, description="Mutate with this operator alone.")
    random_seed: int | None = Field(None, ge=0, lt=2**32)

    def order(self) -> Order:
        return Order(
            "owner",
            name=self.name,
            parent=self.parent,
            files=decoded(self.files),
            style=self.style,
            seed=self.seed,
            mutate=self.mutate,
            operator=self.operator,
            random_seed=self.random_seed,
        )

    def original(self) -> Original:
        return Original(self.source, self.version, self.champion)


class SpawnMany(Spawn):
    count: int


def routes(births: BirthActions) -> APIRouter:
    router = APIRouter(tags=["births"])

    @router.post("/agents", status_code=201)
    async def spawn(body: Spawn) -> AgentReport:
        """Make a founder or a child, of exactly this name."""
        return await births.spawn(body.order(), body.original())

    @router.post("/founders", status_code=201)
    async def spawn_many(body: SpawnMany) -> list[AgentReport]:
        """Make founders named NAME-1 to NAME-count."""
        return await births.spawn_many(body.order(), body.original(), body.count)

    @router.get("/mutations")
    async def list_operators() -> list[OperatorReport]:
        """Each mutation operator's record."""
        return await births.operators()

    @router.get("/agents/{name}/mutations")
    async def list_mutations(name: str) -> list[MutationReport]:
        """What was tried at this agent's birth."""
        return await births.mutations_of(name)

    return router
