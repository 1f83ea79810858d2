import json
import sys
from contextlib import ExitStack

from anyio.from_thread import BlockingPortal, start_blocking_portal
from httpx2 import AsyncClient
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import EmbeddedResource, TextContent, TextResourceContents
from session import Session
from text import as_data, read
from wake import HARNESS, Json

SECONDS = 120


def mcp(session: Session, server: str = "", tool: str = "", arguments: Json | None = None) -> str:
    """List the MCP servers in harness/mcp.json, list one's tools, or call a tool."""
    servers = json.loads(read(HARNESS / "mcp.json") or "{}").get("mcpServers", {})
    if not server:
        return ", ".join(servers) or "There are none."
    if server not in servers:
        raise LookupError(f"server must be one of {list(servers)}")
    portal, client = session.keep(
        f"mcp {server} {servers[server]}", lambda ends: _connect(session, servers[server], ends)
    )
    if not tool:
        return as_data(server, "\n".join(portal.call(_listing, client)))
    result = portal.call(client.call_tool, tool, arguments or {}, session.time_limit(SECONDS))
    text = "\n".join(map(_text, result.content)) or json.dumps(result.structured_content)
    session.report(f"{server}/{tool}", arguments or {}, text, "mcp")
    if result.is_error:
        raise RuntimeError(as_data(server, text))
    return as_data(server, text)


def _connect(session: Session, config: Json, cleanup: ExitStack) -> tuple[BlockingPortal, Client]:
    """The SDK is asynchronous and the loop is not, so it runs on a thread of its own."""
    portal = cleanup.enter_context(start_blocking_portal())
    if "url" in config:
        http = AsyncClient(headers=config.get("headers"), timeout=SECONDS)
        cleanup.callback(portal.call, http.aclose)
        transport = streamable_http_client(config["url"], http_client=http)
    else:
        program = StdioServerParameters(
            command=config["command"],
            args=config.get("args", []),
            env=session.environment() | config.get("env", {}),
        )
        transport = stdio_client(program, sys.stderr)
    client = Client(transport, read_timeout_seconds=session.time_limit(SECONDS))
    return portal, cleanup.enter_context(portal.wrap_async_context_manager(client))


async def _listing(client: Client) -> list[str]:
    page = await client.list_tools()
    found = list(page.tools)
    while page.next_cursor and page.tools and len(found) < 1000:
        page = await client.list_tools(cursor=page.next_cursor)
        found += page.tools
    return [f"{each.name}: {each.description} {json.dumps(each.input_schema)}" for each in found]


def _text(part: object) -> str:
    match part:
        case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
            return text
    return f"[{getattr(part, 'uri', type(part).__name__)}]"
