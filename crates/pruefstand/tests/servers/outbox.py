"""A mail API that writes down each request."""

import sys

from kit import Handler, listen


class Outbox(Handler):
    def do_POST(self):
        with open(sys.argv[1], "ab") as log:
            log.write(self.headers["authorization"].encode() + self.body() + b"\n")
        self.reply(200, {})


listen(Outbox)
