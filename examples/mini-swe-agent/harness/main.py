"""Runs mini-swe-agent's own command on the wake's task, and hands in what it submits."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

wake = json.loads(Path(os.environ["LAMARCK_WAKE"]).read_bytes())
if not wake["task"]:
    sys.exit()

trajectory = Path("/tmp/trajectory.json")
how_to_answer = "To answer, print COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT, then the answer below it."
command = ["mini", "--model", f"openai/{wake['model']['alias']}", "--yolo", "--exit-immediately"]
command += ["--output", str(trajectory), f"--task={wake['task']}\n\n{how_to_answer}"]
settings = {
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",  # The gateway meters.
    "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",  # It retries too, and a 402 is final.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
subprocess.run(command, env=os.environ | settings, stdout=sys.stderr, check=True)

answer = json.loads(trajectory.read_bytes())["info"]["submission"].strip()
print(answer)
if wake["job"]:
    headers = {"Authorization": f"Bearer {os.environ['LAMARCK_TOKEN']}"}
    body = json.dumps({"answer": answer}).encode()
    url = os.environ["LAMARCK_API"] + "/submit"
    urllib.request.urlopen(urllib.request.Request(url, body, headers))
