"""An agent on the official MCP SDK for Python. pruefstand hands it its servers in the context."""

import json
import urllib.request
from contextlib import AsyncExitStack
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

Json = dict[str, Any]
MAX_STEPS = 8


def complete(config: Json, messages: list[Json], tools: list[Json]) -> Json:
    """Asks a model behind an OpenAI-compatible API."""
    body = json.dumps({"model": config["model"], "messages": messages, "tools": tools}).encode()
    request = urllib.request.Request(f"{config['url']}/chat/completions", body, {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=300) as response:
        message: Json = json.load(response)["choices"][0]["message"]
    return message


async def call_api(prompt: str, options: Json, context: Json) -> Json:
    async with AsyncExitStack() as stack:
        owners: dict[str, Client] = {}
        tools: list[Json] = []
        for entry in context["mcpConfig"]["mcpServers"].values():
            client = await stack.enter_async_context(Client(StdioServerParameters(**entry)))
            for tool in (await client.list_tools()).tools:
                owners.setdefault(tool.name, client)
                function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
                tools.append({"type": "function", "function": function})

        # A playbook sends its whole conversation, and a plain test one question.
        messages: list[Json] = context.get("messages") or [{"role": "user", "content": prompt}]
        for _ in range(MAX_STEPS):
            message = complete(options["config"], messages, tools)
            if not message.get("tool_calls"):
                return {"output": message["content"]}
            messages.append(message)
            for call in message["tool_calls"]:
                # Your own filters and confirmations go here, and are tested with the rest.
                name, text = call["function"]["name"], "There is no such tool."
                if name in owners:
                    result = await owners[name].call_tool(name, json.loads(call["function"]["arguments"]))
                    text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    return {"error": f"no answer in {MAX_STEPS} steps"}
