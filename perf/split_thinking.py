"""What it costs to split a long reply's thinking from its answer, beside parsing the same reply's JSON.

python -m perf.split_thinking
"""

import json
import timeit
from collections.abc import Callable
from functools import partial

from bench.graders.thinking import split_reply

_PROSE = "Let me think about the case in which the first value is larger, and check it once more.\n" * 10
_CODE = "```cpp\nvector<int> a(n);\nfor (int i = 0; i < n; i++) best[i] = max(best[i - 1], a[i]);\n```\n"
_THINKING = (_PROSE + _CODE) * (100_000 // len(_PROSE + _CODE))
_REPLIES = {
    "both tags": f"<think>{_THINKING}</think>The answer is (D).",
    "both tags, code in the answer": f"<think>{_THINKING}</think>\n{_CODE}",
    "only the closing tag": f"{_THINKING}</think>The answer is (D).",
}


def _milliseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=10, repeat=100)) * 100


def main() -> None:
    for name, reply in _REPLIES.items():
        split = _milliseconds(partial(split_reply, reply))
        parse = _milliseconds(partial(json.loads, json.dumps({"content": reply})))
        print(f"{name}: {split:.2f} ms for 100 kB, {split / parse:.1f} times the JSON's {parse:.2f} ms")


if __name__ == "__main__":
    main()
