"""The judge's image, and images on top of it. Each is built once and found again by its tag."""

import io
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from bench.core.errors import InputError
from bench.core.files import cache_dir, digest, lock
from bench.sandbox.base_image import PROXY_VARIABLES, build_context, ca_bundle, ensure_base_image
from bench.sandbox.containers import engine, engine_errors

_NUMPY = "numpy==2.4.6"
_JUDGE_STEPS = ("RUN python3 -m venv /opt/judge", "ENV PATH=/opt/judge/bin:$PATH")
_PIP_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST")
_log = logging.getLogger("bench")


def judge_image() -> str:
    """An image whose `python` has numpy."""
    if chosen := os.environ.get("BENCH_SANDBOX_IMAGE"):
        return chosen
    return _ensure(_judge_tag(), None, _JUDGE_STEPS, _NUMPY)


def judge_image_is_unbuilt() -> bool:
    return not os.environ.get("BENCH_SANDBOX_IMAGE") and not image_id(_judge_tag())


def _judge_tag() -> str:
    return f"local-llm-benchmarks-judge:{digest([os.environ.get('BENCH_BASE_IMAGE') or None, _NUMPY])}"


def ensure_image(name: str, requirements: Path) -> str:
    """The judge's image with the packages of a requirements file that has hashes, and no others."""
    base, pins = judge_image(), requirements.read_text(encoding="utf-8")
    tag = f"local-llm-benchmarks-{name}:{digest([image_id(base), pins])}"
    return _ensure(tag, base, (), f"--require-hashes\n{pins}")


def image_id(image: str) -> str | None:
    from docker.errors import NotFound

    with engine_errors(f"look for the image {image}"):
        try:
            return str(engine().inspect_image(image)["Id"])  # type: ignore[no-untyped-call]
        except NotFound:
            return None


def _ensure(tag: str, base: str | None, steps: Sequence[str], requirements: str) -> str:
    if image_id(tag):
        return tag
    cache_dir().mkdir(parents=True, exist_ok=True)
    with lock(cache_dir()):
        if not image_id(tag):
            base = base or ensure_base_image()
            _log.info("Building the image %s. This takes about a minute, once.", tag)
            _build(tag, [f"FROM {base}", "USER 0:0", *steps], requirements)
    return tag


def _build(tag: str, steps: Sequence[str], requirements: str) -> None:
    files = {"requirements.txt": requirements.encode()}
    pip = "python -m pip install --no-cache-dir --disable-pip-version-check --no-deps -r requirements.txt"
    if certificates := ca_bundle():
        files["certificates.pem"] = certificates.read_bytes()
        pip += " --cert certificates.pem"
    steps = [
        *steps,
        *(f"ARG {name}" for name in _PIP_VARIABLES),
        "COPY . /opt/build",
        f"RUN cd /opt/build && {pip}",
    ]
    files["Dockerfile"] = "\n".join(steps).encode()
    variables = {name: os.environ[name] for name in (*_PIP_VARIABLES, *PROXY_VARIABLES) if name in os.environ}

    last_line = ""
    with engine_errors(f"build the image {tag}"):
        for event in engine().build(
            fileobj=io.BytesIO(build_context(files)),
            custom_context=True,
            tag=tag,
            buildargs=variables,
            network_mode="host",
            forcerm=True,
            rm=True,
            decode=True,
        ):
            if "error" in event:
                raise InputError(
                    f"The image {tag} could not be built: {last_line or event['error']}",
                    "Check that pip can reach its index, and run the command again.",
                )
            if "ERROR" in event.get("stream", ""):
                last_line = event["stream"][event["stream"].rindex("ERROR") :].splitlines()[0]
