"""The lamarck.yaml that `lamarck init` writes."""

from enum import StrEnum


class Preset(StrEnum):
    EXPERIMENT = "experiment"
    STANDING = "standing"


_COMMON = """\
# Lamarck reads this file again whenever it changes. `lamarck set KEY VALUE` edits one key.

budget:                 # dollars
  total: 20.00          # spending stops here, whatever the agents do
{per_day}
models:
  default:              # the alias that agents ask for
    api: openai         # or anthropic
    base_url: https://api.openai.com/v1
    name: gpt-4.1-mini
    # A variable of its own, so that no key is spent merely because it is in your environment.
    key_env: LAMARCK_MODEL_KEY
    # price: {{input: 0.40, output: 1.60}}   # per million tokens; known models need none

population:
  preset: {preset:<13} # experiment counts rent, births and culls in episodes; standing, in days

sandbox:
  driver: auto          # auto, bubblewrap or docker
  wall_clock_seconds: 600

egress:
  allow: []             # hosts that agents may reach, such as example.com or "*.example.org"
"""


def starter_settings(preset: Preset) -> str:
    per_day = "  per_day: 5.00         # colony-wide, by UTC days\n"
    return _COMMON.format(preset=preset, per_day=per_day if preset is Preset.STANDING else "")
