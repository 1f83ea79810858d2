"""Long work, answered as JSON Lines: progress, and last a `report` or an `error`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import orjson
import structlog
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from lamarck_ledger.errors import LamarckError

type Work = Callable[[Callable[[BaseModel | str], None]], Coroutine[Any, Any, BaseModel]]

log = structlog.get_logger()


def streamed(work: Work) -> StreamingResponse:
    """`work` is given a function to tell its progress to. Hanging up cancels it."""
    return StreamingResponse(_lines(work), media_type="application/x-ndjson")


async def _lines(work: Work) -> AsyncIterator[bytes]:
    told: asyncio.Queue[BaseModel | str | None] = asyncio.Queue()
    task = asyncio.create_task(work(told.put_nowait))
    task.add_done_callback(lambda _: told.put_nowait(None))
    try:
        while (progress := await told.get()) is not None:
            if isinstance(progress, str):
                yield _line(kind="note", text=progress)
            else:
                yield _line(**progress.model_dump(mode="json"))
        last = _line(kind="report", report=task.result().model_dump(mode="json"))
    except LamarckError as error:
        last = _line(kind="error", text=str(error))
    except Exception:
        log.exception("streamed work failed")
        last = _line(kind="error", text="The platform failed. See .lamarck/lamarck.log.")
    finally:
        task.cancel()
    yield last


def _line(**fields: object) -> bytes:
    return orjson.dumps(fields) + b"\n"
