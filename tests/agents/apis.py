"""The wire formats of the Anthropic Messages, OpenAI Responses and Gemini APIs, as far as the agents need them."""

import json
import math
import time
from dataclasses import dataclass, field
from typing import Any, ClassVar

Json = dict[str, Any]


@dataclass
class Tool:
    name: str
    fields: list[str]
    namespace: str | None = None
    takes_text: bool = False


@dataclass
class Call:
    tool: Tool
    arguments: Json | str
    is_preparation: bool = False
    """The step is still to be done after this call."""


@dataclass
class Reply:
    """What the model answers. Its token counts follow from its number, so no two replies have the same."""

    number: int
    content: str | Call
    quota_percent: int

    def usage(self) -> dict[str, int]:
        """`input_tokens` leaves out those that were read from the cache."""
        return {
            "input_tokens": 1000 + 7 * self.number,
            "cached_tokens": 200 + 3 * self.number,
            "output_tokens": 50 + self.number,
        }


@dataclass
class Response:
    status: int
    body: Json | list[Json]
    """A list is sent as server-sent events."""
    headers: Json = field(default_factory=dict)


def seconds_until(moment: float) -> int:
    return math.ceil(moment - time.time())


class Anthropic:
    ERRORS: ClassVar[dict[str, tuple[int, str, str]]] = {
        "login": (401, "authentication_error", "invalid x-api-key"),
        "rate": (429, "rate_limit_error", "This request would exceed the rate limit for your organization."),
        "limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
        "credit": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        "invalid": (400, "invalid_request_error", "The request is malformed."),
        "server": (500, "api_error", "Internal server error"),
        "overloaded": (529, "overloaded_error", "Overloaded"),
    }

    def messages(self, body: Json) -> list[Json]:
        return list(body.get("messages", []))

    def tools(self, body: Json) -> list[Tool]:
        tools = body.get("tools", [])
        return [Tool(tool["name"], list(tool.get("input_schema", {}).get("properties", {}))) for tool in tools]

    def quota(self, status: str, percent: int, reset: int) -> Json:
        values = {"status": status, "reset": reset, "representative-claim": "five_hour"}
        values |= {"5h-status": status, "5h-reset": reset, "5h-utilization": percent / 100}
        values |= {"7d-status": "allowed", "7d-reset": reset + 400_000, "7d-utilization": 0.1}
        return {f"anthropic-ratelimit-unified-{name}": value for name, value in values.items()}

    def error(self, kind: str, reset: int) -> Response:
        status, name, message = self.ERRORS[kind]
        response = Response(status, {"type": "error", "error": {"type": name, "message": message}})
        if kind == "limit":
            response.headers = self.quota("rejected", 100, reset) | {"retry-after": seconds_until(reset)}
        return response

    def reply(self, path: str, body: Json, reply: Reply, reset: int) -> Response:
        counts = reply.usage()
        usage = {
            "input_tokens": counts["input_tokens"] - 100,
            "cache_creation_input_tokens": 100,
            "cache_read_input_tokens": counts["cached_tokens"],
            "output_tokens": counts["output_tokens"],
        }
        block: Json
        if isinstance(reply.content, Call):
            block = {"type": "tool_use", "id": f"toolu_{reply.number}", "name": reply.content.tool.name, "input": {}}
            whole = block | {"input": reply.content.arguments}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.content.arguments)}
        else:
            block = {"type": "text", "text": ""}
            whole = block | {"text": reply.content}
            delta = {"type": "text_delta", "text": reply.content}
        stop = {"stop_reason": "tool_use" if isinstance(reply.content, Call) else "end_turn", "stop_sequence": None}
        message = {"id": f"msg_{reply.number}", "type": "message", "role": "assistant", "model": body.get("model")}
        headers = self.quota("allowed", reply.quota_percent, reset)
        if not body.get("stream"):
            return Response(200, message | stop | {"content": [whole], "usage": usage}, headers)
        # As in the real API, the output is not yet counted when the message starts.
        start: Json = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        events: list[Json] = [
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return Response(200, events, headers)


class Responses:
    ERRORS: ClassVar[dict[str, tuple[int, str, str]]] = {
        "login": (401, "invalid_api_key", "Incorrect API key provided."),
        "rate": (429, "rate_limit_exceeded", "Rate limit reached for requests per min. Please try again in 1s."),
        "limit": (429, "usage_limit_reached", "The usage limit has been reached"),
        "credit": (429, "insufficient_quota", "You exceeded your current quota."),
        "invalid": (400, "invalid_request_error", "The request is malformed."),
        "server": (500, "server_error", "The server had an error while processing your request."),
        "overloaded": (503, "server_is_overloaded", "Our servers are currently overloaded."),
    }

    def messages(self, body: Json) -> list[Json]:
        return list(body.get("input", []))

    def tools(self, body: Json) -> list[Tool]:
        # Codex offers some tools in an item of the input, and groups some in namespaces.
        offered = list(body.get("tools") or [])
        for item in self.messages(body):
            offered += item.get("tools", [])
        tools = []
        for group in offered:
            namespace = group["name"] if "tools" in group else None
            for tool in group.get("tools", [group]):
                fields = list((tool.get("parameters") or {}).get("properties", {}))
                tools.append(Tool(tool.get("name", tool["type"]), fields, namespace, tool["type"] == "custom"))
        return tools

    def quota(self, percent: int, reset: int) -> Json:
        values = {"used-percent": percent, "window-minutes": 300, "reset-at": reset}
        return {f"x-codex-primary-{name}": value for name, value in values.items()}

    def error(self, kind: str, reset: int) -> Response:
        status, name, message = self.ERRORS[kind]
        error: Json = {"type": name, "code": name, "message": message}
        if kind == "limit":
            error |= {"plan_type": "plus", "resets_at": reset}
            return Response(status, {"error": error}, self.quota(100, reset))
        return Response(status, {"error": error})

    def reply(self, path: str, body: Json, reply: Reply, reset: int) -> Response:
        item: Json = {"id": f"item_{reply.number}", "status": "completed"}
        if isinstance(reply.content, Call):
            tool = reply.content.tool
            item |= {"call_id": f"call_{reply.number}", "name": tool.name}
            if tool.takes_text:
                item |= {"type": "custom_tool_call", "input": reply.content.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(reply.content.arguments)}
            if tool.namespace:
                item["namespace"] = tool.namespace
        else:
            content = [{"type": "output_text", "text": reply.content, "annotations": []}]
            item |= {"type": "message", "role": "assistant", "content": content}
        counts = reply.usage()
        usage = {
            "input_tokens": counts["input_tokens"] + counts["cached_tokens"],
            "input_tokens_details": {"cached_tokens": counts["cached_tokens"]},
            "output_tokens": counts["output_tokens"],
            "output_tokens_details": {"reasoning_tokens": 10},
            "total_tokens": sum(counts.values()),
        }
        response = {"id": f"resp_{reply.number}", "created_at": int(time.time()), "model": body.get("model")}
        events: list[Json] = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response | {"output": [item], "usage": usage}},
        ]
        return Response(200, events, self.quota(reply.quota_percent, reset))


