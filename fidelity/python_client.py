"""Plays the exchanges from standard input against the command in the arguments, and prints what came back."""

import asyncio
import json
import sys
import time
from typing import Any

from exchanges import Json
from mcp import Client, ClientSession, MCPError, StdioServerParameters, types
from pydantic import BaseModel, RootModel


class Player:
    def __init__(self, reply: Json) -> None:
        self.reply = reply
        self.heard: list[Json] = []

    async def hear(self, message: BaseModel | Exception) -> None:
        self.heard.append({"error": str(message)} if isinstance(message, Exception) else message.model_dump())

    def replying_with(self, result: type[BaseModel]) -> Any:
        async def callback(context: object, params: BaseModel | None = None) -> BaseModel:
            self.heard.append({"asked for": result.__name__, "params": params and params.model_dump()})
            return result.model_validate(self.reply)

        return callback

    async def play(self, session: ClientSession, exchange: Json) -> Json:
        order = []

        async def answer(request: Json) -> Json:
            sent = session.send_request(types.Request[Json, str](**request), RootModel[Json])
            try:
                return {"result": (await asyncio.wait_for(sent, exchange.get("cancel_after", 60))).root}
            except MCPError as error:
                return {"error": error.error.model_dump()}
            except asyncio.TimeoutError:
                return {"error": "cancelled"}
            finally:
                order.append(request["params"].get("name"))

        self.reply = exchange.get("reply", {})
        answers = await asyncio.gather(*map(answer, exchange["requests"]))
        until, deadline = exchange.get("until"), time.monotonic() + 10
        while until and all(message.get("method") != until for message in self.heard) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        heard, self.heard = self.heard, []
        return {"answers": answers, "order": order, "heard": heard}


async def main(exchanges: Json) -> None:
    player = Player(exchanges["start"]["reply"])
    async with Client(
        StdioServerParameters(command=sys.argv[1], args=sys.argv[2:]),
        sampling_callback=player.replying_with(types.CreateMessageResult),
        elicitation_callback=player.replying_with(types.ElicitResult),
        list_roots_callback=player.replying_with(types.ListRootsResult),
        message_handler=player.hear,
    ) as client:
        assert client.session.initialize_result
        records = {"greeting": client.session.initialize_result.model_dump()}
        for name, exchange in exchanges.items():
            records[name] = await player.play(client.session, exchange)
    print(json.dumps(records))


if __name__ == "__main__":
    asyncio.run(main(json.load(sys.stdin)))
