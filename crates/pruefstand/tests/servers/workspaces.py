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
