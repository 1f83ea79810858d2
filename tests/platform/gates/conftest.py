from tests.support.console import browser, console, page  # noqa: F401
