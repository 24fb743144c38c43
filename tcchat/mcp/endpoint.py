"""Answers MCP messages, as stateless streamable HTTP."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from msgspec.structs import replace
from twisted.internet.defer import Deferred

from tcchat.mcp import protocol
from tcchat.mcp.catalog import Catalog
from tcchat.mcp.protocol import INVALID_PARAMS, INVALID_REQUEST, Block, Message, RpcError
from tcchat.mcp.tool import Arguments, Tool
from tcchat.refusal import RateLimited, Refusal, excerpt, refusal_in
from tcchat.web.admission import Admission
from tcchat.web.calls import Call, Eventually
from tcchat.web.reply import JSON, NO_SNIFF, Reply, header
from tcchat.web.request import Request
from tcchat.web.routes import READ
from tcchat.web.subjects import Sent, Subject

Runner = Callable[[Request, Arguments], Eventually[bytes | Block]]
"""A runner runs a tool, and gives the text of a view or a block of its own making."""

_MAX_BATCH_REPLY_BYTES = 2**20
_EVENT_STREAM = header("Content-Type", "text/event-stream")


class Service(Protocol):
    """What a service adds to its catalog."""

    def runner(self, tool: str) -> Runner: ...

    def subject(self, touches: str) -> Subject:
        """Look up the `touches` of a tool's entry. An unknown word must raise."""

    def named(self, request: Request, arguments: Arguments) -> Arguments:
        """Return the arguments as a subject reads them, with any that the tool would fill in."""

    def check_url(self, request: Request) -> None:
        """Raise RpcError for a bad option in the endpoint's URL."""

    def refusal_text(self, refusal: Refusal) -> bytes: ...

    def budget_notice(self, request: Request) -> str: ...


