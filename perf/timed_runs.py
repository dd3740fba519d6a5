"""Running `bench` and lm-eval against the fake model, and timing them from outside."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.core.files import cache_dir
from bench.testing.server import FakeModel

PEER = "lm-eval[api]==0.4.13"


@dataclass(frozen=True)
class Timing:
    wall_s: float
    first_request_s: float
    cpu_s: float
    peak_mb: float
    """Of the main process."""


def time_bench(
    servers: Sequence[FakeModel], *arguments: object, results: Path | None = None, core: int | None = None
) -> Timing:
    urls = [f"--base-url={server.url}" for server in servers]
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "bench", "run", "--model=fake", f"--results={results or scratch}"]
        return time_command([*command, *urls, *arguments], servers, core=core)


def time_lm_eval(server: FakeModel, prompts: Sequence[str]) -> Timing:
    """lm-eval gets the prompts as one local task, and has next to nothing to grade."""
    home = cache_dir() / "peers" / "lm-eval"
    if not (home / "bin" / "lm_eval").exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", PEER], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "prompts.jsonl")
        data.write_text("".join(json.dumps({"prompt": prompt, "target": "A"}) + "\n" for prompt in prompts))
        task = {
            "task": "same_prompts",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(data)}},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": "prompt",
            "doc_to_target": "target",
            "generation_kwargs": {"until": [], "max_gen_toks": 16384},
            "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
        }
        Path(scratch, "task.yaml").write_text(json.dumps(task))
        model = f"model=fake,base_url={server.url}/chat/completions,num_concurrent={server.slots}"
        command = [home / "bin" / "lm_eval", "--model=local-chat-completions", f"--model_args={model}"]
        command += [f"--include_path={scratch}", "--tasks=same_prompts", "--apply_chat_template"]
        offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": scratch}
        return time_command(command, [server], env=offline)


def time_command(
    command: Sequence[object],
    servers: Sequence[FakeModel] = (),
    *,
    env: Mapping[str, str] | None = None,
    core: int | None = None,
) -> Timing:
    for server in servers:
        server.requests.clear()
    pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
    # Both tools get to keep their bytecode, as they do once installed.
    env = {**os.environ, **(env or {}), "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryFile("w+") as log:
        started = time.monotonic()
        process = subprocess.Popen([*pinned, *map(str, command)], stdout=log, stderr=log, env=env)
        most_kb = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            most_kb = max(most_kb, peak_kb(process.pid))
            time.sleep(0.02)
        _, status, usage = ended
        wall_s, process.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read()[-3000:]}")
    first = min(server.requests[0].arrived_at for server in servers) if servers else started
    return Timing(wall_s, first - started, usage.ru_utime + usage.ru_stime, most_kb / 1024)


def peak_kb(pid: int) -> int:
    """Not `ru_maxrss`, which starts from the size of the parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0
