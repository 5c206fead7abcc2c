"""A minimal MCP server with one tool."""

import json
import sys
from typing import Any

TOOL = {"name": "echo", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}}
GREETING = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "e", "version": "1"}}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result: dict[str, Any] = GREETING if request["method"] == "initialize" else {"tools": [TOOL]}
        if request["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": request["params"]["arguments"].get("text", "")}]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
