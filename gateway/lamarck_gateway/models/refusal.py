"""Why a call was not served, in a shape that both official SDKs read."""

import math
from enum import StrEnum
from typing import Any

from lamarck_ledger.errors import LamarckError

type Json = dict[str, Any]

_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Status(StrEnum):
    """How a call ended, which also says whose fault that is."""

    SERVED = "served"
    SHORTENED = "shortened"
    """Served, but cut off at an output cap that was lowered for want of money."""
    REFUSED = "refused"
    OVER_BUDGET = "over_budget"
    PROVIDER_FAILED = "provider_failed"
    RETRIED = "retried"
    """The provider failed, and then the gateway tried again, or the client did and was served."""
    CUT = "cut"


class Refusal(LamarckError):
    def __init__(
        self,
        http_status: int,
        code: str,
        message: str,
        *,
        status: Status = Status.REFUSED,
        param: str | None = None,
        retry: bool = False,
        retry_after_seconds: float | None = None,
        flag: str | None = None,
    ) -> None:
        super().__init__(message)
        self.http_status = http_status
        self.code = code
        self.message = message
        self.status = status
        self.param = param
        self.retry = retry
        self.retry_after_seconds = retry_after_seconds
        self.flag = flag
        """The kind of flag to raise in the owner's inbox, if any."""

    def body(self) -> Json:
        usual = "invalid_request_error" if self.http_status < 500 else "api_error"
        kind = _TYPES.get(self.http_status, usual)
        error = {"type": kind, "code": self.code, "message": self.message, "param": self.param}
        return {"type": "error", "error": error}

    def headers(self) -> dict[str, str]:
        headers = {"x-should-retry": "true" if self.retry else "false"}
        if self.retry_after_seconds is not None:
            headers["retry-after"] = str(math.ceil(self.retry_after_seconds))
        return headers


def unavailable(code: str, message: str, *, flag: str | None = None) -> Refusal:
    """A fault on the owner's side, which no retry mends and for which no agent is blamed."""
    return Refusal(503, code, message, status=Status.PROVIDER_FAILED, flag=flag)
