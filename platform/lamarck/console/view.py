"""All that a page needs: see "Adding a page" in docs/console.md."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from pydantic import AfterValidator, BeforeValidator

from lamarck.console.rendering import render
from lamarck.owner.access import Credential, Role
from lamarck.owner.colony import ColonyActions
from lamarck_ledger.dollars import Dollars

PAGE_ROWS = 50


@dataclass(frozen=True)
class Tab:
    title: str
    path: str
    group: str = "Colony"


@dataclass(frozen=True)
class Pages:
    router: APIRouter
    tabs: Sequence[Tab] = ()


@dataclass(frozen=True)
class Frame:
    """What surrounds every page."""

    name: str
    colony: ColonyActions
    clock: Callable[[], float]
    tabs: Sequence[Tab]


@dataclass(frozen=True)
class Visit:
    """A request that the door has let in."""

    request: Request

    @property
    def session(self) -> Credential:
        session: Credential = self.request.state.session
        return session

    async def page(self, template: str, /, **values: object) -> Response:
        frame: Frame = self.request.app.state.frame
        surroundings = {
            "frame": frame,
            "colony": await frame.colony.status(),
            "now": frame.clock(),
            "url": self.request.url,
            "query": self.request.query_params,
            "can_write": self.session.role is Role.OWNER,
            "session_id": self.session.id,
            "page_rows": PAGE_ROWS,
        }
        return HTMLResponse(await asyncio.to_thread(render, template, surroundings | values))

    def done(self, message: str, *, go: str | None = None, reveal: str | None = None) -> Response:
        """Answers a form. The browser reloads the page or goes to `go`, and shows the message.

        `reveal` is a secret for the owner to copy, which is shown this once.
        """
        return JSONResponse({"message": message, "go": go, "reveal": reveal})


def download(name: str, pieces: Iterable[str | bytes]) -> Response:
    """A file to save, which no browser takes for a page of the console."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return StreamingResponse(pieces, headers=headers, media_type="application/octet-stream")


def _visit(request: Request) -> Visit:
    return Visit(request)


def _typed(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\0", "\ufffd")


def _blank_is_none(text: str | None) -> str | None:
    return _typed(text or "").strip() or None


View = Annotated[Visit, Depends(_visit)]

# Fields of a form. Those named Maybe are None when left blank, and need the default `= None`.
Text = Annotated[str, AfterValidator(_typed), Form()]
MaybeText = Annotated[str | None, BeforeValidator(_blank_is_none), Form()]
Amount = Annotated[Dollars, Form()]
MaybeAmount = Annotated[Dollars | None, Form()]
Tick = Annotated[bool, Form()]

# Parts of a query.
Filter = Annotated[str | None, BeforeValidator(_blank_is_none), Query()]
Cursor = Annotated[int | None, Query(ge=0, lt=2**53)]
