"""GEPA's side of benchmarks/evolution.py, run in GEPA's own environment. JSON in, JSON out."""

import json
import sys
import urllib.request
from contextlib import redirect_stdout

import gepa
from gepa.adapters.default_adapter.default_adapter import EvaluationResult

_REFLECTION_TOKENS = 200
_VALIDATION_TASKS = 10

order = json.load(sys.stdin)
calls = 0


def complete(messages, max_tokens, temperature):
    global calls
    calls += 1
    body = {"messages": messages, "max_tokens": max_tokens, "temperature": temperature}
    data = json.dumps(body | {"model": order["model"], "seed": order["seed"] + calls}).encode()
    url, headers = f"{order['base_url']}/chat/completions", {"Content-Type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, data, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def solve(messages):
    """The very call that the founder makes."""
    system = {"role": "system", "content": f"{order['lead']}\n\n{messages[0]['content']}"}
    return complete([system, *messages[1:]], order["max_tokens"], 0)


def reflect(prompt):
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return complete(messages, _REFLECTION_TOKENS, 0.8)


def evaluate(task, response):
    """As GEPA's own evaluator does, it tells the right answer, which no agent is ever told."""
    if response.strip() == task["answer"]:
        return EvaluationResult(1.0, "Correct.")
    return EvaluationResult(0.0, f"Wrong. The whole reply must be exactly {task['answer']}")


with redirect_stdout(sys.stderr):
    result = gepa.optimize(
        seed_candidate={"system": order["prompt"]},
        trainset=order["tasks"][_VALIDATION_TASKS:],
        valset=order["tasks"][:_VALIDATION_TASKS],
        task_lm=solve,
        evaluator=evaluate,
        reflection_lm=reflect,
        stop_callbacks=lambda state: calls >= order["calls"],
        cache_evaluation=True,
        seed=order["seed"],
    )
json.dump({"prompt": result.best_candidate["system"], "calls": calls}, sys.stdout)
