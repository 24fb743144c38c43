"""A scripted model that speaks the APIs of Claude Code, Codex and Gemini CLI."""

import json
from collections import defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread
from typing import NamedTuple

_ids = count(1)


class Call(NamedTuple):
    tool: str
    arguments: dict


class Model(ThreadingHTTPServer):
    """Each step of a CLI's script is a text, a `Call`, or a function from the request to either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.requests = defaultdict(deque), defaultdict(list)
        Thread(target=self.serve_forever, daemon=True).start()

    def reply(self, cli, request):
        if _is_aside(request):
            return "<state_snapshot>a summary</state_snapshot>"
        step = self.scripts[cli].popleft() if self.scripts[cli] else "ok"
        self.requests[cli].append(request)
        return step(request) if callable(step) else step


def _is_aside(request):
    """A request for a title or a summary must not use up the script."""
    has_tools = request.get("tools") or "additional_tools" in json.dumps(request.get("input"))
    return not has_tools or request.get("text", {}).get("format")


def _messages(step, _):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "role": "assistant", "content": [], "usage": usage}
    reason = "tool_use" if isinstance(step, Call) else "end_turn"
    return [
        {"type": "message_start", "message": message | {"type": "message", "model": "mock"}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(step, _):
    name = f"r{next(_ids)}"
    if isinstance(step, Call):  # Codex's model calls its tools from JavaScript.
        code = f"text(JSON.stringify(await tools.{step.tool}({json.dumps(step.arguments)})))"
        item = {"type": "custom_tool_call", "call_id": name, "name": "exec", "input": code}
    else:
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "id": name, "content": content}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name}},
    ]


def _generated(step, size):
    part = {"text": step}
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    # Gemini compresses a conversation only if the counts follow its size.
    usage = {"promptTokenCount": size // 4, "totalTokenCount": size // 4}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_APIS = {
    "/messages": ("claude", _messages),
    "/responses": ("codex", _responses),
    "Content": ("gemini", _generated),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        cli, render = next((api for end, api in _APIS.items() if path.endswith(end)), (None, None))
        if cli is None:
            return self._send("application/json", json.dumps({"totalTokens": len(body) // 4}))
        events = render(self.server.reply(cli, json.loads(body)), len(body))
        if path.endswith(":generateContent"):
            return self._send("application/json", json.dumps(events[0]))
        lines = [
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in events
        ]
        return self._send("text/event-stream", "".join(lines))

    def _send(self, kind, text):
        with suppress(ConnectionError):  # Esc hangs up on the model.
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
