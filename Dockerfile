# `make image` builds this. Any base with Python 3.11 or newer and its venv module will do.
ARG BASE_IMAGE=python:3.11.14-slim-bookworm@sha256:65a93d69fa75478d554f4ad27c85c1e69fa184956261b4301ebaf6dbb0a3543d
FROM ${BASE_IMAGE}

ENV PATH=/opt/bench/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LANG=C.UTF-8 \
    PYTHONUNBUFFERED=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1

# The dependencies come first, so that a change of the source does not install them again.
# make adds the host's certificates, for networks whose proxy signs with its own.
ARG PIP_INDEX_URL
COPY requirements/build.txt requirements/runtime.txt requirements/*.pem /opt/locks/
RUN python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "The base needs Python 3.11 or newer.")' \
    && if [ -f /opt/locks/host-certificates.pem ]; then export PIP_CERT=/opt/locks/host-certificates.pem; fi \
    && python3 -m venv /opt/bench \
    && pip install --quiet --require-hashes -r /opt/locks/build.txt \
    && pip install --quiet --require-hashes --no-build-isolation --no-deps -r /opt/locks/runtime.txt

# No entry point: the code task's sandbox runs `python` from this same image.
CMD ["bench", "--help"]

COPY . /opt/source
RUN pip install --quiet --no-build-isolation --no-deps --no-index /opt/source
