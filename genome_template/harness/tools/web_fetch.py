import re
import time
from html.parser import HTMLParser
from urllib.error import HTTPError
from urllib.parse import quote, urljoin
from urllib.request import Request, urlopen

from session import Session
from text import as_data

MAX_BYTES = 5_000_000
UNSEEN = {"script", "style", "template", "svg"}
INLINE = {"a", "b", "i", "em", "strong", "span", "code", "small", "sub", "sup", "u", "abbr"}


def web_fetch(session: Session, url: str, raw: bool = False) -> str:
    """Fetch a page as text with its links, or raw."""
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("the URL must start with http:// or https://")
    seconds = session.time_limit(30)
    deadline = time.monotonic() + seconds
    request = Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "AI agent"})
    try:
        with urlopen(request, timeout=seconds) as reply:
            data = bytearray()
            while chunk := reply.read1(65536):
                data += chunk
                if len(data) > MAX_BYTES or time.monotonic() > deadline:
                    raise OSError("the page is too large or too slow; use curl in the shell")
    except HTTPError as error:
        said = f"{error.reason}\n{error.read(1000).decode('utf-8', 'replace')}"
        raise OSError(f"HTTP {error.code}\n{as_data(url, said)}") from None
    declared = re.search(rb"(?i)<meta[^>]+charset=[\"']?([\w-]+)", data[:2048])
    charset = reply.headers.get_content_charset(declared[1].decode() if declared else "utf-8")
    text = data.decode(charset, "replace")
    if "\0" in text:
        raise ValueError("that is not text; download it with curl in the shell")
    if "html" in reply.headers.get_content_type() and not raw:
        text = _Page(reply.url).text_of(text)
    return as_data(url, text)


class _Page(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.parts: list[str] = []
        self.hidden = 0
        self.link: str | None = None

    def text_of(self, html: str) -> str:
        self.feed(html)
        self.close()
        return "\n".join(line.rstrip() for line in "".join(self.parts).split("\n") if line.strip())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.hidden += tag in UNSEEN
        if tag == "a":
            self.link = dict(attrs).get("href")
        elif tag not in INLINE:
            self.parts.append(" | " if tag in ("td", "th") else "\n")

    def handle_endtag(self, tag: str) -> None:
        self.hidden = max(self.hidden - (tag in UNSEEN), 0)
        if tag == "a" and self.link:
            self.handle_data(f" ({urljoin(self.url, self.link)})")
        elif tag not in INLINE and tag not in ("td", "th"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            self.parts.append(data)
