"""A small suite of model-written items, and a fake model's replies to it."""

import json
import re
import zlib

from bench.testing.server import Script

SUITE = """
version = "tiny"

[[tasks]]
name = "letters"
category = "Knowledge"
file = "letters.jsonl"
type = "multiple_choice"
quick_n = 40
reply_tokens = 10

[[tasks]]
name = "german"
category = "German"
file = "german.jsonl"
type = "multiple_choice"
language = "de"
reply_tokens = 100
"""
QUICK = 60
"""Items in profile quick: 40 of the 60 letters, and all 20 in German."""


def write_suite(folder, letters=60, german=20, text=SUITE):
    for task, count in (("letters", letters), ("german", german)):
        rows = (
            {
                "id": str(number),
                "question": f"Which colour has {task}-{number}?",
                "options": ["red", "green", "blue", "white"],
                "answer": "ABCD"[number % 4],
                "subject": f"subject {number % 3}",
            }
            for number in range(count)
        )
        (folder / f"{task}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    (folder / "tiny.toml").write_text(text)


def asked(request):
    """The task and the id of the item that a request asks."""
    found = re.search(r"(letters|german)-(\d+)", request.prompt)
    return found.groups() if found else ("no item", "-1")


def right(request, **more):
    return Script(f"The answer is ({'ABCD'[int(asked(request)[1]) % 4]}).", **more)


def wrong(request, **more):
    return Script(f"The answer is ({'BCDA'[int(asked(request)[1]) % 4]}).", **more)


def mixed(request, **more):
    """Right, wrong, silent or cut off, and always the same for one item."""
    luck = zlib.crc32(request.prompt.encode()) % 10
    if luck < 2:
        return Script(
            **({"content": "<think>So (A)", "finish": "length"} if luck else {"content": "Hm."}), **more
        )
    return (wrong if luck < 4 else right)(request, **more)
