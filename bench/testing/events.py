"""The pieces of an OpenAI-style answer, as bytes."""

import json
from typing import Any

from bench.testing.sockets import Answer

CHAT = "/v1/chat/completions"
DONE = b"data: [DONE]\n\n"


def event(value: object) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()


def delta(content: Any = None, *, finish: str | None = None, model: str | None = None, **more: Any) -> bytes:
    choice = {"index": 0, "delta": {"content": content, **more}, "finish_reason": finish}
    named = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "model": model} if model else {}
    return event({**named, "choices": [choice]})


def usage(prompt: int, completion: int, **more: Any) -> bytes:
    return event({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, **more}})


def error(status: int, message: str, retry_after: object = None) -> Answer:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Answer({"error": {"code": status, "message": message}}, status, headers)
