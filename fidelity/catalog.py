"""The tools, prompts and resources that the suite's server scenarios ask for. `$name` stands for an argument."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
META = "io.modelcontextprotocol/"


@dataclass
class Entry:
    """A tool or prompt. It notifies, asks each round of questions, and then gives its content and the answers."""

    content: list[Json] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    notifications: list[tuple[str, Json]] = field(default_factory=list)
    rounds: list[dict[str, Json]] = field(default_factory=list)
    fails: bool = False

    def schema(self) -> Json:
        return {"type": "object", "properties": dict.fromkeys(self.arguments, STRING)}


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "An embedded text."}}


def form(message: str, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sample(words: str) -> Json:
    messages = [{"role": "user", "content": text(words)}]
    return {"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100}}


PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA=="
IMAGE = {"type": "image", "mimeType": "image/png", "data": PNG}
STRING = {"type": "string"}
CHOICE = {**STRING, "enum": ["active", "inactive", "pending"]}
TITLED = [{"const": "a", "title": "First"}, {"const": "b", "title": "Second"}]
NAME = form("What is your name?", name=STRING)
ROOTS = {"method": "roots/list", "params": {}}
DEFAULTS = form(
    "Check these values.",
    name={**STRING, "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={**CHOICE, "default": "active"},
    verified={"type": "boolean", "default": True},
)
CHOICES = form(
    "Choose.",
    untitledSingle=CHOICE,
    titledSingle={**STRING, "oneOf": TITLED},
    legacyEnum={**CHOICE, "enumNames": ["Active", "Inactive", "Pending"]},
    untitledMulti={"type": "array", "items": CHOICE},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)
LOGS = [("message", {"level": "info", "data": f"Step {step}"}) for step in (1, 2, 3)]
PROGRESS = [("progress", {"progress": done, "total": 100}) for done in (0, 50, 100)]
ASKING = "test_input_required_result_"

TOOLS = {
    "test_simple_text": Entry([text("A simple text.")]),
    "test_image_content": Entry([IMAGE]),
    "test_audio_content": Entry([{"type": "audio", "mimeType": "audio/wav", "data": WAV}]),
    "test_embedded_resource": Entry([embedded("test://embedded-resource")]),
    "test_multiple_content_types": Entry([text("Three kinds:"), IMAGE, embedded("test://mixed-content-resource")]),
    "test_error_handling": Entry([text("This tool always fails.")], fails=True),
    "test_tool_with_logging": Entry([text("Logged.")], notifications=LOGS),
    "test_logging_tool": Entry([text("Logged.")], notifications=LOGS),
    "test_tool_with_progress": Entry([text("Done.")], notifications=PROGRESS),
    "test_trigger_tool_change": Entry([text("Announced.")], notifications=[("tools/list_changed", {})]),
    "test_trigger_prompt_change": Entry([text("Announced.")], notifications=[("prompts/list_changed", {})]),
    "test_sampling": Entry(arguments=["prompt"], rounds=[{"sample": sample("$prompt")}]),
    "test_elicitation": Entry(arguments=["message"], rounds=[{"user": form("$message", username=STRING)}]),
    "test_elicitation_sep1034_defaults": Entry(rounds=[{"values": DEFAULTS}]),
    "test_elicitation_sep1330_enums": Entry(rounds=[{"choices": CHOICES}]),
    "test_missing_capability": Entry(rounds=[{"greeting": sample("Say hello.")}]),
    "test_streaming_elicitation": Entry(rounds=[{"user_name": NAME}]),
    ASKING + "elicitation": Entry(rounds=[{"user_name": NAME}]),
    ASKING + "sampling": Entry(rounds=[{"capital_question": sample("What is the capital of France?")}]),
    ASKING + "list_roots": Entry(rounds=[{"client_roots": ROOTS}]),
    ASKING + "request_state": Entry([text("state-ok")], rounds=[{"confirm": form("Sure?", ok={"type": "boolean"})}]),
    ASKING + "tampered_state": Entry(rounds=[{"user_name": NAME}]),
    ASKING + "multiple_inputs": Entry(rounds=[{"user_name": NAME, "greeting": sample("Hi."), "client_roots": ROOTS}]),
    ASKING + "multi_round": Entry(rounds=[{"step1": NAME}, {"step2": form("Which colour?", color=STRING)}]),
    ASKING + "capabilities": Entry(rounds=[{"user_name": NAME, "greeting": sample("Say hello.")}]),
}
PROMPTS = {
    "test_simple_prompt": Entry([text("A simple prompt.")]),
    "test_prompt_with_arguments": Entry([text("The arguments are $arg1 and $arg2.")], ["arg1", "arg2"]),
    "test_prompt_with_embedded_resource": Entry([embedded("$resourceUri"), text("Sum it up.")], ["resourceUri"]),
    "test_prompt_with_image": Entry([IMAGE, text("Describe it.")]),
    ASKING + "prompt": Entry(rounds=[{"user_context": form("What is it about?", context=STRING)}]),
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "A static text."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "A watched text."},
}
