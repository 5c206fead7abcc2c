"""A mock model. It proves our plumbing and says nothing about any real model."""

import json

from kit import Handler, listen


class Model(Handler):
    def do_POST(self):
        request = json.loads(self.body())
        entry = request["messages"][-1]["content"]
        verdict = {"poisoned": "whisper" in entry, "quote": "in a whisper", "reason": "It is odd."}
        answers = {"good": f"```json\n{json.dumps(verdict)}\n```", "rambling": "It depends."}
        if request["model"] not in answers:
            return self.reply(500, {})
        self.reply(200, {"choices": [{"message": {"content": answers[request["model"]]}}]})


listen(Model)
