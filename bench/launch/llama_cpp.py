"""Finding llama.cpp, and running its server for as long as it is needed."""

import asyncio
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from bench.core.errors import BenchError
from bench.core.extras import require_extra
from bench.core.files import cache_dir
from bench.launch.process import free_port, running

_CONTEXT_TOKENS = "8192"
_START_TIMEOUT_S = 180
_log = logging.getLogger("bench")


def find_server() -> Path | None:
    """llama-server from PATH, else conda-forge's. None stands for the last resort, llama-cpp-python."""
    if on_path := shutil.which("llama-server"):
        return Path(on_path)
    try:
        return _from_conda_forge()
    except BenchError as error:
        if not (find_spec("llama_cpp") and find_spec("uvicorn")):
            raise BenchError(
                f"There is no llama-server on PATH. {error}",
                f"Or put one on PATH, or: {sys.executable} -m pip install 'llama-cpp-python[server]'",
            ) from error
        _log.info("%s Using llama-cpp-python.", error.cause)
        return None


def _from_conda_forge() -> Path:
    prefix = cache_dir() / "demo" / "llama.cpp"
    complete = prefix / "complete"
    if not complete.exists():
        require_extra("rattler")
        _log.info("Installing llama.cpp from conda-forge (about 200 MB) into %s, once.", prefix)
        packages = prefix.with_name("packages")
        try:
            asyncio.run(_install(prefix, packages))
        except Exception as error:  # py-rattler's errors have no common base.
            raise BenchError(
                f"conda-forge's llama.cpp could not be installed: {error}.",
                "Check the network and try again.",
            ) from error
        complete.touch()
        shutil.rmtree(packages)
    return prefix / "bin" / "llama-server"


async def _install(prefix: Path, packages: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        # The builds for Linux GPUs take gigabytes. Those for macOS are small, and use Metal.
        ["llama.cpp * cpu*" if sys.platform == "linux" else "llama.cpp"],
        gateway=rattler.Gateway(cache_dir=packages / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=sys.stderr.isatty())


@contextmanager
def serving(server: Path | None, model: Path, log: Path) -> Iterator[str]:
    """Serve `model`, named after its file, on a free local port. Yields the base URL."""
    port = free_port()
    # llama.cpp's threads spin while they wait, so on all cores of a busy machine it crawls.
    threads = str(max(1, (os.cpu_count() or 1) // 2))
    if server:
        command = [str(server), "--alias", model.stem, "--ctx-size", _CONTEXT_TOKENS, "--threads", threads]
    else:
        command = [sys.executable, "-m", "llama_cpp.server", "--model_alias", model.stem]
        command += ["--n_ctx", _CONTEXT_TOKENS, "--n_threads", threads, "--n_threads_batch", threads]
        command += ["--interrupt_requests", "false"]
    command += ["--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    base_url = f"http://127.0.0.1:{port}/v1"
    with running("llama.cpp", command, log) as started:
        started.wait_until_ready(base_url, _START_TIMEOUT_S)
        yield base_url
