"""Every way in which the proxy says no."""

from enum import StrEnum

from lamarck_ledger.errors import LamarckError

# Marks a reply as the proxy's own. It is removed from the replies of hosts.
HEADER = "Lamarck-Refusal"


class Reason(StrEnum):
    NO_TOKEN = "no_token"
    NO_PERMIT = "no_permit"
    MALFORMED = "malformed"
    NOT_ALLOWED = "not_allowed"
    PROVIDER = "provider"
    PLATFORM = "platform"
    PRIVATE = "private"
    SECRET = "secret"
    LEAK = "leak"
    TOO_LARGE = "too_large"
    TOO_FAST = "too_fast"
    QUOTA = "quota"
    WEBSOCKET = "websocket"
    UNREACHABLE = "unreachable"
    UNREADABLE = "unreadable"
    UNDECIDED = "undecided"

    @property
    def status(self) -> int:
        return _STATUSES.get(self, 403)


_STATUSES = {
    Reason.MALFORMED: 400,
    Reason.NO_TOKEN: 407,
    Reason.TOO_LARGE: 413,
    Reason.TOO_FAST: 429,
    Reason.WEBSOCKET: 501,
    Reason.UNREACHABLE: 502,
    Reason.UNREADABLE: 502,
    Reason.UNDECIDED: 503,
}


class Refused(LamarckError):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
