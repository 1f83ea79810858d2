"""The `lamarck` command: parse, call the Owner API, present."""


def main() -> None:
    from lamarck.cli.main import run

    run()
