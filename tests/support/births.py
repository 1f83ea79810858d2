"""What the tests of births share."""

from decimal import Decimal

from lamarck_ledger import events

KNOBS = "knobs:\n  pace: {value: slow, choices: [slow, fast]}\n"
ASK_FOR_CHILD = "print(json.dumps(api('/children', {})))"


async def refusal(colony, path="/agents", **body):
    response = await colony.http.post(path, json=body)
    assert 400 <= response.status_code < 500, response.text
    return response.json()["error"]["message"]


async def names(colony):
    return [agent["name"] for agent in await colony.get("/agents")]


async def balance(colony, name):
    return Decimal((await colony.show(name))["balance"])


async def recorded(colony, kind):
    return await colony.db.read(events.after, 0, kinds=[kind])


async def work(colony, name, answers):
    """One job for each answer. The right one is `yes`."""
    done = (await colony.show(name))["episodes"]
    ids = [f"{name}{done + number}" for number in range(len(answers))]
    rows = [
        f"{job},\"api('/submit', {{'answer': '{a}'}}) # {job}\",yes"
        for job, a in zip(ids, answers, strict=True)
    ]
    await colony.add_jobs("id,prompt,answer\n" + "\n".join(rows))
    for job in ids:
        await colony.wake(name, job=job)
