"""Events in words. A kind that is not listed here is shown by its name and facts."""

from lamarck.owner.rounding import dollars
from lamarck_ledger.events import Event

# The overview's feed shows these kinds alone.
HEADLINES = {
    "agent.born": "was born: {origin}",
    "agent.died": "died, {cause}",
    "agent.condemned": "was condemned: {reason}",
    "agent.reprieved": "was reprieved",
    "cull.held": "A cull condemned {condemned} of {living}",
    "agent.suspended": "was suspended",
    "agent.resumed": "was resumed",
    "agent.granted": "was granted ${amount}",
    "episode.ended": "finished an episode",
    "harness.edited": "edited its harness",
    "harness.proposed": "proposed an edit",
    "harness.failed": "had a harness set aside: {cause}",
    "harness.fallback": "fell back to an earlier harness",
    "genome.changed": "was changed by the owner: {summary}",
    "teardown.finished": "was torn down by Charon",
    "jobs.added": "Jobs added: {jobs}",
    "run.ended": "A run ended. {why}",
    "trial.decided": "Trial {trial} ended: {verdict}",
    "promotion.made": "Trial {trial} was promoted",
    "promotion.rolled_back": "Trial {trial} was rolled back",
    "colony.stopped": "The kill switch was thrown",
    "colony.started": "The kill switch was released",
}


def headline(event: Event) -> str:
    facts = event.facts
    if event.kind == "episode.ended":
        job = {True: "passed a job", False: "failed a job", None: HEADLINES[event.kind]}
        ending = "" if facts["status"] == "ok" else f" ({facts['status']})"
        return f"{job[facts['passed']]}{ending} for {dollars(facts['cost'])}"
    if event.kind == "trial.decided":
        facts = {**facts, "verdict": facts["verdict"].replace("_", " ")}
    try:
        return HEADLINES[event.kind].format_map(facts)
    except KeyError:
        return event.kind.replace(".", " ").replace("_", " ")


def tone(event: Event) -> str:
    if event.kind == "episode.ended":
        return {True: "good", False: "warn", None: ""}[event.facts["passed"]]
    if event.kind in ("agent.died", "harness.failed", "harness.fallback", "colony.stopped"):
        return "bad"
    return "accent" if event.kind in ("agent.born", "harness.edited") else ""
