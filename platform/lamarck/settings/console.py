"""The `console` section of lamarck.yaml."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from lamarck_ledger.settings import Section

_DEFAULT_PORTS = {"http": 80, "https": 443}


class ConsoleSettings(Section):
    url: str | None = Field(
        default=None,
        description="Where browsers reach the console, when that is by a host name or through "
        "a proxy. Unset: only localhost and IP addresses are served.",
    )
    session_days: float = Field(default=14, gt=0, le=366, description="How long a sign-in lasts.")
    webhook_url_env: str | None = Field(
        default=None,
        description="The environment variable that holds a URL to which the inbox is forwarded.",
    )

    @field_validator("url")
    @classmethod
    def _as_origin(cls, url: str | None) -> str | None:
        """In the form that browsers send as Origin."""
        if url is None:
            return None
        parts = urlsplit(url.lower())
        extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.port == 0 or extra:
            raise ValueError("must be an address with no path, such as https://colony.example.com")
        return f"{parts.scheme}://{parts.netloc}".removesuffix(f":{_DEFAULT_PORTS[parts.scheme]}")

    @field_validator("webhook_url_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must name an environment variable; the URL itself is a secret")
        return name
