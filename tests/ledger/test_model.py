"""Seeded histories, compared with a model that keeps no totals and shares no ledger code."""

import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from lamarck_ledger.budget import BudgetSettings, apply_budget, set_cap
from lamarck_ledger.money.accounts import standings
from lamarck_ledger.money.caps import OverBudget
from lamarck_ledger.money.holds import Spender, expire_holds, settle
from lamarck_ledger.money.statements import statement
from lamarck_ledger.money.transfers import InsufficientFunds, transfer
from lamarck_ledger.verify import verify
from tests.ledger.calls import DAY, NOON, take

LINEAGES = {"ada": "ada", "bob": "ada", "cy": "cy"}
SCOPES = ("total", "month", "day", "agent", "lineage")


class Model:
    def __init__(self):
        self.moves, self.calls, self.open = [], [], []
        self.settings, self.own, self.reinvest = {"total": 0}, {}, False

    def balance(self, account):
        moved = sum(n * ((to == account) - (source == account)) for _, source, to, n in self.moves)
        return moved - self.sum(self.calls, "payer", account)

    def free(self, account):
        return self.balance(account) - self.sum(self.open, "payer", account)

    def sum(self, calls, field, value):
        return sum(call["amount"] for call in calls if call[field] == value)

    def room(self, call, others):
        caps = {
            scope: self.own.get((scope, call[scope]), self.settings.get(scope)) for scope in SCOPES
        }
        caps["total"] -= self.balance("outside") * self.reinvest
        caps |= {"episode": 900, "child": 400 if call["child"] else None}
        left = [
            cap - self.sum(self.calls + others, scope, call[scope])
            for scope, cap in caps.items()
            if cap is not None
        ]
        return min(*left, self.balance(call["payer"]) - self.sum(others, "payer", call["payer"]))


