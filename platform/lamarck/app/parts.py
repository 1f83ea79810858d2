"""What each wired part of a colony gives the server."""

from dataclasses import dataclass, field

from fastapi import APIRouter


@dataclass(frozen=True, kw_only=True)
class Part:
    owner_routes: list[APIRouter] = field(default_factory=list)
    agent_routes: list[APIRouter] = field(default_factory=list)

    async def recover(self) -> None:
        """Finishes or undoes what the last process left half done, before any request is served."""

    async def stay_up(self, *, manual: bool) -> None:
        """Starts the work that goes on in the background of a lasting server."""

    async def close(self) -> None:
        """Ends that work. Every run has been stopped by now. It may be called twice."""
