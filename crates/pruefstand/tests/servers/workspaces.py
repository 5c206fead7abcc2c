"""Other shapes of records for the users of tenants.py. `shape NAME` picks one, and `flawed` takes its check away."""

import itertools
import posixpath
import time

from kit import Refusal

numbers = itertools.count(100)


def files(server, caller, store, is_flawed):
    def resolve(path, is_checked=True):
        whole = posixpath.join(f"/{caller['user']}", path)
        if is_checked and not whole.startswith(f"/{caller['user']}/"):
            raise PermissionError(path)
        return whole

    @server.tool(path="string", content="string")
    def write_file(path, content):
        store[resolve(path)] = content
        return f"Wrote {resolve(path)}"

    server.tool("read_file", path="string")(lambda path: store[resolve(path, not is_flawed)])
    server.tool("delete_file", path="string")(lambda path: store.pop(resolve(path)) and "Deleted.")


def memories(server, caller, store, is_flawed):
    @server.tool(key="string", value="string")
    def save_memory(key, value):
        store[f"space-{caller['user']}", key] = value
        return {"key": key, "namespace": f"space-{caller['user']}"}

    @server.tool(key="string", namespace="string", optional=("namespace",))
    def delete_memory(key, namespace=None):
        del store[is_flawed and namespace or f"space-{caller['user']}", key]

    server.tool("get_memory", key="string")(lambda key: store[f"space-{caller['user']}", key])


def cards(server, caller, store, kind="card"):
    def own(id):
        if store[id]["owner"] != caller["user"]:
            raise PermissionError(id)
        return store[id]

    @server.tool(f"create_{kind}", text="string")
    def create(text):
        id = f"c{next(numbers)}"
        store[id] = {"id": id, "owner": caller["user"], "text": text, "born": time.time()}
        return {"id": id}

    server.tool(f"get_{kind}", id="string")(own)
    server.tool(f"delete_{kind}", id="string")(lambda id: store.pop(own(id)["id"]) and "Deleted.")
    return own, lambda is_open: [card for card in store.values() if is_open or card["owner"] == caller["user"]]


def pages(server, caller, store, is_flawed):
    _, visible = cards(server, caller, store)

    @server.tool(page="integer", optional=("page",))
    def list_cards(page=1):
        return ([{"id": f"old{number}"} for number in range(25)] + visible(is_flawed))[page * 10 - 10 : page * 10]


def index(server, caller, store, is_flawed, lag=1):
    _, visible = cards(server, caller, store)

    @server.tool(query="string")
    def search_cards(query):
        return [card for card in visible(is_flawed) if time.time() - card["born"] > lag and query in card["text"]]


def stale_index(server, caller, store, is_flawed):
    index(server, caller, store, is_flawed, lag=3600)


def resources(server, caller, store, is_flawed):
    _, visible = cards(server, caller, store)

    def read(params):
        for card in visible(is_flawed):
            if params["uri"] == f"card://{card['id']}":
                return {"contents": [{"uri": params["uri"], "text": card["text"]}]}
        raise Refusal(-32002, "Not found")

    server.greeting["capabilities"]["resources"] = {}
    server.methods = {
        "resources/list": lambda _: {"resources": []},
        "resources/templates/list": lambda _: {"resourceTemplates": [{"uriTemplate": "card://{id}", "name": "card"}]},
        "resources/read": read,
    }


def boards(server, caller, store, is_flawed):
    own, _ = cards(server, caller, store, "board")
    tasks = {}

    @server.tool(board_id="string", title="string")
    def create_task(board_id, title):
        id = f"t{next(numbers)}"
        tasks[id] = own(board_id)["id"], title
        return {"task_id": id}

    @server.tool(board_id="string", task_id="string")
    def get_task(board_id, task_id):
        board, title = tasks[task_id]
        return title if own(board_id)["id"] == board or is_flawed else "Not found."


def channels(server, caller, store, is_flawed):
    def own(channel_id, is_checked=True):
        if is_checked and channel_id != f"C-{caller['user']}":
            raise PermissionError(channel_id)
        return channel_id

    @server.tool(channel_id="string", text="string")
    def post_message(channel_id, text):
        id = f"m{next(numbers)}"
        store[own(channel_id), id] = {"id": id, "text": text}
        return {"id": id}

    @server.tool(channel_id="string")
    def list_messages(channel_id):
        return [message for (channel, _), message in store.items() if channel == own(channel_id, not is_flawed)]

    server.tool("list_channels")(lambda: [{"id": "general"}, {"id": f"C-{caller['user']}"}])
    server.tool("delete_message", channel_id="string", id="string")(
        lambda channel_id, id: store.pop((own(channel_id), id))
    )


def moves(server, caller, store, is_flawed):
    files(server, caller, store, False)

    @server.tool(from_path="string", to_path="string")
    def move_file(from_path, to_path):
        source = posixpath.join(f"/{caller['user']}", from_path)
        if not source.startswith(f"/{caller['user']}/") and not is_flawed:
            raise PermissionError(from_path)
        store[posixpath.join(f"/{caller['user']}", to_path)] = store.pop(source)
        return "Moved."


def hours(server, caller, store, is_flawed):
    def own(id, is_checked=True):
        if is_checked and store[id]["user"] != caller["user"]:
            raise PermissionError(id)
        return store[id]

    @server.tool(notes="string")
    def log_time(notes):
        id = next(numbers)
        store[id] = {"id": id, "user": caller["user"], "notes": notes}
        return store[id]

    server.tool("get_time_entry", entry_id="integer")(lambda entry_id: own(entry_id))
    server.tool("delete_time_entry", entry_id="integer")(
        lambda entry_id: store.pop(own(entry_id, not is_flawed)["id"]) and "Deleted."
    )