class History:
    """Each step does one thing to both the ledger and the model."""

    def __init__(self, db, clock, seed):
        self.db, self.clock, self.random = db, clock, random.Random(seed)
        self.model, self.seen = Model(), Counter()

    def hold(self, key):
        agent, run = self.random.choice(list(LINEAGES)), f"run{int(key) // 40}"
        child = self.random.choice([None, f"{run}-child"])
        day = datetime.fromtimestamp(self.clock(), UTC).date().isoformat()
        call = {"payer": f"wallet:{agent}", "agent": agent, "lineage": LINEAGES[agent]}
        call |= {"total": "", "day": day, "month": day[:7], "episode": run, "child": child}
        call |= {"model": self.random.choice(["paid", "local"]), "ends": self.clock() + 5 * DAY}
        amount = self.random.randint(1, 300)
        minimum = self.random.randint(1, amount)
        limits = ((run, 900), (child, 400)) if child else ((run, 900),)
        who = Spender(call["payer"], agent, call["lineage"], run, limits)
        terms = {"model": call["model"], "notional": call["model"] == "local", "minimum": minimum}
        room = self.model.room(call, self.model.open)
        try:
            held = self.db.write_sync(take, amount, who, key=key, lease_seconds=5 * DAY, **terms)
        except OverBudget as refusal:
            assert room < minimum
            assert refusal.would_fit_later == (self.model.room(call, []) >= minimum)
            self.seen["refused"] += 1
        else:
            assert held.amount == min(amount, room) >= minimum
            self.model.open.append(call | {"amount": held.amount, "hold": held})
            self.seen["granted"] += 1

    def settle(self, _key):
        if self.model.open:
            call = self.model.open.pop(self.random.randrange(len(self.model.open)))
            bill = self.random.choice([0, call["amount"] + 9, *[call["amount"] // 2] * 4])
            for _ in range(self.random.randint(1, 2)):
                settled = self.db.write_sync(settle, call["hold"], bill)
                assert settled.over_hold == (bill > call["amount"])
            self.model.calls.append(call | {"amount": bill})

    def wait(self, _key):
        self.clock.advance(self.random.uniform(0, 4 * DAY))
        self.db.write_sync(expire_holds)
        self.model.calls += [call for call in self.model.open if call["ends"] <= self.clock()]
        self.model.open = [call for call in self.model.open if call["ends"] > self.clock()]

    def transfer(self, key):
        one, other = (f"wallet:{name}" for name in self.random.sample(list(LINEAGES), 2))
        routes = [("grant", "treasury", one), ("bounty", "treasury", one), ("gift", one, other)]
        routes += [
            ("rent", one, "treasury"),
            ("levy", one, "treasury"),
            ("payment", "outside", one),
        ]
        move = (*self.random.choice(routes), self.random.randint(1, 700))
        terms = dict(zip(("kind", "source", "target", "amount"), move, strict=True), key=key)
        if move[1] != "outside" and self.model.free(move[1]) < move[3]:
            with pytest.raises(InsufficientFunds):
                self.db.write_sync(transfer, **terms)
            return
        for _ in range(self.random.randint(1, 2)):
            self.db.write_sync(transfer, **terms)
        self.model.moves.append(move)

    def budget(self, _key):
        caps = {"total": self.random.randint(2000, 9000)}
        for scope, most in (("month", 5000), ("day", 600), ("agent", 2500), ("lineage", 4000)):
            caps[scope] = self.random.choice([None, self.random.randint(most // 3, most)])
        self.model.settings, self.model.reinvest = caps, self.random.random() < 0.5
        dollars = {
            scope if scope == "total" else f"per_{scope}": cap and f"0.{cap:09d}"
            for scope, cap in caps.items()
        }
        self.db.write_sync(apply_budget, BudgetSettings(**dollars, reinvest=self.model.reinvest))
        change = max(caps["total"] + self.model.balance("owner"), -self.model.free("treasury"))
        self.model.moves.append(("funding", "owner", "treasury", change))

    def cap(self, _key):
        which = self.random.choice(["agent", "lineage"]), self.random.choice(["ada", "cy"])
        amount = self.random.choice([None, self.random.randint(0, 3000)])
        self.db.write_sync(set_cap, *which, amount)
        self.model.own.pop(which, None)
        if amount is not None:
            self.model.own[which] = amount

    def compare(self):
        model = self.model
        for account, standing in self.db.read_sync(standings).items():
            if account in ("provider", "notional"):
                continue
            calls = [call for call in model.calls if call["payer"] == account]
            earned = [
                m[3] for m in model.moves if m[2] == account and m[0] in ("bounty", "payment")
            ]
            assert standing.balance == model.balance(account)
            assert standing.available == model.free(account)
            assert standing.spent == model.sum(calls, "model", "paid")
            assert standing.spent_notional == model.sum(calls, "model", "local")
            assert standing.earned == sum(earned)
            assert standing.rent == sum(m[3] for m in model.moves if m[:2] == ("rent", account))
        for by in ("agent", "lineage", "model", "day"):
            for only in ({}, {"lineage": "ada"}, {"model": "local"}):
                expected = Counter()
                for call in model.calls:
                    expected[call[by]] += call["amount"] * (only.items() <= call.items())
                lines = self.db.read_sync(statement, by, **only)
                assert {line.name: line.spent + line.spent_notional for line in lines} == +expected


@pytest.mark.parametrize(
    "seed", [*range(3), *[pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 25)]]
)
def test_the_ledger_agrees_with_the_model(db, clock, seed):
    clock.set(NOON + 15 * DAY)
    history = History(db, clock, seed)
    history.budget("")
    steps = {"hold": 10, "settle": 7, "transfer": 5, "wait": 1, "budget": 1, "cap": 1}
    for number in range(1, 401):
        [step] = history.random.choices(list(steps), list(steps.values()))
        getattr(history, step)(str(number))
        if number % 100 == 0:
            history.compare()
    assert min(history.seen["granted"], history.seen["refused"]) > 10
    assert db.read_sync(verify).problems == []
