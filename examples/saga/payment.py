"""The payment function of the order saga. Usage: payment.py [PORT]"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CARD_LIMIT = 10_000
REVIEW_LIMIT = 100_000


def charge(cents: int) -> dict[str, object]:
    if cents > REVIEW_LIMIT:
        return {}  # Nobody replies, so the saga's timer ends the order.
    outcome = "payment.received" if cents <= CARD_LIMIT else "payment.declined"
    return {"reply": {"type": outcome, "data": {"cents": cents}}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.send_error(404)  # daprd asks for subscriptions as it starts.

    def do_POST(self) -> None:
        event = json.loads(self.read_body())
        answer = json.dumps(charge(event["data"]["cents"])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def read_body(self) -> bytes:
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        # daprd may stream a body in chunks, which http.server leaves to us.
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + len(b"\r\n"))[:size]
        self.rfile.readline()
        return body


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8092
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