class Endpoint:
    """Its route is free: each tool is charged and checked as its own route is."""

    def __init__(
        self, catalog: Catalog, service: Service, admission: Admission, headers: bytes
    ) -> None:
        self._catalog = catalog
        self._service = service
        self._admission = admission
        self._headers = headers
        self._json_headers = JSON + NO_SNIFF + headers
        self._tools: dict[str, tuple[Tool, Runner, Subject]] = {
            tool.name: (tool, service.runner(tool.name), service.subject(tool.touches))
            for tool in catalog.tools
        }

    def answer(self, request: Request) -> Eventually[Reply]:
        try:
            self._check_caller(request)
            body = protocol.read_body(request)
        except RpcError as fault:
            return self._error(None, fault)
        if isinstance(body, dict):
            return self._answer_message(request, body)
        # Each message gets a copy, since a tool drops its request's input. None of them may wait,
        # or it would keep the others' results in memory while their leases ran out.
        caller = request.call.caller
        parts = [(replace(request, call=Call(caller, must_end=True)), each) for each in body]
        return Deferred.fromCoroutine(self._answer_batch(request, parts))

    async def _answer_batch(self, request: Request, parts: list[tuple[Request, object]]) -> Reply:
        responses: list[bytes] = []
        for part, sent in parts:
            await self._admission.admit_next(request.call)
            answering = self._answer_message(part, sent, sum(map(len, responses)))
            reply = await answering if isinstance(answering, Deferred) else answering
            request.low_budget = part.low_budget or request.low_budget
            if isinstance(reply.body, bytes) and reply.body:
                responses.append(reply.body)
        request.call.has_waited = True  # so that its token is checked once more
        return Reply(b"[%b]" % b",".join(responses), self._json_headers) if responses else reply

    def _answer_message(
        self, request: Request, sent: object, batch_bytes: int | None = None
    ) -> Eventually[Reply]:
        """In a batch, `batch_bytes` is the size of the responses so far."""
        id = None
        try:
            message = protocol.read_message(sent)
            if (id := message.id) is None:
                if message.method == "notifications/cancelled":
                    self._cancel(request, message.params.get("requestId"))
                return Reply(b"", self._headers, 202)
            if batch_bytes is not None:
                _check_batched(message, batch_bytes)
            current = protocol.is_current(request, message)
            if message.method == "tools/call":
                return self._call_tool(request, id, message.params, current)
            result = protocol.result(id, self._describe(request, message, current), current)
            reply = Reply(result, self._json_headers)
            if message.method == "initialize":
                reply.headers += header("Mcp-Session-Id", protocol.new_session_id())
            return reply
        except RpcError as fault:
            return self._error(id, fault)

    def _error(self, id: str | int | None, fault: RpcError) -> Reply:
        return Reply(protocol.error(id, fault), self._json_headers, fault.status)

    def _no_response(self) -> Reply:
        """A cancelled call gets no response, which HTTP can only say with an empty stream."""
        return Reply(b"", _EVENT_STREAM + self._headers)

    def _cancel(self, request: Request, id: object) -> None:
        cancellations = self._admission.cancellations
        if not (protocol.is_id(id) and (key := protocol.call_key(request, id))):
            return
        if key not in cancellations:  # so it will be remembered, and sent to the other nodes
            try:
                self._admission.charge(request, READ)
            except RateLimited as refusal:
                raise RpcError(INVALID_REQUEST, refusal.message, refusal.status) from None
        cancellations.cancel(key)

    def _check_caller(self, request: Request) -> None:
        browsers = self._admission.browsers
        if not browsers.allows_origin(request):
            advice = f"it is not {browsers.setting}, nor in CHAT_CORS_ORIGINS."
            raise RpcError(INVALID_REQUEST, f"pages at this Origin are refused: {advice}", 403)
        self._service.check_url(request)

    def _describe(self, request: Request, message: Message, current: bool) -> dict[str, Any]:
        privacy = {"cacheScope": "private"} if request.call.caller.token else {}
        match message.method, current:
            case "initialize", _:
                return self._catalog.greeting(protocol.agreed_revision(message))
            case "server/discover", True:
                return self._catalog.discovery | privacy
            case "tools/list", _:
                return (
                    self._catalog.listing(everything=request.query.get("tools") == "all") | privacy
                )
            case "ping", False:
                return {}
        raise protocol.no_method(message.method, current)

    def _call_tool(
        self, request: Request, id: str | int, params: dict[str, Any], current: bool
    ) -> Eventually[Reply]:
        name, given = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or not (given is None or isinstance(given, dict)):
            raise RpcError(INVALID_PARAMS, "name must be a string, and arguments an object.", 200)
        if name not in self._tools:
            raise RpcError(INVALID_PARAMS, f"no tool {excerpt(name)}: see tools/list.", 200)
        tool, run, subject = self._tools[name]
        key, cancellations = protocol.call_key(request, id), self._admission.cancellations
        if key and cancellations.came_first(key):
            return self._no_response()

        def reply(text: bytes | Block, failed: bool = False) -> Reply:
            if key and request.call.is_abandoned:
                return self._no_response()
            content = [protocol.text_block(text) if isinstance(text, bytes) else text]
            # The warning has its own block, so that it never passes for part of a note or JSON.
            if not failed and (warning := self._service.budget_notice(request)):
                content.append(protocol.text_block(warning.encode()))
            result = {"content": content, "isError": failed}
            return Reply(protocol.result(id, result, current), self._json_headers)

        def refuse(refusal: Refusal) -> Reply:
            return reply(self._service.refusal_text(refusal), failed=True)

        try:
            self._admission.charge(request, tool.cost)
            arguments, access = tool.check(given or {}), self._admission.access
            self._admission.traffic.count_named(arguments)
            if access.members.by_name:
                named = self._service.named(request, arguments)
                access.check(request.call.caller, subject, Sent(named))
            text = run(request, arguments)
        except Refusal as refusal:
            return refuse(refusal)
        if isinstance(text, (bytes, dict)):
            return reply(text)
        if key:
            cancellations.watch(key, request.call, text)
        return text.addCallbacks(reply, lambda failure: refuse(refusal_in(failure)))


def _check_batched(message: Message, batch_bytes: int) -> None:
    if message.method == "initialize":
        raise RpcError(INVALID_REQUEST, "initialize cannot be part of a batch: send it alone.")
    if batch_bytes > _MAX_BATCH_REPLY_BYTES:
        cause = f"the batch's responses passed {_MAX_BATCH_REPLY_BYTES} bytes"
        raise RpcError(INVALID_REQUEST, f"{cause}, so this call was not run. Send it again.")
