import os
import shutil
from contextlib import ExitStack
from typing import Literal
from urllib.parse import unquote, urlsplit

from playwright.sync_api import BrowserContext, Error, ProxySettings, sync_playwright
from session import Session
from text import as_data


def browser(
    session: Session,
    action: Literal[
        "open", "look", "click", "fill", "select", "press", "upload", "back", "js", "screenshot"
    ],
    ref: str = "",
    text: str = "",
) -> str:
    """Drive Chromium and see the page. `ref` names an element in it, such as e5. `text` is the
    URL, value, key, script or file path."""
    window = session.keep("browser", _launch)
    window.set_default_timeout(session.time_limit(30) * 1000)
    page = window.pages[-1] if window.pages else window.new_page()
    element = page.locator(f"aria-ref={ref}" if ref else ":focus")
    actions = {
        "open": lambda: page.goto(text),
        "look": lambda: None,
        "click": lambda: element.click(),
        "fill": lambda: element.fill(text),
        "select": lambda: element.select_option(text),
        "press": lambda: element.press(text) if ref else page.keyboard.press(text),
        "upload": lambda: element.set_input_files(text),
        "back": lambda: page.go_back(),
        "screenshot": lambda: page.screenshot(path=text or "workspace/page.png", full_page=True),
    }
    try:
        if action == "js":
            return as_data(page.url, str(page.evaluate(text)))
        if ref and not element.count():
            raise LookupError(f"the page has no {ref}; look again")
        actions[action]()  # type: ignore[no-untyped-call]
        page = window.pages[-1]  # a click may have opened a tab
        page.wait_for_load_state()
        return as_data(page.url, page.aria_snapshot(mode="ai"))
    except Error as error:  # its message may quote the page
        raise OSError(as_data(page.url, error.message[:1000])) from None


def _launch(cleanup: ExitStack) -> BrowserContext:
    playwright = cleanup.enter_context(sync_playwright())
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), proxy=_proxy())
    cleanup.callback(chromium.close)
    # Chromium ignores SSL_CERT_FILE. In a sandbox its only peer is the platform's proxy, which
    # verifies each host's certificate itself. Anywhere else the check stays on.
    return chromium.new_context(ignore_https_errors="LAMARCK_API" in os.environ)


def _proxy() -> ProxySettings | None:
    url = urlsplit(os.environ.get("HTTPS_PROXY", ""))
    if not url.hostname:
        return None
    return {
        "server": f"{url.scheme}://{url.netloc.rpartition('@')[2]}",
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "bypass": "<-loopback>," + os.environ.get("NO_PROXY", ""),
    }
