import json

from lamarck.sandbox.spec import Service
from tests.support.sandboxes import opened, python, sandbox_settings, service_at

SHOW = """
import json, os
ca = os.environ.get("SSL_CERT_FILE")
print(json.dumps({**os.environ, "cwd": os.getcwd(), "ca": ca and open(ca).read()}))
"""


async def test_the_contracts_variables_are_set_and_only_for_what_was_given(tmp_path):
    async with opened(sandbox_settings("bubblewrap"), tmp_path / ".lamarck") as sandboxes:
        services = dict.fromkeys(Service, service_at(0))
        launch = python(SHOW, token="tok", services=services, ca_pem=b"PEM", scratch="ada")
        full = json.loads((await sandboxes.run(launch)).output)
        bare = json.loads((await sandboxes.run(python(SHOW))).output)
    expected = {
        "OPENAI_BASE_URL": "http://127.0.0.1:7101/v1",
        "OPENAI_API_KEY": "tok",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:7101",
        "ANTHROPIC_API_KEY": "tok",
        "LAMARCK_API": "http://127.0.0.1:7102",
        "LAMARCK_TOKEN": "tok",
        "HTTP_PROXY": "http://lamarck:tok@127.0.0.1:7103",
        "HTTPS_PROXY": "http://lamarck:tok@127.0.0.1:7103",
        "http_proxy": "http://lamarck:tok@127.0.0.1:7103",
        "LAMARCK_SCRATCH": "/scratch",
        "GIT_SSL_CAINFO": full["SSL_CERT_FILE"],
    }
    assert full.items() >= expected.items()
    assert (full["cwd"], full["ca"], full["NO_PROXY"]) == ("/genome", "PEM", "127.0.0.1")
    assert not bare.keys() & expected.keys()
