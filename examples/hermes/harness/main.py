"""Runs Hermes Agent's own command on the wake's task, and hands in what it prints."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

wake = json.loads(Path(os.environ["LAMARCK_WAKE"]).read_bytes())
if not wake["task"]:
    sys.exit()

# Its home holds the token and a database, so only memories and skills are kept in the genome.
home = Path.home() / ".hermes"
home.mkdir(exist_ok=True)
for name in ("memories", "skills"):
    kept = Path("workspace/hermes", name).absolute()
    kept.mkdir(parents=True, exist_ok=True)
    (home / name).unlink(missing_ok=True)
    (home / name).symlink_to(kept)
config = {
    "model": {
        "provider": "custom",
        "default": wake["model"]["alias"],
        "base_url": os.environ["OPENAI_BASE_URL"],
        "api_key": os.environ["OPENAI_API_KEY"],
        # Without this it looks the model up on the web.
        "context_length": wake["model"]["context_tokens"] or 64_000,
    },
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},  # Both download.
}
(home / "config.yaml").write_text(json.dumps(config))
answer = subprocess.check_output(["hermes", f"--oneshot={wake['task']}"], text=True).strip()

print(answer)
if wake["job"]:
    headers = {"Authorization": f"Bearer {os.environ['LAMARCK_TOKEN']}"}
    body = json.dumps({"answer": answer}).encode()
    url = os.environ["LAMARCK_API"] + "/submit"
    urllib.request.urlopen(urllib.request.Request(url, body, headers))
