"""The environment that a harness starts with: the public contract, and what stock tools need."""

import marshal
import os
import sys

from lamarck_boot import seed
from lamarck_boot.packages import PACKAGES
from lamarck_boot.relay import PORTS
from lamarck_boot.wire import Order

RUNTIME = "/tmp/.lamarck"
HOME = "/tmp/home"
STDIN = f"{RUNTIME}/stdin"
SELFTEST_TOKEN = "selftest"
# Within a self-test, asking for another one succeeds at once.
NESTED_SELFTEST = "/bin/true"
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
)


def service_variables(token: str, models: str | None, api: str | None) -> dict[str, str]:
    variables = {"LAMARCK_TOKEN": token, "OPENAI_API_KEY": token, "ANTHROPIC_API_KEY": token}
    if models:
        variables |= {"OPENAI_BASE_URL": f"{models}/v1", "ANTHROPIC_BASE_URL": models}
    if api:
        variables["LAMARCK_API"] = api
    return variables


def prepare(order: Order, modules: seed.Modules) -> dict[str, str]:
    """Write the files that the variables name, and return the variables."""
    os.makedirs(RUNTIME)
    os.makedirs(HOME)
    _write("stdin", order.stdin)
    # An image's own variables stay, but not the owner's proxy, which Docker's client adds.
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    variables |= {
        "HOME": HOME,
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",  # or a timeout would lose what was printed
        "PIP_BREAK_SYSTEM_PACKAGES": "1",  # the root is read-only, so pip installs for the user
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "LAMARCK_WAKE": _write("wake.json", order.wake_json.encode()),
        "LAMARCK_SELFTEST": NESTED_SELFTEST if order.selftest else _selftest_command(modules),
    }
    if order.token is not None:
        urls = {service: f"http://127.0.0.1:{PORTS[service]}" for service in order.services}
        variables |= service_variables(order.token, urls.get("models"), urls.get("agent_api"))
        if "egress" in urls:
            proxy = f"http://lamarck:{order.token}@127.0.0.1:{PORTS['egress']}"
            variables |= dict.fromkeys(PROXY_VARIABLES, proxy)
            variables |= {"GIT_HTTP_PROXY_AUTHMETHOD": "basic", "NODE_USE_ENV_PROXY": "1"}
    if order.ca_pem is not None:
        variables |= dict.fromkeys(_CA_VARIABLES, _write("ca.pem", order.ca_pem))
        with open(f"{HOME}/.wgetrc", "wb") as settings:  # wget reads none of those variables
            settings.write(f"ca_certificate = {RUNTIME}/ca.pem\n".encode())
    if order.dependencies_bytes:
        variables |= {
            "LAMARCK_DEPENDENCIES": "/deps",
            "PYTHONPATH": _ahead("/deps", variables.get("PYTHONPATH")),
            "NODE_PATH": _ahead("/deps/node_modules", variables.get("NODE_PATH")),
            "PATH": f"{variables.get('PATH', os.defpath)}:/deps/bin:/deps/node_modules/.bin",
        }
    if order.scratch_bytes:
        variables |= {
            "LAMARCK_SCRATCH": "/scratch",
            "PYTHONPATH": _ahead(PACKAGES, variables.get("PYTHONPATH")),
            "PYTHONUSERBASE": "/scratch/.local",
            "PATH": f"{variables.get('PATH', os.defpath)}:{PACKAGES}/bin:/scratch/.local/bin",
        }
    return variables | order.env


def _ahead(folder: str, search_path: str | None) -> str:
    return f"{folder}:{search_path}" if search_path else folder


def _selftest_command(modules: seed.Modules) -> str:
    source = _write("modules", marshal.dumps(modules))
    arguments = " ".join(f'"{argument}"' for argument in seed.PYTHON_ARGUMENTS)
    script = f'#!/bin/sh\nexec "{sys.executable}" {arguments} selftest <{source}\n'
    path = _write("selftest", script.encode())
    os.chmod(path, 0o755)
    return path


def _write(name: str, data: bytes) -> str:
    with open(f"{RUNTIME}/{name}", "wb") as file:
        file.write(data)
    return file.name
