"""A scripted stand-in for a model's API: model.py SCRIPT.json DIRECTORY. README.md lists the steps."""

import contextlib
import json
import math
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from apis import Json, Reply, Response, Tool, api_for
from calls import call_for

ADDRESS = ("127.0.0.1", 8099)
WINDOW_SECONDS = 3 * 3600


def text_of(value: Any) -> str:
    """The words in a message of any of the APIs."""
    if isinstance(value, list):
        return "\n".join(text for text in map(text_of, value) if text)
    if not isinstance(value, dict):
        return str(value or "")
    for key in ("text", "content", "output", "parts"):
        if key in value:
            return text_of(value[key])
    return json.dumps(value.get("functionResponse", {}).get("response", value))


def is_from_model(message: Json) -> bool:
    return message.get("role") in ("assistant", "model") or message.get("type", "").endswith("_call")


class Model:
    def __init__(self, script: list[Json] | dict[str, list[Json]], directory: Path) -> None:
        self.scripts = {"": script} if isinstance(script, list) else script
        self.directory = directory
        self.lock = threading.Lock()
        self.began = time.time()
        self.requests = 0
        self.quota_percent = 42
        self.reset = int(self.began) + WINDOW_SECONDS
        self.error = ""
        self.error_ends = 0.0
        self.error_path = ""
        self.network_returns = 0.0
        self.network_is_lost = threading.Event()
        kinds = ("input_tokens", "cached_tokens", "output_tokens")
        self.usage = {part: dict.fromkeys(kinds, 0) for part in ("all", "conversation")}

    def note(self, text: str) -> None:
        with (self.directory / "log").open("a") as log:
            print(f"[{time.time() - self.began:6.1f}s] {text}", file=log)

    def count(self, reply: Reply, is_conversation: bool) -> None:
        with self.lock:
            for part in ("all", "conversation") if is_conversation else ("all",):
                for kind, tokens in reply.usage().items():
                    self.usage[part][kind] += tokens
            (self.directory / "usage.json").write_text(json.dumps(self.usage))

    def next_step(self, opening: str, tools: list[Tool], request: str) -> Json:
        steps = next((steps for pattern, steps in self.scripts.items() if re.search(pattern, opening)), [])
        while steps:
            step = steps.pop(0)
            if step.keys() & {"say", "error", "hang", "offline"}:
                return step
            if call := call_for(step, tools, request):
                if call.is_preparation:
                    steps.insert(0, {key: value for key, value in step.items() if key != "before"})
                return step
            self.note(f"no tool is offered for {json.dumps(step)}")
        return {"say": "Nothing more."}

    def answer(self, path: str, body: Json) -> Response | None:
        """`None` closes the connection."""
        api = api_for(path)
        tools = api.tools(body)
        messages = api.messages(body)
        replies = [index for index, message in enumerate(messages) if is_from_model(message)]
        request = json.dumps(body)
        # A request for a title, or for the choice of a model, comes with two tools at most.
        is_conversation = len(tools) > 2
        with self.lock:
            self.requests += 1
            number = self.requests
            (self.directory / f"{number:03}.json").write_text(request)
            if time.time() < self.error_ends and path.startswith(self.error_path):
                self.note(f"#{number} error: {self.error}")
                return api.error(self.error, self.reset)
            step: Json = {"say": "A title"}
            if is_conversation:
                told = text_of(messages[replies[-1] + 1 :]) if replies else "(a new conversation)"
                self.note(f"#{number} told: {told[:900]!r}")
                step = self.next_step(text_of(messages[: replies[0]] if replies else messages), tools, request)
                self.note(f"#{number} step: {json.dumps(step)}")

        if "before" in step:
            subprocess.run(step["before"], shell=True, check=False)
        self.quota_percent = step.get("quota", self.quota_percent)
        if "hang" in step:
            time.sleep(step["hang"])
            return None
        if "offline" in step:
            self.network_returns = time.time() + step["offline"]
            self.network_is_lost.set()
            return None
        if "error" in step:
            self.error = step["error"]
            self.error_path = step.get("only", "")
            self.error_ends = math.ceil(time.time() + step["seconds"]) if "seconds" in step else 0
            if self.error == "limit" and self.error_ends:
                self.reset = int(self.error_ends)
                (self.directory / "reset").write_text(str(self.reset))
            return api.error(self.error, self.reset)

        if self.reset <= time.time():
            self.reset += WINDOW_SECONDS
        reply = Reply(number, step.get("say") or call_for(step, tools, request) or "", self.quota_percent)
        self.count(reply, is_conversation)
        return api.reply(path, body, reply, self.reset)


class Handler(BaseHTTPRequestHandler):
    """It speaks HTTP/1.0, so no connection outlasts a loss of the network."""

    model: Model

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def respond(self, response: Response) -> None:
        if isinstance(response.body, list):
            kind = "text/event-stream"
            content = ""
            for event in response.body:
                content += f"event: {event['type']}\n" if "type" in event else ""
                content += f"data: {json.dumps(event)}\n\n"
        else:
            kind = "application/json"
            content = json.dumps(response.body)
        self.send_response(response.status)
        for name, value in ({"content-type": kind, "content-length": len(content)} | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content.encode())

    def do_GET(self) -> None:
        self.respond(Response(404, {}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if "count" in self.path.lower():
            self.respond(Response(200, {"input_tokens": 1000, "totalTokens": 1000}))
        elif response := self.model.answer(self.path, body):
            self.respond(response)


def main() -> None:
    directory = Path(sys.argv[2])
    directory.mkdir(exist_ok=True)
    model = Model(json.loads(Path(sys.argv[1]).read_text()), directory)
    Handler.model = model
    while True:
        with ThreadingHTTPServer(ADDRESS, Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            model.network_is_lost.wait()
            server.shutdown()
        model.network_is_lost.clear()
        time.sleep(max(0, model.network_returns - time.time()))
        model.note("the network is back")


if __name__ == "__main__":
    main()
