"""Candidates that bench serves itself."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from bench.launch.privacy import public_words
from bench.pick.result import _common_start
from tests.pick.stand_in import write_model, write_program
from tests.support import unavailable


@pytest.fixture
def served(pick, tmp_path):
    program = write_program(tmp_path)
    return lambda *words, **more: pick(*words, "--llama-server", program, "--drift-prompts", 0, **more)


@pytest.fixture
def starts(tmp_path):
    def starts():
        path = tmp_path / "starts.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    return starts


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_from_files_to_the_sentence(served, starts, tmp_path):
    for name, size, loss in (("Q8_0", 8000, 0), ("Q2_K", 2000, 40), ("Q5_K_M", 5000, 0), ("Q4_K_M", 4000, 0)):
        write_model(tmp_path / f"toy-1.5b-{name}.gguf", size, loss=loss)
    done = served("toy-*.gguf", "--server-flags", "-ngl 99")
    assert [*done.verdicts.values()] == ["worse", "within", "not_needed"]
    assert done.found["summary"].startswith("Run Q4_K_M: 50% smaller")
    assert [each["name"][9:] for each in starts()] == ["Q8_0", "Q2_K", "Q4_K_M"]
    assert not any(is_alive(each["pid"]) for each in starts())
    picked = done.found["candidates"][1]
    assert (picked["flags"], picked["context_size"]) == ("llama-server -ngl 99", 20480)
    assert (picked["size_bytes"], picked["memory"]["source"]) == (4000, "process")
    assert str(tmp_path) not in done.stdout
    assert served("toy-*.gguf", "--server-flags", "-ngl 99").verdicts == done.verdicts
    assert len(starts()) == 3
    assert "server flags" in served("toy-*.gguf", status=2).stderr
    write_model(tmp_path / "toy-1.5b-Q4_K_M.gguf", 4000, loss=50)
    assert "file's contents" in served("toy-*.gguf", "--server-flags", "-ngl 99", status=2).stderr


def test_one_that_does_not_load_and_one_that_crashes(served, tmp_path):
    traits = {"a": {"broken": True}, "b": {"crashes_after": 10}, "c": {}, "d": {}}
    files = [write_model(tmp_path / f"{name}.gguf", ord(name), **each) for name, each in traits.items()]
    done = served(*files, status=1)
    assert done.verdicts == {"a": "failed", "b": "failed", "c": "within"}
    assert "out of memory while loading" in done.stderr
    assert "illegal memory access" in done.stderr
    assert "out of memory while loading" in served(*files, "--baseline", "a", status=1).stderr


def test_setups_give_flags_as_arguments_and_memory_limits_the_choice(served, starts, tmp_path):
    write_model(tmp_path / "it's $(touch x) ;.gguf", 100)
    write_model(tmp_path / "large.gguf", 300_000_000 // 100)
    flags = {"lossy": "--lossy", "plain": "--note '`touch x`; y'", "base": ""}
    entries = (
        f'[[setup]]\nname = "{name}"\nfile = "it\'s $(touch x) ;.gguf"\nflags = "{each}"\n'
        for name, each in flags.items()
    )
    (tmp_path / "setups.toml").write_text("".join(entries))
    done = served("--setups", "setups.toml")
    assert done.verdicts == {"lossy": "worse", "plain": "within"}
    assert (starts()[-1]["flags"][-1], (tmp_path / "x").exists()) == ("`touch x`; y", False)
    done = served("--setups", "setups.toml", "--max-memory", "1MB")
    assert (done.found["pick"], set(done.verdicts.values())) == ("base", {"not_needed"})
    assert done.found["summary"].startswith("No model both fits --max-memory")
    assert any("does not fit --max-memory" in note for note in done.found["notes"])


def test_stored_replies_of_another_set_up_are_not_passed_off(served, bench, tmp_path):
    files = [write_model(tmp_path / f"{name}.gguf", ord(name)) for name in "ab"]
    options = ("--limit", 20, "--extra-body", '{"tenant": "acme-1234"}')
    found = served(*files, *options, "--server-flags", "--lora /one/x.gguf").found
    assert ("acme" in found["command"], "(--limit 20)" in str(found["notes"])) == (False, True)
    stderr = served(*files, *options, "--server-flags", "--lora /two/x.gguf", status=2).stderr
    assert "the folders in the server's command" in stderr
    notes = served(*files, *options, "--server-flags", "--lora /one/x.gguf", "--context", 4096).found["notes"]
    assert "from a context of 20,480 tokens, and not 4,096" in str(notes)
    (tmp_path / "more.toml").write_text('version = "more"\nextends = "tiny.toml"\n')
    stderr = served(*files, *options, "--suite", "more.toml").stderr
    assert ("are not reused" in stderr, "Reusing" in stderr) == (True, False)


def test_a_server_in_this_folder_is_not_taken_for_the_one_on_the_path(pick, starts, tmp_path):
    write_program(tmp_path)
    files = [write_model(tmp_path / f"{name}.gguf", ord(name)) for name in "ab"]
    pick(*files, "--limit", 2, "--llama-server", "./llama-server")
    assert len(starts()) >= 2


def test_no_server_outlives_kill_9_and_the_pick_resumes(served, starts, tmp_path):
    files = [write_model(tmp_path / f"{name}.gguf", ord(name), seconds=0.02) for name in "ab"]
    words = ["pick", *files, "--suite", "tiny.toml", "--llama-server", tmp_path / "llama-server"]
    replies = tmp_path / "results" / "tiny" / "b" / "replies" / "letters.jsonl"
    with subprocess.Popen([sys.executable, "-m", "bench", *words], cwd=tmp_path) as process:
        while not (replies.exists() and len(replies.read_text().splitlines()) > 20):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    for _ in range(200):
        if is_alive(starts()[0]["pid"]):
            time.sleep(0.05)
    assert not is_alive(starts()[0]["pid"])
    assert served(*files).found["pick"] == "a"
    ids = [json.loads(line)["id"] for line in replies.read_text().splitlines()]
    assert len(ids) == len(set(ids)) == 150


def test_a_split_model_is_one_candidate(served, starts, tmp_path):
    parts = [write_model(tmp_path / f"big-0000{n}-of-00002.gguf", 500) for n in (1, 2)]
    done = served(write_model(tmp_path / "small.gguf", 600), *parts, "--limit", 5)
    assert (done.found["baseline"], done.found["reference"]["size_bytes"]) == ("big", 1000)
    assert str(parts[0]) in starts()[0]["flags"]
    parts[1].unlink()
    assert "lacks its part" in served("small.gguf", parts[0], status=2).stderr


@pytest.mark.parametrize(
    ("setups", "message"),
    [
        ('[[setup]]\nname = ""\nfile = "a.gguf"', "name: it is empty"),
        ("[[setup]\n", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("", "setup: Field required"),
        ('[[setup]]\nname = "x"', "needs a `file`"),
        ('[[setup]]\nname = "x"\nfile = "a.gguf"\nflag = "-t 1"', "no key `flag`"),
        ('[[setup]]\nname = "x"\nfile = "a.gguf"\nflags = "--port 1"', "sets --port itself"),
        ('[[setup]]\nname = "x"\nfile = "a.gguf"\ntop_p = 2', "--top-p cannot be"),
        ('[[setup]]\nname = "x"\nfile = "text.gguf"', "no GGUF file"),
        ('[[setup]]\nname = "x"\ncommand = "serve"', "needs {port}"),
        ('[[setup]]\nname = "x"\ncommand = "no-such-program {port}"', "no such program"),
        ('[[setup]]\nname = "A"\nfile = "a.gguf"', "Two candidates"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused_before_any_server_starts(served, starts, tmp_path, setups, message):
    write_model(tmp_path / "a.gguf", 100)
    (tmp_path / "text.gguf").write_text("<html>Not found</html>")
    (tmp_path / "setups.toml").write_text(setups)
    assert message in served("a.gguf", "--setups", "setups.toml", status=2).stderr
    assert starts() == []


def test_a_recorded_command_holds_no_folder_host_or_key():
    words = [
        "--lora",
        "/home/me/a.gguf",
        "--api-key",
        "k",
        "--hf-token=t",
        "--url=http://me:k@host/x",
        "org/model",
    ]
    hidden = "(not recorded)"
    expected = ["--lora", "a.gguf", "--api-key", hidden, f"--hf-token={hidden}", "--url=URL", "org/model"]
    assert public_words(words) == expected


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["qwen3-8b-Q4_K_M", "qwen3-8b-BF16", "qwen3-8b-UD-IQ2_XS"], ["Q4_K_M", "BF16", "UD-IQ2_XS"]),
        (["qwen3:8b-q4_K_M", "qwen3:8b-fp16"], ["q4_K_M", "fp16"]),
        (["qwen3-8b-Q4_0", "qwen3-4b-Q8_0"], ["qwen3-8b-Q4_0", "qwen3-4b-Q8_0"]),
        (["qwen3-", "qwen3-Q8_0"], ["qwen3-", "qwen3-Q8_0"]),
    ],
)
def test_the_sentence_leaves_out_the_name_that_all_share(names, short):
    assert [name[_common_start(names) :] for name in names] == short


@pytest.mark.llama
def test_real_llama_cpp(bench, tmp_path):
    model = Path(os.environ.get("BENCH_TEST_MODEL", ""))
    if not (shutil.which("llama-server") and model.is_file()):
        unavailable("llama-server on PATH, and a GGUF file in BENCH_TEST_MODEL")
    flags = {"small-cache": "-ctk q8_0", "plain": ""}
    entries = (f'[[setup]]\nname = "{n}"\nfile = "{model}"\nflags = "{each}"\n' for n, each in flags.items())
    (tmp_path / "setups.toml").write_text("".join(entries))
    # A budget under five minutes leaves out speed and drift, which have tests of their own.
    options = ["--suite", "smoke", "--limit", 1, "--max-tokens", 8, "--context", 1024, "--budget", "280s"]
    done = bench(
        "pick", "--setups", "setups.toml", "--server-flags", "-t 1", "--margin", 90, "--json", *options
    )
    found = json.loads(done.stdout)
    [small] = found["candidates"]
    assert (found["pick"], small["items"], small["context_size"]) == ("small-cache", 5, 1024)
    assert small["memory"]["ram_bytes"] > model.stat().st_size / 2
