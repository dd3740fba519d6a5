"""The project's image, named after a hash of all that goes into it."""

from __future__ import annotations

import hashlib
import logging
import os
import subprocess
import sys

from bench.core.errors import InputError
from bench.sandbox.base_image import PROXY_VARIABLES, build_context, ca_bundle, image_exists, image_id
from scripts import ROOT

# The first part of a tag tells the images of one checkout from those of another.
_PREFIX = f"local-llm-benchmarks:{hashlib.sha256(bytes(ROOT)).hexdigest()[:6]}-"
_log = logging.getLogger("bench")


def ensure_image(base: str) -> str:
    """The name of the image for the checkout as it is now, built if need be."""
    files = _inputs()
    digest = hashlib.sha256(f"{base} {image_id(base)}".encode())
    for name, content in files.items():
        digest.update(os.fsencode(name) + hashlib.sha256(content).digest())
    image = f"{_PREFIX}{digest.hexdigest()[:12]}"
    if not image_exists(image):
        _build(image, base, files)
        _remove_outdated(image)
    return image


def _inputs() -> dict[str, bytes]:
    """The files that .dockerignore lets in."""
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    tops = [ROOT / rule[1:] for rule in rules if rule.startswith("!")]
    return {
        path.relative_to(ROOT).as_posix(): path.read_bytes()
        for top in tops
        for path in (top, *sorted(top.rglob("*")))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _build(image: str, base: str, files: dict[str, bytes]) -> None:
    _log.info(
        "Building the image %s on %s. The first build takes a few minutes.", image, base.partition("@")[0]
    )
    if bundle := ca_bundle():
        files = {**files, "requirements/host-certificates.pem": bundle.read_bytes()}
    passed = [f"--build-arg={name}" for name in (*PROXY_VARIABLES, "PIP_INDEX_URL") if os.environ.get(name)]
    # The host's network, so that pip reaches whatever it reaches on the host.
    options = ("--network=host", "--force-rm", f"--tag={image}")
    build = subprocess.run(
        ["docker", "build", *options, f"--build-arg=BASE_IMAGE={base}", *passed, "-"],
        input=build_context(files),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if build.returncode != 0:
        sys.stderr.write(build.stdout.decode(errors="replace"))
        raise InputError(
            "The image could not be built.", "Docker says why above. RUNTIME=native needs no image."
        )


def _remove_outdated(current: str) -> None:
    """Remove this checkout's earlier images. Docker keeps any that a container still uses."""
    listed = subprocess.run(
        ["docker", "images", "--format={{.Repository}}:{{.Tag}}", f"{_PREFIX}*"],
        capture_output=True,
        text=True,
    )
    if outdated := set(listed.stdout.split()) - {current}:
        subprocess.run(["docker", "rmi", *outdated], capture_output=True)