class Gemini:
    ERRORS: ClassVar[dict[str, tuple[int, str, str]]] = {
        "login": (401, "UNAUTHENTICATED", "API key not valid. Please pass a valid API key."),
        "rate": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
        "limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
        "credit": (429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
        "invalid": (400, "INVALID_ARGUMENT", "The request is malformed."),
        "server": (500, "INTERNAL", "An internal error has occurred."),
        "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    }

    def messages(self, body: Json) -> list[Json]:
        return list(body.get("contents", []))

    def tools(self, body: Json) -> list[Tool]:
        tools = []
        for group in body.get("tools", []):
            for tool in group.get("functionDeclarations", []):
                schema = tool.get("parametersJsonSchema") or tool.get("parameters") or {}
                tools.append(Tool(tool["name"], list(schema.get("properties", {}))))
        return tools

    def error(self, kind: str, reset: int) -> Response:
        status, name, message = self.ERRORS[kind]
        error: Json = {"code": status, "status": name, "message": message}
        if kind == "limit":
            seconds = seconds_until(reset)
            error["message"] = f"{message} Please retry in {seconds}s."
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
        return Response(status, {"error": error})

    def reply(self, path: str, body: Json, reply: Reply, reset: int) -> Response:
        part: Json
        if isinstance(reply.content, Call):
            call = {"name": reply.content.tool.name, "args": reply.content.arguments}
            part = {"functionCall": call, "thoughtSignature": "c2ln"}
        elif body.get("generationConfig", {}).get("responseMimeType") == "application/json":
            # Gemini CLI asks a small model which model should answer, and who should speak next.
            choice = {"reasoning": "-", "complexity_reasoning": "-", "complexity_score": 90}
            part = {"text": json.dumps(choice | {"model_choice": "pro", "next_speaker": "user"})}
        else:
            part = {"text": reply.content}
        counts = reply.usage()
        usage = {
            "promptTokenCount": counts["input_tokens"] + counts["cached_tokens"],
            "cachedContentTokenCount": counts["cached_tokens"],
            "candidatesTokenCount": counts["output_tokens"] - 10,
            "thoughtsTokenCount": 10,
            "totalTokenCount": sum(counts.values()),
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
        whole = {"candidates": [candidate], "usageMetadata": usage}
        return Response(200, [whole] if "stream" in path else whole)


Api = Anthropic | Responses | Gemini


def api_for(path: str) -> Api:
    if "/messages" in path:
        return Anthropic()
    return Responses() if "/responses" in path else Gemini()
