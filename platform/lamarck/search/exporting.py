"""A version as a folder that runs by itself, with the gates that it passed."""

import json
from collections.abc import Sequence
from importlib.resources import files

from lamarck.episodes.message import News, setup_of, wake_message
from lamarck.gates.evidence import Trial, Verdict, Version
from lamarck.gates.subjects import Subject
from lamarck.genomes import layout
from lamarck.settings.live import Revision
from lamarck_boot.tree import Tree
from lamarck_gateway.models.constitution import wrap

_VERDICTS = {Verdict.PROVEN: "proven", Verdict.AWAITING_REVIEW: "proven, but NOT REVIEWED"}
_README = """\
# {name}

Version {commit}, exported from Lamarck. It needs Python 3.11 or newer, any packages in
bootstrap/requirements.txt, and an endpoint that speaks the protocol that its harness does.

    export OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=...
    python3 run.py --model {model} "What is 6 times 7?"

An agent wrote this code, and here it runs with your rights: no sandbox, and no budget. Read it
first, or run it in a container.

## Evidence

{evidence}
"""


def exported(
    subject: Subject, version: Version, trials: Sequence[Trial], revision: Revision
) -> Tree:
    setup = setup_of(subject.files)
    seconds = revision.settings.sandbox.wall_clock_seconds
    model = revision.settings.models[subject.alias(revision.settings)].name
    manifest = {
        "name": version.name,
        "version": version.commit,
        "proven": any(trial.verdict is Verdict.PROVEN for trial in trials),
        # Only pass or fail: this folder may be given to an agent again.
        "trials": [
            {"against": trial.incumbent.name, "claim": trial.claim, "verdict": trial.verdict}
            | {"gates": {result.gate: result.standing for result in trial.gates}}
            for trial in trials
        ],
        "model": model,
        "entrypoint": setup.entrypoint,
        "constitution": wrap(revision.constitution),
        "wake": wake_message(
            News("episode", "exported", "exported.1", None, seconds, {}), setup, revision
        ),
    }
    evidence = "\n".join(map(_line, trials)) or "UNPROVEN: this version has been through no gate."
    readme = _README.format(
        name=version.name, commit=version.commit, model=model, evidence=evidence
    )
    tree = layout.with_file(subject.files, "export.json", json.dumps(manifest, indent=2).encode())
    tree = layout.with_file(tree, "EXPORT.md", readme.encode())
    return layout.with_file(
        tree, "run.py", (files("lamarck.search") / "standalone.py").read_bytes()
    )


def _line(trial: Trial) -> str:
    passed = ", ".join(result.gate for result in trial.gates if result.lets_through)
    verdict = _VERDICTS.get(trial.verdict, f"UNPROVEN ({trial.verdict})")
    return f"- {trial.claim.capitalize()} than {trial.incumbent.name}: {verdict}. Passed: {passed}."
