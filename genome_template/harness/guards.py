"""Reasons to stop: going in circles, or nearing the end of the money, the time or the steps."""

import json
import time
from collections import Counter

from session import Session
from toolbox import Result, call_tool
from wake import Json

RESERVE_SHARE = 0.1  # of the money and the time, kept for the final answer and reflection
RESERVE_STEPS = 3


class RepeatGuard:
    """Refuses a call that keeps failing, until some new call succeeds and may have fixed it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.failures: Counter[str] = Counter()
        self.succeeded: set[str] = set()
        self.refusals = 0

    def call(self, name: str, arguments: Json) -> Result:
        key = json.dumps([name, arguments], sort_keys=True)
        if 0 < self.session.wake.knobs.repeat_limit <= self.failures[key]:
            self.refusals += 1
            advice = f"Not run: this call failed {self.failures[key]} times. Try another way."
            return Result(advice, failed=True)
        result = call_tool(self.session, name, arguments)
        if result.failed:
            self.failures[key] += 1
        elif key not in self.succeeded:
            self.succeeded.add(key)
            self.failures.clear()
            self.refusals = 0
        return result

    def stuck(self) -> bool:
        return self.refusals >= 2


class Allowance:
    """Says when to wind down, judging by the dearest and the slowest step so far."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.steps = 0
        self.money = self.first_money = money_left(session, session.wake.scoreboard)
        self.clock = time.monotonic()
        self.dearest = self.slowest = 0.0

    def after_step(self) -> str | None:
        """What is about to run out, if anything."""
        wake = self.session.wake
        self.steps += 1
        self.slowest = max(self.slowest, time.monotonic() - self.clock)
        self.clock = time.monotonic()
        if self.steps >= wake.knobs.max_steps:
            return "You have used all your steps."
        # One slow tool call says little about the next step, hence the upper bound.
        needed = max(wake.seconds * RESERVE_SHARE, min(2 * self.slowest, wake.seconds * 0.3))
        if wake.seconds_left() < needed:
            return "Your time is nearly up."
        money = money_left(self.session, self.session.api.attempt("/scoreboard") or {})
        if money is None:
            return None
        self.dearest = max(self.dearest, (self.money or money) - money)
        self.money = money
        if money < max((self.first_money or 0) * RESERVE_SHARE, RESERVE_STEPS * self.dearest):
            return "Your budget is nearly spent."
        return None


def money_left(session: Session, scoreboard: Json) -> float | None:
    limits = []
    if scoreboard.get("balance") is not None:
        limits.append(float(scoreboard["balance"]))
    if scoreboard.get("episode_cap") is not None:
        limits.append(float(scoreboard["episode_cap"]) - float(scoreboard.get("episode_spent", 0)))
    if session.depth and (own := session.api.attempt("/subagents/self")) and own["left"]:
        limits.append(float(own["left"]))
    return min(limits, default=None)
