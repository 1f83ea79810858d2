from typing import Annotated

from fastapi import APIRouter, Form, Response

from lamarck.console.rendering import counted, link
from lamarck.console.view import MaybeAmount, MaybeText, Pages, Tab, Text, Tick, View
from lamarck.genomes import template
from lamarck.owner.births import BirthActions, Original
from lamarck.owner.colony import ColonyActions
from lamarck.population.births.order import Order
from lamarck_boot.tree import File


def pages(births: BirthActions, colony: ColonyActions) -> Pages:
    router = APIRouter()

    @router.get("/spawn")
    async def form(view: View) -> Response:
        return await view.page(
            "spawn.html", styles=template.styles(), economy=await colony.economy()
        )

    @router.post("/spawn")
    async def found(
        view: View,
        name: Text,
        count: Annotated[int, Form()] = 1,
        seed: MaybeAmount = None,
        start: MaybeText = None,
        source: MaybeText = None,
        soul: MaybeText = None,
    ) -> Response:
        """`start` is a style, or the champion."""
        original = Original(agent=source, champion=start == "champion")
        order = Order(
            "owner",
            name=name.strip(),
            seed=seed,
            style=None if original.champion else start,
            files={"SOUL.md": File(f"{soul}\n".encode())} if soul else {},
        )
        if count == 1:
            born = await births.spawn(order, original)
            return view.done(f"{born.name} was born.", go=link("agents", born.name))
        many = await births.spawn_many(order, original, count)
        return view.done(f"{counted(len(many), 'founder')} were born.", go="/agents")

    @router.post("/agents/{parent}/child")
    async def bear(
        view: View, parent: str, name: Text, seed: MaybeAmount = None, mutate: Tick = False
    ) -> Response:
        order = Order("owner", name=name.strip(), parent=parent, seed=seed, mutate=mutate)
        born = await births.spawn(order, Original())
        return view.done(f"{born.name} was born.", go=link("agents", born.name))

    return Pages(router, [Tab("Spawn", "/spawn", "Manage")])
