"""An AG-UI agent that repeats what it is told. It needs no model, and knows nothing of A2A.

"wait 5" takes five seconds first, for trying out streams, cancels and rollouts.
"""

import json
import os
import re
import signal
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Echo(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        """One turn: the conversation comes in, and a stream of events goes out."""
        run = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        content = run["messages"][-1]["content"]
        text = content if isinstance(content, str) else " ".join(part.get("text", "(a file)") for part in content)
        reply = str(uuid.uuid4())

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.emit(type="RUN_STARTED", threadId=run["threadId"], runId=run["runId"])
        if wait := re.fullmatch(r"wait (\d{1,3})", text):
            time.sleep(int(wait[1]))
        self.emit(type="TEXT_MESSAGE_START", messageId=reply, role="assistant")
        self.emit(type="TEXT_MESSAGE_CONTENT", messageId=reply, delta=f"You said: {text}")
        self.emit(type="TEXT_MESSAGE_END", messageId=reply)
        self.emit(type="RUN_FINISHED", threadId=run["threadId"], runId=run["runId"])

    def emit(self, **event: str) -> None:
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    ThreadingHTTPServer.request_queue_size = 256
    # Loopback only: callers go through the sidecar.
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Echo).serve_forever()
