import logging
import os
import platform
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.core.errors import InputError
from bench.sandbox.base_image import LOCAL_BASE, PINNED_BASE, ca_bundle, ensure_base_image

_APT_SOURCES = """\
stable https://127.0.0.1/vendor/ main
noble-updates http://127.0.0.1/ubuntu/ main
noble http://127.0.0.1/ubuntu/ universe
noble http://127.0.0.1/ubuntu/ main
"""


@pytest.fixture
def offline_host(fake_docker, monkeypatch):
    """Root on Ubuntu, with no image and no registry. Gives the file in which debootstrap logs its calls."""
    images = fake_docker.with_suffix(".images")
    images.write_text("")
    for name, script in {
        "apt-get": f"printf '{_APT_SOURCES}'",
        "debootstrap": f'echo "$@" >> "$0.log"; mkdir "$5"; sleep 0.2; echo {LOCAL_BASE} > "{images}"',
    }.items():
        fake_docker.with_name(name).write_text(f"#!/bin/sh\n{script}\n")
        fake_docker.with_name(name).chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"VERSION_CODENAME": "noble"})
    return fake_docker.with_name("debootstrap.log")


def test_the_users_choice_comes_first(fake_docker, monkeypatch):
    monkeypatch.setenv("BENCH_BASE_IMAGE", "mine:1")
    assert ensure_base_image() == "mine:1"


def test_a_pinned_base_that_is_present_is_not_pulled(fake_docker):
    assert ensure_base_image() == PINNED_BASE
    assert "pull" not in fake_docker.with_suffix(".log").read_text()


def test_the_pinned_base_is_pulled_where_it_can_be(fake_docker, offline_host):
    fake_docker.with_suffix(".registry").touch()
    assert ensure_base_image() == PINNED_BASE
    assert not offline_host.exists()


def test_without_a_registry_one_base_is_made_from_the_hosts_mirror(offline_host, caplog):
    with caplog.at_level(logging.INFO, "bench"), ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: ensure_base_image(), range(3))) == [LOCAL_BASE] * 3
    (call,) = offline_host.read_text().splitlines()
    assert "--components=main,universe noble " in call
    assert call.endswith(" http://127.0.0.1/ubuntu/")
    assert "no route to the registry" in caplog.text
    assert "with debootstrap" in caplog.text


def test_a_user_who_is_not_root_gets_the_remedy(offline_host, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(InputError, match="sudo make image"):
        ensure_base_image()


def test_a_failed_debootstrap_says_why(offline_host):
    offline_host.with_suffix("").write_text("#!/bin/sh\necho 'E: no space'; exit 1\n")
    with pytest.raises(InputError, match=r"debootstrap failed .* E: no space"):
        ensure_base_image()


def test_the_first_certificate_file_that_exists_is_taken(monkeypatch, tmp_path):
    (tmp_path / "company.pem").touch()
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "missing.pem"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "company.pem"))
    assert ca_bundle() == tmp_path / "company.pem"
