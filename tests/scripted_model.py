"""An OpenAI-compatible server that says what a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && cat patch.txt"


@dataclass
class Raw:
    status: int
    body: str = "{}"
    headers: dict = field(default_factory=dict)


def bash(command, number=0):
    call = {"name": "bash", "arguments": json.dumps({"command": command})}
    return {"content": "Next.", "tool_calls": [{"id": f"call{number}", "type": "function", "function": call}]}


def commands(*script):
    """Plays an agent that runs these commands in turn."""

    def answer(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        return bash(script[turn], turn)

    return answer


def observations(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, host):
        super().__init__((host, 0), _Handler)
        # Takes the request's body, and gives a message or a Raw response.
        self.answer = None
        self.requests = []
        self.authorizations = set()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.authorizations.add(self.headers.get("Authorization"))
        self._send(self.server.answer(request) if self.path == "/v1/chat/completions" else Raw(404))

    def do_GET(self):
        self._send(self.server.answer(self.path))

    def _send(self, answer):
        if not isinstance(answer, Raw):
            completion = {
                "model": "scripted-1",
                "system_fingerprint": "fp-test",
                "choices": [{"message": {"role": "assistant", **answer}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
            }
            answer = Raw(200, json.dumps(completion))
        body = answer.body.encode()
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in ({"Content-Length": len(body)} | answer.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model(host="127.0.0.1"):
    with ScriptedModel(host) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
