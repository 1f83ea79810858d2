from typing import Annotated

from fastapi import Query

Limit = Annotated[int, Query(ge=1, le=10_000, description="The most rows to return.")]
Cursor = Annotated[int | None, Query(ge=0, lt=2**63, description="Where the last page ended.")]
