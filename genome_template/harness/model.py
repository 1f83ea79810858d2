"""Calls to the model, retried when that can help."""

import os
import re
import time
from http.client import HTTPException
from itertools import takewhile
from typing import Any

from agent_api import Refused, request
from quirks import QUIRKS, Change
from replies import Reply, read_stream, read_whole
from text import log
from wake import Json, Wake

RETRY_WAITS_SECONDS = (0.25, 1, 3)  # few, because the gateway retries too
OVERFLOW = r"(?i)context.{0,12}(length|window|size|limit)|too (long|large|many tokens)"
NO_TOOLS = r"(?i)support.{0,20}tool|tool.{0,60}support|tool.{0,20}requires"
# Some providers report a cut-off reply, or a badly written call, as a refusal of the request.
CUT_OFF = "Could not finish the message"
BAD_CALL = "tool_use_failed|Failed to call a function"


class ModelUnavailable(Exception):
    """No reply can be had: the money or time is spent, or the provider is down or refuses."""


class ContextOverflow(ModelUnavailable):
    """The prompt does not fit the model."""


class OutOfMoney(ModelUnavailable):
    """The worst that this call could cost does not fit the budget. A smaller one might."""


class ToolsUnsupported(ModelUnavailable):
    """The model takes no native tool definitions."""


class Model:
    def __init__(self, wake: Wake, token: str) -> None:
        self.wake = wake
        self.token = token
        self.changes: list[Change] = []  # made to every request, once the provider has asked

    def ask(self, messages: list[Json], max_tokens: int, **options: Any) -> Reply:
        """Options (tools, stream, temperature, stop) go into the request unless they are None."""
        body = {
            "model": self.wake.model.alias,
            "messages": messages,
            "max_tokens": min(max_tokens, self.wake.model.max_output_tokens),
            **{key: value for key, value in options.items() if value is not None},
        }
        waits = list(RETRY_WAITS_SECONDS)
        while True:
            try:
                return self._send(self._changed(body))
            except Refused as error:
                if CUT_OFF in str(error):
                    return Reply("", [], True, {})
                if self._learn_quirk(error, self._changed(body)):
                    continue
                _raise_unless_passing(error, body)
                problem, asked_wait = str(error), error.retry_seconds
            except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
                problem, asked_wait = repr(error), 0
                body.pop("stream", None)  # a whole reply may get through where a stream did not
            if not waits or (wait := max(waits.pop(0), asked_wait)) > self.wake.seconds_left() / 2:
                raise ModelUnavailable(problem)
            log(f"Retrying in {wait} s after {problem}")
            time.sleep(wait)

    def _send(self, body: Json) -> Reply:
        # Stop waiting a little before the platform would stop the episode.
        timeout = self.wake.seconds_left() - min(2, self.wake.seconds / 10)
        if timeout <= 0:
            raise ModelUnavailable("the episode's time is up")
        url = os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions"
        with request(url, self.token, body, timeout) as response:
            if "event-stream" not in response.getheader("Content-Type", ""):
                return read_whole(response.read())
            deadline = time.monotonic() + timeout
            return read_stream(takewhile(lambda _: time.monotonic() < deadline, response))

    def _changed(self, body: Json) -> Json:
        for change in self.changes:
            body = change(body)
        return body

    def _learn_quirk(self, error: Refused, sent: Json) -> bool:
        for refusal, change in QUIRKS.items():
            named = error.status in (400, 422) and re.search(refusal, str(error))
            if named and change(sent) != sent:
                self.changes.append(change)
                return True
        return False


def _raise_unless_passing(error: Refused, body: Json) -> None:
    if error.status in (408, 429) or error.status >= 500 or re.search(BAD_CALL, str(error)):
        return
    if error.status == 402:
        raise OutOfMoney(str(error))
    if error.status == 413 or (error.status == 400 and re.search(OVERFLOW, str(error))):
        raise ContextOverflow(str(error))
    if "tools" in body and re.search(NO_TOOLS, str(error)):
        raise ToolsUnsupported(str(error))
    raise ModelUnavailable(str(error))
