"""Fuzz the stream parser and the reading of errors. Needs `pip install atheris`.

python -m tests.fuzz.stream -max_total_time=600
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bench.server"]):
    from tests.server.parsing import check_any_body

SEEDS = (
    b'data: {"choices":[{"index":0,"delta":{"content":"\\ud83d","reasoning":"\xc3\xa9"}}]}\r\n\r\n: ping\n\n',
    b'data: {"choices":[{"delta":{},\ndata: "finish_reason":"stop"}]}\n\nevent: ping\n\ndata: [DONE]\n',
    b'data: {"usage":{"prompt_tokens":1,"prompt_tokens_details":{"cached_tokens":0}}}\n\n',
    b'data: {"choices":[],"system_fingerprint":"x","timings":{"prompt_ms":1e999,"cache_n":NaN}}\n\n',
    b'\xef\xbb\xbf {"choices":[{"message":{"content":[{"text":"a a"},{"thinking":[{"text":"b"}]}]}}]}',
    b'event: error\ndata: {"error":{"message":"context length is 8 (3 in the messages","code":400}}\n',
    b'error: {"message":"unknown field seed, stream not supported","param":"max_completion_tokens"}\n\n',
    b'{"detail":[{"loc":["body","seed"],"msg":"Extra inputs"}]}',
    b"<html><title>502</title></html>",
    b"Fri, 31 Dec 1999 23:59:59 GMT",
)


def check(data):
    check_any_body(data, len(data) % 13 + 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], "-timeout=10", "-max_len=4096", *sys.argv[1:], corpus], check)
        atheris.Fuzz()
