"""Well-known hosts that sell model calls. Thinking done there would escape the ledger."""

import re

# Each stands for itself and every name below it.
_DOMAINS = (
    "ai-gateway.vercel.sh",
    "aiplatform.googleapis.com",
    "api-inference.huggingface.co",
    "api.ai21.com",
    "api.anthropic.com",
    "api.cerebras.ai",
    "api.cognitive.microsoft.com",
    "api.cohere.ai",
    "api.cohere.com",
    "api.deepinfra.com",
    "api.deepseek.com",
    "api.fireworks.ai",
    "api.groq.com",
    "api.hyperbolic.xyz",
    "api.llama.com",
    "api.minimax.io",
    "api.mistral.ai",
    "api.moonshot.ai",
    "api.moonshot.cn",
    "api.novita.ai",
    "api.nvidia.com",
    "api.openai.com",
    "api.perplexity.ai",
    "api.poe.com",
    "api.replicate.com",
    "api.sambanova.ai",
    "api.siliconflow.cn",
    "api.together.ai",
    "api.together.xyz",
    "api.x.ai",
    "api.z.ai",
    "chatgpt.com",
    "claude.ai",
    "codestral.mistral.ai",
    "cognitiveservices.azure.com",
    "dashscope-intl.aliyuncs.com",
    "dashscope.aliyuncs.com",
    "endpoints.huggingface.cloud",
    "gateway.ai.cloudflare.com",
    "generativelanguage.googleapis.com",
    "githubcopilot.com",
    "inference.ai.azure.com",
    "models.ai.azure.com",
    "models.github.ai",
    "ollama.com",
    "open.bigmodel.cn",
    "openai.azure.com",
    "openrouter.ai",
    "pollinations.ai",
    "router.huggingface.co",
    "services.ai.azure.com",
)
_SUFFIXES = tuple(f".{domain}" for domain in _DOMAINS)
_REGIONAL = re.compile(
    r"(?:^|\.)bedrock[a-z-]*\.[a-z0-9.-]+\.(?:amazonaws\.com|api\.aws)$"
    r"|-aiplatform\.googleapis\.com$"
)


def is_provider(host: str) -> bool:
    return f".{host}".endswith(_SUFFIXES) or _REGIONAL.search(host) is not None
