"""Receives settlehook's outbound webhooks. `pip install standardwebhooks`, then: SECRET=whsec_… python receiver.py"""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["SECRET"])
handled: set[str] = set()  # in production, a unique column written in the same transaction as the effect


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            event = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self.send_error(401)
        if event["id"] not in handled:
            print(event["type"], event["id"], flush=True)  # your code goes here
            handled.add(event["id"])
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(os.environ.get("PORT", "9000"))), Receiver).serve_forever()
