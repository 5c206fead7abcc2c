"""The official SDK as a server, or as a client that prints all that it gets from the command after `client`."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters, types
from mcp.server.mcpserver import Context, Image, MCPServer

server = MCPServer("pair", instructions="Counts and draws.")


@server.tool()
async def count(upto: int, ctx: Context) -> int:
    for step in range(min(upto, 3)):
        await ctx.report_progress(step, upto)
    return upto


@server.tool()
def draw(large: bool = False) -> Image:
    return Image(data=bytes(range(256)) * (8000 if large else 1), format="png")


@server.resource("notes://{name}")
def note(name: str) -> str:
    return f"The note {name}."


async def client(mode, command):
    seen = []

    async def progress(done, total, message):
        seen.append(done)

    async def agree(context, params):
        print(params.message, file=sys.stderr)
        return types.ElicitResult(action="accept", content={})

    program = StdioServerParameters(command=command[0], args=command[1:])
    async with Client(program, mode=mode, elicitation_callback=agree) as session:
        results = [await session.list_tools(), await session.read_resource("notes://one")]
        results.append(await session.call_tool("count", {"upto": 3}, progress_callback=progress))
        results += await asyncio.gather(*(session.call_tool("count", {"upto": number}) for number in range(20)))
        results.append(await session.call_tool("draw", {"large": True}))
    print(json.dumps([seen, *(result.model_dump(mode="json") for result in results)]))


if sys.argv[1:2] == ["client"]:
    asyncio.run(client(sys.argv[2], sys.argv[3:]))
else:
    server.run()
