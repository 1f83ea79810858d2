import json

from session import Session
from wake import Json

NEEDS = "LAMARCK_API"


def resources(session: Session, declare: Json | None = None, destroy_id: int = 0) -> str:
    """List what is torn down at your death, or destroy one now. Before you make a thing elsewhere,
    declare it: {name, destroy: {method, url, headers}, check: {url, headers}}."""
    if destroy_id:
        return json.dumps(session.api.call(f"/resources/{destroy_id}", method="DELETE"))
    return json.dumps(session.api.call("/resources", declare))
