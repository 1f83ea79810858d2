import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import httpx
import pytest

from lamarck.demo.local_model import NAME, NoLocalModel, local_model

MAIN = [sys.executable, "-m", "lamarck.demo.local_model"]


def chat(model, system, user, max_tokens):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    body = {"model": model.name, "messages": messages, "max_tokens": max_tokens, "temperature": 0}
    response = httpx.post(f"{model.base_url}/chat/completions", json=body, timeout=120)
    return response.raise_for_status().json()


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_the_real_model_answers_and_keeps_several_prefixes_warm():
    systems = ["Be honest and brief. " * 8 + f"You like {pet}. " * 6 for pet in ("cats", "dogs")]
    with local_model() as model:
        reply = chat(model, "Answer briefly.", "What is the capital of France?", 12)
        for system in systems:
            chat(model, system, "Hello.", 1)
        again = [chat(model, system, "Goodbye.", 1)["usage"] for system in systems]

    assert "Paris" in reply["choices"][0]["message"]["content"]
    for usage in again:
        assert usage["prompt_tokens"] - usage["prompt_tokens_details"]["cached_tokens"] < 15
    assert not listening(model.base_url)


def test_the_server_dies_with_its_parent():
    with subprocess.Popen(MAIN, stdout=subprocess.PIPE, text=True) as parent:
        try:
            url = parent.stdout.readline().split()[0]
            assert listening(url)
        finally:
            parent.kill()
    deadline = time.monotonic() + 60
    while listening(url):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_failed_download_is_one_message_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = subprocess.run(MAIN, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Could not download")
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.rglob("*.gguf"))


def test_a_damaged_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "lamarck").mkdir()
    (tmp_path / "lamarck" / f"{NAME}-Q8_0.gguf").write_bytes(b"not a model")
    with pytest.raises(NoLocalModel, match=r"did not start.*gguf is damaged"), local_model():
        pass


def test_a_missing_extra_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(NoLocalModel, match=r"xllamacpp not found.*\[demo\]"), local_model():
        pass
