"""From the bytes of a response to chunks of a reply. Pure: no network and no clock.

The body may be server-sent events (html.spec.whatwg.org/multipage/server-sent-events.html), JSON Lines, or
one JSON object. Its content type is not trusted: the first character tells.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bench.server.wire import Json, as_count, as_figures, as_object, as_objects, as_text, decode

MAX_EVENT_BYTES = 32 * 2**20

_QUOTED = 20_000
"""Far more than is shown, so that a key in the text is still whole when it is taken out."""
_BOM = b"\xef\xbb\xbf"
_OPENING = re.compile(rb"\A(?:\s|\xef\xbb\xbf)++")
_KEEP_ALIVES = (b"heartbeat", b"keep-alive", b"keepalive", b"ping")
_BANNER_RULE = "━━━━━"
_read_json = json.JSONDecoder(strict=False).raw_decode


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class CallPiece(NamedTuple):
    """A part of a tool call. The parts with one `number` make a call."""

    number: int | None
    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Chunk:
    """One event of a stream. Times are from `time.perf_counter()`."""

    sent_at: float
    """When the request left."""
    arrived_at: float
    """When the chunk's last byte was read, before it was parsed."""
    content: str = ""
    reasoning: str = ""
    finish_reason: str | None = None
    usage: Usage | None = None
    timings: dict[str, float] | None = None
    """llama.cpp's own figures."""
    fingerprint: str | None = None
    """The `system_fingerprint`, which a proxy passes on from its backend."""
    whole: bool = False
    """The server did not stream: this is the entire reply."""
    calls: tuple[CallPiece, ...] = ()
    model: str | None = None


class StreamError(Exception):
    """The body reports an error (`payload` holds it), or is no chat reply at all."""

    def __init__(self, text: str, payload: Json | None = None) -> None:
        super().__init__(text)
        self.payload = payload


class StreamParser:
    """Feed it the body in pieces of any size, then close it."""

    def __init__(self, sent_at: float = 0.0) -> None:
        self.done = False
        """The server has sent `[DONE]`."""
        self._sent_at = sent_at
        self._arrived_at = sent_at
        self._rest = bytearray()
        self._data = bytearray()
        self._after_cr = False
        self._event = b""
        self._is_json: bool | None = None
        self._banner_rules: int | None = 0
        """How many of the two rules around llama-swap's banner have come. None once the reply has begun."""

    def feed(self, piece: bytes, arrived_at: float = 0.0) -> Iterator[Chunk]:
        if self.done or not piece:
            return
        self._arrived_at = arrived_at
        if self._is_json is None:
            piece = self._open(piece)
        if self._after_cr and piece[:1] == b"\n":
            piece = piece[1:]
        self._after_cr = piece[-1:] == b"\r"
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = piece.split(b"\n")
        if lines and self._rest:
            lines[0] = bytes(self._rest) + lines[0]
            self._rest.clear()
        self._rest += rest
        for line in lines:
            if (line or self._data or self._event) and (chunk := self._line(line)):
                yield chunk
            if self.done:
                return
        if len(self._rest) + len(self._data) > MAX_EVENT_BYTES:
            raise StreamError(f"an event of more than {MAX_EVENT_BYTES // 2**20} MB")

    def close(self) -> Iterator[Chunk]:
        """What a body holds that ends without a last line break."""
        yield from self.feed(b"\n\n", self._arrived_at)
        if self._data and (chunk := self._dispatch()):
            yield chunk

    def _open(self, piece: bytes) -> bytes:
        """Skip a byte-order mark and blank keep-alives, and learn the body's kind."""
        piece = _OPENING.sub(b"", bytes(self._rest) + piece)
        self._rest.clear()
        if _BOM.startswith(piece):
            return piece
        if piece[:1] == b"<":
            raise StreamError("an HTML page")
        self._is_json = piece[:1] == b"{"
        return piece

    def _line(self, line: bytes) -> Chunk | None:
        line = line.strip()
        if line.startswith(b"data:"):
            return self._add(line[5:].lstrip())
        if self._is_json:
            return self._add(line) if line else None
        if not line:
            chunk = self._dispatch() if self._data else None
            self._event = b""
            return chunk
        if line.startswith(b"event:"):
            self._event = line[6:].strip()
        elif line.startswith(b"error:"):  # older llama.cpp
            self._event = b"error"
            return self._add(line[6:].lstrip())
        elif line.startswith(b"{"):  # a proxy's error, written into the stream without framing
            return self._add(line)
        elif not line.startswith((b":", b"id:", b"retry:", b"data")):
            raise StreamError(f"plain text ({line[:_QUOTED].decode(errors='replace')})")
        return None

    def _add(self, data: bytes) -> Chunk | None:
        if self._data:
            self._data += b"\n" + data
            return None
        if data in _KEEP_ALIVES or self._event in _KEEP_ALIVES:
            return None
        if data == b"[DONE]":
            self.done = True
            return None
        # Nearly every event is one line. Taking it at once also reads servers that omit the blank line.
        text = data.decode(errors="replace")
        try:
            payload, end = _read_json(text)
        except (ValueError, RecursionError):
            payload, end = None, -1
        if end == len(text):
            return self._chunk(payload)
        self._data += data
        return None

    def _dispatch(self) -> Chunk | None:
        text = self._data.decode(errors="replace")
        self._data.clear()
        payload = decode(text)
        if payload is None and self._event != b"error":
            raise StreamError(f"broken JSON ({text[:_QUOTED]})")
        return self._chunk(text if payload is None else payload)

    def _chunk(self, payload: object) -> Chunk | None:
        if not isinstance(payload, dict):
            if self._event == b"error":
                raise StreamError("an error", {"error": payload})
            return None
        if self._event == b"error" or payload.get("error") or payload.get("object") == "error":
            raise StreamError("an error", payload)
        chunk = Chunk(self._sent_at, self._arrived_at)
        choices = payload.get("choices")
        if isinstance(choices, list):
            for choice in choices:
                if isinstance(choice, dict) and not choice.get("index"):
                    _read_choice(choice, chunk)
                    break
        elif self._is_json and "usage" not in payload:
            raise StreamError(
                "JSON without choices", payload if payload.keys() & {"detail", "message"} else None
            )
        if usage := payload.get("usage"):
            chunk.usage = _read_usage(as_object(usage))
        if timings := payload.get("timings"):
            chunk.timings = as_figures(timings)
        chunk.fingerprint = as_text(payload.get("system_fingerprint"))
        chunk.model = as_text(payload.get("model"))
        return chunk if self._banner_rules is None else self._without_banner(chunk, self._banner_rules)

    def _without_banner(self, chunk: Chunk, rules: int) -> Chunk:
        """While it loads a model, llama-swap can send lines of its own as thinking, between two rules."""
        if rules or chunk.reasoning.startswith(_BANNER_RULE):
            *inside, rest = chunk.reasoning.split(_BANNER_RULE, 2 - rules)
            rules += len(inside)
            chunk.reasoning = rest if rules == 2 and rest.strip() else ""
        self._banner_rules = None if chunk.reasoning or chunk.content else rules
        return chunk


