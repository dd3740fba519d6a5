"""Where a server is: its URL as people type it, and its credentials."""

import base64
import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from bench.core.errors import InputError

_ENDPOINT = re.compile(r"/(chat/completions|completions|models)$", re.IGNORECASE)
_OLLAMA_ENDPOINT = re.compile(r"^/api(/chat|/generate|/tags)$")
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f:.]+(%\w+)?")
_EXAMPLE = "Give it like this: --base-url http://localhost:8080/v1"


@dataclass(frozen=True)
class Address:
    url: str
    """The base URL, such as `http://localhost:8080/v1`. It is free of credentials."""
    authorization: str | None = field(default=None, repr=False, compare=False)
    query: str = field(default="", repr=False, compare=False)
    """Sent with each request and never shown, since it can hold a key."""
    secrets: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def local(self) -> bool:
        """Whether the server is on this machine's loopback."""
        return is_loopback(urlsplit(self.url).hostname or "")

    def redact(self, text: str, *, shortest: int = 1) -> str:
        """`text` without this address's credentials, of those that have at least `shortest` characters."""
        for secret in sorted((s for s in self.secrets if len(s) >= shortest), key=len, reverse=True):
            # A placeholder key such as "x" must not eat the letters of other words.
            edge = r"\b" if len(secret) < 8 and secret.isalnum() else ""
            text = re.sub(f"{edge}{re.escape(secret)}{edge}", "***", text)
        return text


def is_loopback(host: str) -> bool:
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return number.is_loopback or number.is_unspecified


def loopback_host() -> str | None:
    """The host through which a container reaches the loopback of the user's machine."""
    return os.environ.get("BENCH_LOOPBACK_HOST", "").strip() or None


def parse_address(typed: str, key: str | None = None) -> Address:
    """Read a URL with or without its scheme, `/v1`, a last slash or an endpoint's path."""
    text = typed.strip().strip("\"'<>")
    if re.fullmatch(r":?[0-9]{1,5}(/.*)?", text):
        text = f"localhost:{text.lstrip(':')}"
    has_scheme = re.match(r"[a-z][a-z0-9+.-]*://", text, re.IGNORECASE)
    try:
        parts = urlsplit(text if has_scheme else f"http://{text.removeprefix('//')}")
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise _unreadable(typed) from None
    # An "@" after the host is the rest of a password that holds "/", "?" or "#".
    spilled = "@" in parts.path + parts.query + parts.fragment
    sound = text.isprintable() and " " not in parts.path and _HOST.fullmatch(host) and port != 0
    if parts.scheme not in ("http", "https") or host in ("http", "https") or spilled or not sound:
        raise _unreadable(typed)

    scheme = "https" if port == 443 and not has_scheme else parts.scheme
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    secrets = [key or "", *(value for _, value in parse_qsl(parts.query) if len(value) >= 8)]
    authorization = f"Bearer {key}" if key else None
    if parts.username or parts.password:
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        token = base64.b64encode(login.encode()).decode()
        authorization = f"Basic {token}"
        secrets += [token, login, unquote(parts.password or parts.username or "")]
    spellings = {form for secret in secrets if secret for form in (secret, quote(secret, safe=""))}
    return Address(f"{scheme}://{place}{_base_path(parts.path)}", authorization, parts.query, (*spellings,))


def _base_path(path: str) -> str:
    path = _OLLAMA_ENDPOINT.sub("", re.sub("/+", "/", path).rstrip("/"))
    path = re.sub("(/v1)+$", "/v1", _ENDPOINT.sub("", path), flags=re.IGNORECASE)
    return path if re.search(r"/v\d", path) else f"{path}/v1"


def _unreadable(typed: str) -> InputError:
    shown = re.split("[?#]", typed.rpartition("@")[2])[0][:200]
    if "@" in typed:
        remedy = f"{_EXAMPLE} In a password, write / as %2F, ? as %3F and # as %23."
        return InputError("The server's URL, which holds credentials, cannot be read.", remedy)
    return InputError(f"{shown!r} is not the URL of a server.", _EXAMPLE)
