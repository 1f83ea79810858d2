"""A scripted stand-in for a model provider, for self-tests and tests. It is never a real model.

with ScriptedModel(lambda request: Reply("42")) as model:
    client = OpenAI(base_url=f"{model.url}/v1", api_key="unused")
"""

from lamarck_boot.scripted.script import Bill, Reply, Request, ToolCall
from lamarck_boot.scripted.server import ScriptedModel

__all__ = ["Bill", "Reply", "Request", "ScriptedModel", "ToolCall"]
