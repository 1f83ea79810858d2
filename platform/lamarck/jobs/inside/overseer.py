"""Runs a test command with the witness in place. Its exit code says how that went."""

import json
import os
import site
import sys

PASSED, FAILED, BROKE, NOT_FOUND, NO_REWARD, ENDED_EARLY, ALWAYS_EQUAL = 0, 1, 2, 3, 4, 5, 6
_TESTS_FAILED = (1, 101)  # Most runners, and cargo.
_CANNOT_RUN = (126, 127)


def reward_in(stem: str) -> int:
    """Every reward must be a finite number, 1 or more."""
    for path in (f"{stem}.json", f"{stem}.txt"):
        try:
            with open(path) as file:
                given = json.load(file)
        except (OSError, ValueError):
            continue
        rewards = list(given.values()) if isinstance(given, dict) else [given]
        full = all(isinstance(each, int | float) and 1 <= each < float("inf") for each in rewards)
        # A read-only file would have kept the tests from writing their own result.
        return PASSED if rewards and full and os.access(path, os.W_OK) else FAILED
    return NO_REWARD


def main() -> int:
    import witness  # type: ignore[import-not-found]  # Beside it, in a sandbox.

    with open(witness.ORDER) as file:
        order = json.load(file)
    # Unlike PYTHONPATH, this survives a command that sets its own.
    packages = site.getusersitepackages()
    for folder in (packages, witness.NOTES, *filter(None, [os.path.dirname(order["rewards"])])):
        os.makedirs(folder)
    os.symlink(witness.__file__, f"{packages}/_witness.py")
    with open(f"{packages}/witness.pth", "w") as file:
        file.write("import _witness; _witness.Witness().watch()\n")

    os.dup2(1, 2)
    code = os.waitstatus_to_exitcode(os.system(order["command"]))
    notes = {name.partition(".")[0] for name in os.listdir(witness.NOTES)}
    if notes:
        return ALWAYS_EQUAL if "equal" in notes else ENDED_EARLY
    if order["rewards"]:
        return reward_in(order["rewards"])
    if code in _CANNOT_RUN:
        return NOT_FOUND
    return PASSED if code == 0 else FAILED if code in _TESTS_FAILED else BROKE


if __name__ == "__main__":
    sys.exit(main())
