"""A local stand-in for each provider.

What it sends is checked against the types of the provider's own client, which its maker generates from the API's
description. What it receives is checked against the rules that the real one enforces.
"""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise, takewhile
from urllib.parse import parse_qsl, urlsplit

from pydantic import TypeAdapter

KEY = "key-of-the-stand-in"
FRESH, CACHED, WRITTEN = 1000, 4000, 200  # The tokens of every reply.


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # Pairs of a tool and its arguments.
    fault: str = ""  # `cut` ends the stream early, `dropped` the connection, and `stalled` sends nothing more.
    is_too_long: bool = False

    @property
    def pieces(self):
        return [self.text[start : start + 5] for start in range(0, len(self.text), 5)]


def sql(query):
    return Reply(calls=[("sql", {"query": query})])


def checked(shape, value):
    TypeAdapter(shape).validate_json(json.dumps(value))
    return value


class StandIn:
    """`script` holds a `Reply` or a status for each request to come."""

    kind = model = root = ""
    api = "completions"
    page_size = 2
    loaded = ()  # The models that Ollama has in memory.

    def __init__(self):
        self.script, self.requests, self.keys, self.faults = [], [], [], []
        self.models = [self.model, "second", "third", "fourth", "fifth"]
        self.released = threading.Event()
        self.url = self.headers = ""

    @property
    def config(self):
        provider = f'[providers.own]\nurl = "{self.url}"\nkind = "{self.kind}"\nkey_variable = "STAND_IN_KEY"\n'
        return f'[models]\nchat = "own:{self.model}"\n{provider}'

    def key_in(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def hear(self, headers):
        self.keys.append(self.key_in(headers))
        self.headers += str(headers)

    def page(self, after):
        start = self.models.index(after) + 1 if after else 0
        return self.models[start : start + self.page_size], start + self.page_size < len(self.models)


class OpenAI(StandIn):
    kind, model, root = "openai", "gpt-4o", "/v1"
    chat_path, dollars = "/v1/chat/completions", "0.009500"  # $2.50, $1.25 and $10 a million.
    letters = "aeiouxyz"

    def listing(self, query):
        from openai.types import Model

        names, has_more = self.page(query.get("after"))
        data = [checked(Model, {"id": one, "object": "model", "created": 1, "owned_by": "own"}) for one in names]
        return {"object": "list", "data": data, "has_more": has_more}

    def error(self, status):
        return {"error": {"message": f"Refused {self.keys[-1]}", "type": "requests", "param": None, "code": None}}

    def results_in(self, body):
        assert body["stream_options"] == {"include_usage": True}
        called = [call["id"] for one in body["messages"] for call in one.get("tool_calls", [])]
        assert called == [one["tool_call_id"] for one in body["messages"] if one["role"] == "tool"]
        return [one["content"] for one in body["messages"] if one["role"] == "tool"]

    def tools_in(self, body):
        return [one["function"]["name"] for one in body.get("tools", [])]

    def events(self, reply, number):
        from openai.types.chat import ChatCompletionChunk

        def chunk(delta=None, finish=None, **more):
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
            about = {"id": f"c{number}", "object": "chat.completion.chunk", "created": 1, "model": self.model}
            return f"data: {json.dumps(checked(ChatCompletionChunk, about | {'choices': choices} | more))}"

        events = [chunk({"role": "assistant", "content": ""}), *(chunk({"content": one}) for one in reply.pieces)]
        for index, (tool, arguments) in enumerate(reply.calls):
            opening = {"id": f"call_{number}_{index}", "type": "function", "function": {"name": tool, "arguments": ""}}
            halves = [{"function": {"arguments": half}} for half in _halves(arguments)]
            events += [chunk({"tool_calls": [{"index": index} | one]}) for one in (opening, *halves)]
        usage = {"prompt_tokens": FRESH + CACHED, "completion_tokens": WRITTEN}
        usage |= {"total_tokens": FRESH + CACHED + WRITTEN, "prompt_tokens_details": {"cached_tokens": CACHED}}
        finish = "length" if reply.is_too_long else "tool_calls" if reply.calls else "stop"
        return events, [chunk({}, finish), chunk(usage=usage), "data: [DONE]"]

    def embeddings(self, body):
        """A text's vector counts its letters. The rows come in reverse, as only their `index` binds."""
        from openai.types import CreateEmbeddingResponse

        rows = [
            {"object": "embedding", "index": index, "embedding": [text.count(one) for one in self.letters]}
            for index, text in enumerate(body["input"])
        ]
        usage = {"prompt_tokens": 10 * len(rows), "total_tokens": 10 * len(rows)}
        answer = {"object": "list", "data": rows[::-1], "model": body["model"], "usage": usage}
        checked(CreateEmbeddingResponse, answer)
        del rows[0]["index"]  # As Gemini does.
        return answer


class OpenRouter(OpenAI):
    """It refuses a call of the present turn that comes back without the signature of its thought."""

    model, api = "openai/gpt-4o", "openrouter"

    def results_in(self, body):
        turn = takewhile(lambda one: one["role"] != "user", reversed(body["messages"]))
        assert all(one["reasoning_details"][0]["data"] == "signed" for one in turn if one.get("tool_calls"))
        return super().results_in(body)

    def events(self, reply, number):
        (first, *events), ending = super().events(reply, number)
        thought = {"type": "reasoning.encrypted", "data": "signed", "id": "t", "format": "google-gemini-v1", "index": 0}
        opening = json.loads(first.removeprefix("data: "))
        opening["choices"][0]["delta"]["reasoning_details"] = [thought]
        return [f"data: {json.dumps(opening)}", *events], ending


class Responses(OpenAI):
    """OpenAI's own API, which keeps a conversation unless it is told not to."""

    chat_path, api = "/v1/responses", "responses"

    def results_in(self, body):
        assert body["store"] is False
        called = [one["call_id"] for one in body["input"] if one.get("type") == "function_call"]
        results = [one for one in body["input"] if one.get("type") == "function_call_output"]
        assert called == [one["call_id"] for one in results]
        return [one["output"] for one in results]

    def events(self, reply, number):
        from openai.types.responses import ResponseStreamEvent

        def event(kind, **fields):
            fields |= {"type": f"response.{kind}", "sequence_number": 0}
            return f"data: {json.dumps(checked(ResponseStreamEvent, fields))}"

        response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": self.model, "output": []}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        place = {"item_id": f"msg_{number}", "output_index": 0, "content_index": 0, "logprobs": []}
        events = [event("created", response=response | {"status": "in_progress"})]
        events += [event("output_text.delta", delta=one, **place) for one in reply.pieces]
        for index, (tool, arguments) in enumerate(reply.calls, 1):
            call = {"type": "function_call", "id": f"fc_{number}_{index}", "call_id": f"call_{number}_{index}"}
            call |= {"name": tool, "arguments": json.dumps(arguments)}
            events += [event(f"output_item.{step}", output_index=index, item=call) for step in ("added", "done")]
        usage = {"input_tokens": FRESH + CACHED, "output_tokens": WRITTEN, "total_tokens": FRESH + CACHED + WRITTEN}
        usage |= {"input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0}}
        usage |= {"output_tokens_details": {"reasoning_tokens": 50}}
        status = "incomplete" if reply.is_too_long else "completed"
        cause = {"reason": "max_output_tokens"} if reply.is_too_long else None
        return events, [
            event(status, response=response | {"status": status, "incomplete_details": cause, "usage": usage})
        ]


class Anthropic(StandIn):
    kind, model = "anthropic", "claude-haiku-4-5"
    chat_path, dollars = "/v1/messages", "0.002400"  # $1, $0.10 and $5 a million.

    def key_in(self, headers):
        assert headers["anthropic-version"]
        return super().key_in(headers)

    def listing(self, query):
        from anthropic.types import ModelInfo

        names, has_more = self.page(query.get("after_id"))
        about = {"type": "model", "lifecycle": "active", "created_at": "2026-01-01T00:00:00Z"}
        data = [checked(ModelInfo, about | {"id": one, "display_name": one.title()}) for one in names]
        return {"data": data, "has_more": has_more, "first_id": names[0], "last_id": names[-1]}

    def error(self, status):
        return {"type": "error", "error": {"type": "rate_limit_error", "message": f"Refused {self.keys[-1]}"}}

    def results_in(self, body):
        messages, results = body["messages"], []
        assert (body["max_tokens"] > 0, messages[0]["role"], messages[-1]["role"]) == (True, "user", "user")
        for before, after in pairwise(messages):
            called = [one["id"] for one in before["content"] if one["type"] == "tool_use"]
            assert called == [one.get("tool_use_id") for one in after["content"][: len(called)]]  # Results come first.
            assert all(one.get("text", "any") for one in before["content"])
            results += [one["content"] for one in after["content"][: len(called)]]
        return [one if isinstance(one, str) else one[0]["text"] for one in results]

    def tools_in(self, body):
        return [one["name"] for one in body.get("tools", [])]

    def events(self, reply, number):
        from anthropic.types import RawMessageStreamEvent

        def event(kind, **fields):
            return f"event: {kind}\ndata: {json.dumps(checked(RawMessageStreamEvent, {'type': kind} | fields))}"

        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        opening = {"id": f"m{number}", "type": "message", "role": "assistant", "model": self.model, "content": []}
        events = [event("message_start", message=opening | {"usage": usage}), 'event: ping\ndata: {"type": "ping"}']
        blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": one} for one in reply.pieces])]
        for index, (tool, arguments) in enumerate(reply.calls):
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
            blocks.append(({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": tool, "input": {}}, deltas))
        for index, (block, deltas) in enumerate(blocks[not reply.text :]):
            events.append(event("content_block_start", index=index, content_block=block))
            events += [event("content_block_delta", index=index, delta=one) for one in deltas]
            events.append(event("content_block_stop", index=index))
        reason = "max_tokens" if reply.is_too_long else "tool_use" if reply.calls else "end_turn"
        ending = event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": WRITTEN})
        return events, [ending, event("message_stop")]


class Gemini(StandIn):
    kind, model = "gemini", "gemini-3.5-flash"
    chat_path, dollars = f"/v1beta/models/{model}:streamGenerateContent", "0.003900"  # $1.50, $0.15 and $9.
    signature = "c2lnbmVk"

    def key_in(self, headers):
        return headers.get("x-goog-api-key")

    def listing(self, query):
        names, has_more = self.page(query.get("pageToken"))
        about = {"inputTokenLimit": 1048576, "supportedGenerationMethods": ["generateContent"]}
        return {"models": [about | {"name": f"models/{one}"} for one in names]} | (
            {"nextPageToken": names[-1]} if has_more else {}
        )

    def error(self, status):
        return {"error": {"code": status, "message": f"Refused {self.keys[-1]}", "status": "RESOURCE_EXHAUSTED"}}

    def results_in(self, body):
        contents, results, unsigned = body["contents"], [], []
        for before, after in pairwise(contents):
            called = [one for one in before["parts"] if "functionCall" in one]
            answered = [one["functionResponse"] for one in after["parts"] if "functionResponse" in one]
            assert [one["functionCall"]["name"] for one in called] == [one["name"] for one in answered]
            results += [next(iter(one["response"].values())) for one in answered]
            unsigned += [one for one in called[:1] if one.get("thoughtSignature") != self.signature]
            if after["role"] == "user" and any("text" in one for one in after["parts"]):
                unsigned.clear()
        assert not unsigned  # Those of the present turn must come back.
        return results

    def tools_in(self, body):
        return [one["name"] for tool in body.get("tools", []) for one in tool["functionDeclarations"]]

    def events(self, reply, number):
        from google.genai.types import GenerateContentResponse

        def chunk(parts, usage, **more):
            candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | more
            answer = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": self.model}
            return f"data: {json.dumps(checked(GenerateContentResponse, answer))}"

        read = {"promptTokenCount": FRESH + CACHED, "cachedContentTokenCount": CACHED}
        calls = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in reply.calls]
        calls[:1] = [one | {"thoughtSignature": self.signature} for one in calls[:1]]
        events = [chunk([{"text": one}], read) for one in reply.pieces] + [chunk(calls, read)] * bool(calls)
        usage = read | {"candidatesTokenCount": WRITTEN - 50, "thoughtsTokenCount": 50}
        return events, [chunk([{"text": ""}], usage, finishReason="MAX_TOKENS" if reply.is_too_long else "STOP")]


def _halves(arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        provider, address = self.server.provider, urlsplit(self.path)
        provider.hear(self.headers)
        if address.path == "/api/ps" and provider.loaded:
            return self.answer(200, {"models": provider.loaded})
        if address.path != ("/v1beta/models" if provider.kind == "gemini" else "/v1/models"):
            return self.answer(404, provider.error(404))
        if provider.script and isinstance(provider.script[0], int):
            return self.answer(status := provider.script.pop(0), provider.error(status))
        return self.answer(200, provider.listing(dict(parse_qsl(address.query))))

    def do_POST(self):
        provider, body = self.server.provider, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        provider.requests.append(body)
        provider.hear(self.headers)
        if self.path == "/v1/embeddings" and not provider.script:
            return self.answer(200, provider.embeddings(body))
        if isinstance(reply := provider.script.pop(0), int):
            return self.answer(reply, provider.error(reply))
        if self.path == "/v1/embeddings":
            return self.answer(200, provider.embeddings(body))
        assert urlsplit(self.path).path == provider.chat_path
        provider.results_in(body)
        events, ending = provider.events(reply, len(provider.requests))
        self.opening(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events + ending * (not reply.fault):
            self.wfile.write(b"%x\r\n%s\n\n\r\n" % (len(event.encode()) + 2, event.encode()))
        if reply.fault == "stalled":
            provider.released.wait(60)
        elif reply.fault != "dropped":
            self.wfile.write(b"0\r\n\r\n")
        return None

    def answer(self, status, value):
        data = json.dumps(value).encode()
        self.opening(status, {"Content-Type": "application/json", "Content-Length": len(data), "Retry-After": "0.01"})
        self.wfile.write(data)

    def opening(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def standing_in(provider):
    class Server(ThreadingHTTPServer):
        def finish_request(self, *arguments):
            try:
                super().finish_request(*arguments)
            except ConnectionError:
                pass
            except Exception as error:
                provider.faults.append(error)

    with Server(("127.0.0.1", 0), _Handler) as server:
        server.provider, provider.url = provider, f"http://127.0.0.1:{server.server_port}{provider.root}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield provider
        finally:
            provider.released.set()
            server.shutdown()
    for fault in provider.faults:
        raise fault
