from urllib.parse import quote

from session import Session
from text import as_data

NEEDS = "LAMARCK_API"


def past_episodes(session: Session, query: str) -> str:
    """Search the transcripts of your earlier episodes."""
    found = session.api.call(f"/episodes?q={quote(query)}")
    lines = [f"{hit['episode']}: {hit['excerpt']}" for hit in found]
    return as_data("past episodes", "\n".join(lines)) if lines else "No matches."
