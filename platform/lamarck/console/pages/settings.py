import asyncio
import json
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from lamarck.console.view import MaybeAmount, MaybeText, Pages, Tab, Text, View
from lamarck.owner.colony import ColonyActions
from lamarck.owner.money import MoneyActions
from lamarck.owner.safety import SafetyActions
from lamarck.settings import fields
from lamarck.settings.model import Settings
from lamarck_ledger.dollars import to_text
from lamarck_ledger.errors import Conflict

SECTIONS = [*Settings.model_fields, "constitution", "secrets"]
_CAPS_SHOWN = 12


def pages(colony: ColonyActions, money: MoneyActions, safety: SafetyActions) -> Pages:
    router = APIRouter(prefix="/settings")

    @router.get("")
    async def first() -> Response:
        return RedirectResponse("/settings/budget", 303)

    @router.get("/constitution")
    async def constitution(view: View) -> Response:
        text = (await colony.rules()).constitution
        return await view.page("constitution.html", sections=SECTIONS, text=text)

    @router.post("/constitution")
    async def amend(view: View, text: Text) -> Response:
        await colony.set_constitution(text)
        return view.done("It leads every model call from now on.")

    @router.get("/secrets")
    async def secrets(view: View) -> Response:
        return await view.page("secrets.html", sections=SECTIONS, secrets=await safety.secrets())

    @router.post("/secrets")
    async def store_secret(
        view: View, name: Text, value: Text, hosts: Text, agents: MaybeText = None
    ) -> Response:
        await safety.set_secret(name.strip(), value, _listed(hosts), _listed(agents or ""))
        return view.done("It is in the vault.")

    @router.post("/secrets/remove")
    async def remove_secret(view: View, name: Text) -> Response:
        await safety.remove_secret(name)
        return view.done("It is removed.")

    @router.get("/{section}")
    async def show(view: View, section: str) -> Response:
        text = (await colony.rules()).settings
        return await view.page(
            "settings.html",
            sections=SECTIONS,
            section=section,
            settings=await asyncio.to_thread(fields.settings_in, text, section),
            economy=await colony.economy(),
            caps=await money.fullest_caps(_CAPS_SHOWN) if section == "budget" else [],
        )

    @router.post("")
    async def change(view: View, key: Text, value: MaybeText = None) -> Response:
        setting = fields.setting_in((await colony.rules()).settings, key)
        await colony.set(key, setting.as_yaml(value or ""))
        return view.done(f"{key} is saved." if value else f"{key} has its default again.")

    @router.post("/models")
    async def add_model(
        view: View,
        alias: Annotated[str, Form(pattern=r"^[\w-]{1,60}$")],
        api: Annotated[Literal["openai", "anthropic"], Form()],
        name: Text,
        base_url: MaybeText = None,
        key_env: MaybeText = None,
        input_price: MaybeAmount = None,
        output_price: MaybeAmount = None,
    ) -> Response:
        if alias in (await colony.settings.last_valid()).settings.models:
            raise Conflict(f"There is a model called {alias} already. Change it in its own form.")
        price = {"input": input_price, "output": output_price}
        model = {
            "api": api,
            "name": name.strip(),
            "base_url": base_url,
            "key_env": key_env,
            "price": {side: to_text(rate) for side, rate in price.items() if rate is not None},
        }
        await colony.set(f"models.{alias}", json.dumps({k: v for k, v in model.items() if v}))
        return view.done(f"Agents may now ask for {alias}.")

    @router.post("/models/remove")
    async def remove_model(view: View, alias: Text) -> Response:
        await colony.set(f"models.{alias}", "null")
        return view.done(f"{alias} is removed.")

    return Pages(router, [Tab("Settings", "/settings", "Manage")])


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()