def _read_choice(choice: Json, chunk: Chunk) -> None:
    if choice.get("error"):
        raise StreamError("an error", choice)
    delta = choice.get("delta")
    if not isinstance(delta, dict):
        delta = as_object(choice.get("message"))
        chunk.whole = bool(delta)
    content = delta.get("content") or delta.get("refusal")
    # Some servers send the same thinking under both names.
    reasoning = delta.get("reasoning_content") or delta.get("reasoning")
    if isinstance(content, str):
        chunk.content = content
    elif content:
        chunk.content = _text_of_parts(content)
        reasoning = reasoning or "".join(_text_of_parts(part.get("thinking")) for part in as_objects(content))
    if isinstance(reasoning, str):
        chunk.reasoning = reasoning
    if calls := delta.get("tool_calls"):
        chunk.calls = tuple(_read_call(call, chunk.whole) for call in as_objects(calls))
    if (reason := choice.get("finish_reason")) not in (None, "null", "None"):
        chunk.finish_reason = as_text(reason)


def _read_call(call: Json, whole: bool) -> CallPiece:
    function = as_object(call.get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    number = None if whole else as_count(call.get("index"))
    return CallPiece(number, as_text(call.get("id")) or "", as_text(function.get("name")) or "", arguments)


def _text_of_parts(parts: object) -> str:
    if isinstance(parts, str):
        return parts
    texts = (part.get("text") for part in as_objects(parts) if part.get("type", "text") == "text")
    return "".join(text for text in texts if isinstance(text, str))


def _read_usage(usage: Json) -> Usage | None:
    prompt, completion = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    if not prompt and not completion:  # zeros stand for "not counted"
        return None
    cached = as_count(as_object(usage.get("prompt_tokens_details")).get("cached_tokens"))
    reasoning = as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    return Usage(prompt or None, completion, cached, reasoning)
