"""The `lamarck` command: parse, call the Owner API, present."""

import sys


def main() -> None:
    if "stop" in sys.argv:
        from lamarck.cli.early_stop import engage_if_asked

        engage_if_asked(sys.argv[1:])
    from lamarck.cli.main import run

    run()
