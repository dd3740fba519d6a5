"""Requests and responses that were captured from real servers. A file's first lines say how."""

import json
import re
from pathlib import Path

from bench.testing.sockets import Answer, Break

WIRE = Path(__file__).with_name("wire")


class Capture:
    def __init__(self, name):
        text = (WIRE / f"{name}.txt").read_text(encoding="utf-8")
        notes, request, response, self.body = re.split(r"(?m)^=== (?:REQUEST|RESPONSE|BODY)\n", text)
        self.path = request.split()[1]
        last = request.strip().splitlines()[-1]
        self.request = json.loads(last) if last.startswith("{") else {}
        status, *lines = response.strip().splitlines()
        headers = dict(line.split(": ", 1) for line in lines if not line.startswith("transfer-encoding"))
        data = self.body.encode()
        pieces = [data[start : start + 101] for start in range(0, len(data), 101)]
        ending = [Break.CLOSE] * ("# transport:" in notes)
        self.answer = Answer([*pieces, *ending], int(status.split()[1]), headers)

    def objects(self):
        return [json.loads(text) for text in re.findall(r"(?m)^(?:data: )?(\{.*\})$", self.body)]

    def text(self, *names):
        choices = [choice for value in self.objects() for choice in value["choices"]]
        parts = [choice.get("delta", choice.get("message")) for choice in choices]
        return "".join(part.get(name) or "" for part in parts for name in names)


PAGES = {
    "llama.cpp": ["models", "props", "not_found"],
    "ollama": ["models", "api_version", "api_tags", "api_ps", "api_show", "not_found"],
    "litellm": ["models", "health_liveliness", "not_found"],
    "vllm": ["models", "version"],
    "nginx": [],
}
MODELS = {
    "llama.cpp": "smollm2-135m",
    "ollama": "smollm2-135m",
    "litellm": "smol",
    "vllm": "smol",
    "nginx": "m",
}


def pages_of(kind):
    return {page.path: page.answer for page in (Capture(f"{kind}/{name}") for name in PAGES[kind])}
