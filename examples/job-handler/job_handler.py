"""A job handler that checks that each file is a PDF, PNG or JPEG. docs/jobs.md has the protocol.

As a Lambda function, its entry point is `job_handler.handler`.
As a server: `pip install standardwebhooks`, then SECRET=whsec_… python job_handler.py
"""

import base64
import json
import os
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

FORMATS = {b"%PDF-": "pdf", b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg"}
SMALLEST_LEGIBLE_BYTES = 10_000


def handler(call: dict[str, Any], _context: object = None) -> dict[str, Any]:
    # The same file can come twice. Anything with a side effect should be keyed by call["idempotency_key"].
    file = call["file"]
    if "url" in file:
        with urllib.request.urlopen(file["url"], timeout=15) as download:
            head = download.read(8)
    else:
        head = base64.b64decode(file["content_base64"])[:8]
    found = [name for magic, name in FORMATS.items() if head.startswith(magic)]
    if not found:
        return {"error": {"code": "UNSUPPORTED_FORMAT", "message": f"{file['name']} is not a PDF, PNG or JPEG"}}
    doubts = [{"type": "low_confidence", "data": {"size": file["size"]}}] * (file["size"] < SMALLEST_LEGIBLE_BYTES)
    return {"format": found[0], "events": doubts}


class Server(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        from standardwebhooks import Webhook, WebhookVerificationError  # a Lambda function does not need it

        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            call = Webhook(os.environ["SECRET"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self.send_error(401)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(handler(call)).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "9100"))), Server).serve_forever()
