import base64
import json
import pickle
import tracemalloc
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.core.errors import InputError
from bench.sandbox.judge import CodeTest
from bench.tasks.livecodebench_gen import rows
from bench.tasks.livecodebench_gen.rows import read_problem, read_problems


def as_json(tests, **options):
    return json.dumps([{"input": i, "output": o, "testtype": "stdin"} for i, o in tests], **options)


def packed(data):
    return base64.b64encode(zlib.compress(data)).decode()


def row(private, **changes):
    fields = {
        "question_content": 'Mind "private_test_cases": "eJ in the text.',
        "question_id": "a",
        "platform": "atcoder",
        "contest_date": "2024-01-06T00:00:00",
        "difficulty": "easy",
        "starter_code": "",
        "public_test_cases": as_json([("public", "1")]),
        "private_test_cases": private,
        "metadata": "{}",
    }
    return json.dumps(fields | changes)


def read(folder, text):
    path = folder / "test.jsonl"
    path.write_bytes(text.encode())
    return [list(read_problem(path, p.offset, p.length).tests()) for p in read_problems(path)]


texts = st.text('ab1 \n{}[],"\\é😀', max_size=30)


@given(
    tests=st.lists(st.builds(CodeTest, texts, texts), max_size=5),
    protocol=st.sampled_from([None, 2, 3, 4, 5]),
    chunk_bytes=st.integers(1, 200),
    style=st.sampled_from([{}, {"ensure_ascii": False}, {"indent": 2}, {"separators": (",", ":")}]),
)
def test_tests_come_back_wherever_chunks_end(tmp_path_factory, tests, protocol, chunk_bytes, style):
    private = as_json(tests, **style)
    line = row(packed(pickle.dumps(private, protocol)) if protocol else private).replace("/", "\\/")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_CHUNK_BYTES", chunk_bytes + 1)
        found = read(tmp_path_factory.getbasetemp(), f"\ufeff{line}\r\n\n  \n{line}")
    assert found == [[("public", "1"), *tests]] * 2


def test_one_test_at_a_time_is_in_memory(tmp_path):
    path = tmp_path / "test.jsonl"
    path.write_text(
        row(packed(pickle.dumps(as_json([("1" * 500_000, "2")] * 80))), metadata='{"func_name": "f"}')
    )
    tracemalloc.start()
    (problem,) = read_problems(path)
    assert (problem.function, sum(len(test.input) for test in problem.tests())) == ("f", 40_000_006)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the pickle was run",)


GOOD = pickle.dumps(as_json([("1", "2")]))
BROKEN = {
    "a pickle that runs code": (row(packed(pickle.dumps(Trap()))), "not a pickle of one string"),
    "a pickle of a list": (row(packed(pickle.dumps([]))), "not a pickle of one string"),
    "more after the string": (row(packed(GOOD[:-1] + b"0" * 999 + b".")), "not a pickle of one string"),
    "a cut pickle": (row(packed(GOOD[:-9])), "not a pickle of one string"),
    "a cut stream": (row(packed(GOOD)[:-8]), "cut short"),
    "a wrong checksum": (row(base64.b64encode(zlib.compress(GOOD)[:-4] + bytes(4)).decode()), "data check"),
    "not base64": (row("eJ!!!!!!"), "base64"),
    "a bomb": (row(packed(b"\x80\x04\x8d" + (1 << 40).to_bytes(8, "little"))), "limit of 2 GiB"),
    "no list": (row("{}"), "not a JSON list"),
    "an unclosed list": (row(as_json([("1", "2")])[:-1]), "not a JSON list"),
    "a test without output": (row('[{"input": ""}]'), "no text named output"),
    "deep nesting": (row("[" * 100_000 + "}"), "recursion"),
    "a missing column": (row("[]", difficulty=None), "no text named difficulty"),
    "a cut file": (row(packed(GOOD))[:-30], "ends inside its private tests"),
    "not JSON": ("version https://git-lfs", "Expecting value"),
}


@pytest.mark.parametrize(("line", "message"), BROKEN.values(), ids=BROKEN)
def test_broken_rows_are_refused_with_their_place(tmp_path, line, message):
    with pytest.raises(InputError, match=f"at byte 1 of .*test.jsonl cannot be read: .*{message}"):
        read(tmp_path, f"\n{line}")


def test_one_huge_test_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MOST_BYTES_AT_ONCE", 1 << 20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(tmp_path, row(packed(pickle.dumps(as_json([("1" * (2 << 20), "")])))))


def test_a_file_that_changed_under_its_index_is_noticed(tmp_path):
    path = tmp_path / "test.jsonl"
    path.write_text(row("[]"))
    with pytest.raises(InputError, match="has changed"):
        read_problem(path, 0, 10)
