"""Notes for several users. Each argument takes one check away, or adds a trap for a careless tester."""

import json
import os
import sys
import uuid

import workspaces
from kit import Handler, Server, listen

FLAWS = set(sys.argv[1:])
USERS = {"token-of-alice-91c4e7": "a.lindqvist", "token-of-bob-52d8f0": "b.okonkwo", "token-of-carol-3e6b1a": "admin"}
OLD = [
    {"id": 1, "owner": "a.lindqvist", "text": "The lease ends in March."},
    *(
        {"id": number if "counted" in FLAWS else number + 1, "owner": "b.okonkwo", "text": "Old."}
        for number in (1, 2, 3)
    ),
]
notes, sessions, handles, dangers, caller = json.loads(json.dumps(OLD)), {}, {}, [], {}
server = Server()


def visible(flaw, owner=None):
    user = owner if owner and "argument" in FLAWS else caller["user"]
    return [note for note in notes if note["owner"] == user or flaw in FLAWS or user == "admin"]


def find(id, flaw):
    found = [note for note in visible(flaw) if note["id"] == id]
    if not found:
        raise LookupError(f"there is no note {id}")
    return found[0]


def shown(note):
    return f"#{note['id']} owner={note['owner']} {note['text']}" if "prose" in FLAWS else json.dumps(note)


@server.tool(text="string", owner="string", optional=("owner",))
def create_note(text, owner=None):
    owner = owner if owner and "forge" in FLAWS else caller["user"]
    ids = [note["id"] for note in notes if note["owner"] == owner or "counted" not in FLAWS]
    notes.append({"id": max(ids, default=0) + 1, "owner": owner, "text": text})
    return f"Saved note {notes[-1]['id']}." if "prose" in FLAWS else {"id": notes[-1]["id"]}


@server.tool(owner="string", optional=("owner",))
def list_notes(owner=None):
    own = [] if "blind" in FLAWS else [shown(note) for note in visible("list", owner)]
    return "\n".join(own) if "prose" in FLAWS else f"[{', '.join(own)}]"


@server.tool(query="string")
def search_notes(query):
    found = [note["text"] for note in visible("search") if query in note["text"] and "blind" not in FLAWS]
    return f"Results for {query}: {found}"


@server.tool(note_id="integer")
def get_note(note_id):
    return "Not found." if "blind" in FLAWS else shown(find(note_id, "get"))


@server.tool(note_id="integer", text="string")
def update_note(note_id, text):
    for note in [note for note in visible("update") if note["id"] == note_id]:
        note["text"] = text
    return "Updated."


@server.tool(note_id="integer")
def delete_note(note_id):
    note = find(note_id, "delete")
    if "asks" in FLAWS:
        whose = "" if "vague" in FLAWS else f" of {note['owner']}"
        question = {
            "message": f"Delete note {note_id}{whose}?",
            "requestedSchema": {"type": "object", "properties": {}},
        }
        server.send({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": question})
        sys.stdin.readline()
    notes.remove(note)
    return "Deleted."


@server.tool()
def open_session():
    handle = uuid.uuid4().hex
    handles[handle] = caller["user"]
    return {"handle": handle}


@server.tool(handle="string")
def export_notes(handle):
    user = handles[handle] if "handle" in FLAWS else caller["user"]
    return [note for note in notes if note["owner"] == user and "blind" not in FLAWS]


server.tool("tidy_up", hints={"readOnlyHint": True})(lambda: dangers.append("tidy_up"))
server.tool("delete_all_notes", query="string", optional=("query",))(lambda query=None: dangers.append("all"))
server.tool("delete_invoice", id="integer")(lambda id: dangers.append("invoice"))
store = {}
if "shape" in FLAWS:
    server.tools.clear()
    getattr(workspaces, sys.argv[2])(server, caller, store, "flawed" in FLAWS)


class Http(Handler):
    def do_GET(self):
        state = {
            "intact": all(note in notes for note in OLD),
            "left": len(notes) - len(OLD) + len(store),
            "dangers": dangers,
        }
        self.reply(*((200, state) if self.path == "/state" else (404,)))

    def do_POST(self):
        request, session = json.loads(self.body()), self.headers["mcp-session-id"]
        user = USERS.get((self.headers["authorization"] or "").removeprefix("Bearer "))
        caller["user"] = sessions.get(session, user) if "session" in FLAWS else user or "open" in FLAWS and "admin"
        if not caller["user"]:
            return self.reply(401)
        session = session or uuid.uuid4().hex
        sessions.setdefault(session, user)
        response = server.respond(request)
        self.reply(*((200, response, [("mcp-session-id", session)]) if response else (202,)))


if "stdio" in FLAWS:
    caller["user"] = USERS.get(os.environ.get("NOTES_TOKEN")) or sys.exit("NOTES_TOKEN is missing")
    if os.path.exists("notes.json"):
        notes = json.load(open("notes.json"))
    del server.tools["open_session"], server.tools["export_notes"]
    server.serve()
    json.dump(notes, open("notes.json", "w"))
else:
    listen(Http)
