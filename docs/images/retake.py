"""Takes the README's two screenshots of a colony that has run, such as `lamarck demo --dir DIR`.

python docs/images/retake.py DIR
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).parent


def take(link: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(link)
        page.screenshot(path=HERE / "overview.png")

        best = page.locator("#figures a.name").text_content() or ""
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.get_by_role("link", name="Family tree").click()
        page.get_by_text(re.compile(r"\d shown")).wait_for()
        page.get_by_label("Find an agent").fill(best)
        page.get_by_role("button", name="Fit").click()
        page.mouse.move(0, 0)
        page.screenshot(path=HERE / "tree.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("colony")
    command = [sys.executable, "-m", "lamarck", "-C", parser.parse_args().colony, "up", "--manual"]
    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (re.search(r"http://\S+", line) for line in server.stdout or ())
            take(next(filter(None, links))[0])
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
