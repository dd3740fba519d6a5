"""Taking keys, private hosts and local paths out of text that is about to be published."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from pydantic import JsonValue

WITHHELD = "[withheld]"

_PUBLIC_HOSTS = frozenset(
    {"arxiv.org", "docker.io", "ghcr.io", "github.com", "hf.co", "huggingface.co", "llama.cpp", "ollama.com"}
)
# Hosts that give nothing away. Compose files name a host after its software.
_COMMON_HOSTS = frozenset(
    {"api", "hub", "litellm", "llama", "llm", "ollama", "proxy", "server", "sglang", "vllm"}
)

_END = r"""[^\s"'`<>|]*[^\s"'`<>|.,;:!?)\]}]"""
_URL = re.compile(rf"\b[a-z][a-z0-9+]{{1,15}}://{_END}", re.IGNORECASE)
_ROOT = r"(?:~[\w.-]*[/\\]|\.{1,2}[/\\]|[A-Za-z]:[/\\]|\\\\|\$\{?\w+\}?/|%\w+%\\|/(?=[\w.]))"
# A space belongs to a path if the next word goes on with a separator, as in C:\Users\Jo Doe\models.
_PATH = re.compile(
    rf"""(?<![\w/\\<.~)\]]){_ROOT}{_END}(?: (?:[\w.()-]+ )?[\w(][\w.()-]*[/\\](?![sh]\b){_END})*"""
)
_WEIGHTS_PATH = re.compile(
    r"(?<![\w/\\.-])(?:[\w.-]+[/\\])+(?=[\w.-]+\.(?:gguf|safetensors|bin)\b)", re.IGNORECASE
)
_LABELS = r"(?<![\w.-])(?:[a-z0-9-]+\.)+"
_HOST = re.compile(
    rf"""(?:
        (?<![\w.:+-])[\w.:+-]+@[a-z][\w-]*(?:\.[\w-]+)+         # user@host.example
      | {_LABELS}(?:local|localdomain|lan|home|internal|intranet|corp|arpa|com|net|org|de|cloud)(?![\w-]|\.\w)
      | {_LABELS}[a-z]{{2,}}(?=:\d{{2,5}}\b)
      | (?<![\w.-])(?:[a-z0-9-]+\.){{2,}}[a-z]{{2,}}(?=/)       # a private registry before a model or image
      | (?<![\w.-])(?:\d{{1,3}}\.){{3}}\d{{1,3}}(?![\w-]|\.\d)
      | (?<![\w:])\[?f[cde][0-9a-f]{{2}}(?::[0-9a-f]{{0,4}}){{2,7}}\]?
    )(?::\d{{2,5}}\b)?""",
    re.IGNORECASE | re.VERBOSE,
)
_KEY = re.compile(
    r"""\b(?:sk-|hf_|gh[pousr]_|github_pat_|gsk_|xai-)(?=[\w-]*\d|[\w-]{24})[\w-]{4,}
      | \beyJ[\w-]{8,}\.[\w.-]+
      | (?P<label>\bBearer\ | --api-key\ | \b(?:key|token)=
                | (?:api[_-]?key|secret|password|[_-]token)["']?\s?[=:]\s?["']?)
        [^\s"']+""",
    re.IGNORECASE | re.VERBOSE,
)
_SECRET_FIELD = re.compile(
    r"key|secret|passw|auth|credential|cookie|header|session|user|pin$|token$", re.IGNORECASE
)
_PLAIN_FIELDS = frozenset(
    {"effort", "reasoning_effort", "reasoning_format", "samplers", "think", "type", "verbosity"}
)
_MIN_SECRET = 8
_MAX_TEXT = 2000
_MAX_DEPTH = 8


def _last_part(path: str) -> str:
    """A path's file name. A home folder's is the user's name, and is withheld."""
    *folders, name = re.split(r"[/\\]+", path.rstrip("/\\"))
    return WITHHELD if folders and folders[-1].lower() in ("home", "users") else name


def _host(url: str) -> str:
    try:
        return urlsplit(url if "://" in url else f"//{url}").hostname or ""
    except ValueError:
        return ""


def _public_url(match: re.Match[str]) -> str:
    host = _host(match[0])
    return f"https://{host}{urlsplit(match[0]).path}" if host in _PUBLIC_HOSTS else WITHHELD


def _public_host(match: re.Match[str]) -> str:
    return match[0] if match[0].lower() in _PUBLIC_HOSTS else WITHHELD


def _public_value(value: JsonValue, field: str, depth: int) -> JsonValue:
    if depth > _MAX_DEPTH or _SECRET_FIELD.search(field):
        return WITHHELD
    if isinstance(value, dict):
        return {name: _public_value(inner, name, depth + 1) for name, inner in value.items()}
    if isinstance(value, list):
        return [_public_value(inner, field, depth + 1) for inner in value]
    if isinstance(value, str) and not (field in _PLAIN_FIELDS and re.fullmatch(r"[a-z_-]{1,20}", value)):
        return WITHHELD
    return value


def public_body(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """A request's extra fields with their numbers and switches. Any text may be a key, so little is kept."""
    return {name: _public_value(value, name, 1) for name, value in body.items()}


def _secrets(value: JsonValue, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _secrets(inner, f"{field} {name}")
    elif isinstance(value, str) and len(value) >= _MIN_SECRET and _SECRET_FIELD.search(field):
        yield value


class Scrubber:
    """Cleans the text of one run. It knows that run's own hosts and secrets, and the look of others."""

    def __init__(self, urls: Iterable[str] = (), bodies: Iterable[dict[str, JsonValue]] = ()) -> None:
        hosts = {_host(url) for url in urls} - _PUBLIC_HOSTS - {""}
        hosts |= {host.split(".")[0] for host in hosts if host[0].isalpha()}
        known = [re.escape(secret) for body in bodies for secret in _secrets(body)]
        known += [
            rf"(?<![\w.-])(?:[\w.:-]+@)?{re.escape(host)}(?![\w-]|\.\w)(?::\d+\b)?"
            for host in sorted(hosts - _COMMON_HOSTS - {"localhost"})
        ]
        self._known = re.compile("|".join(known), re.IGNORECASE) if known else None

    def text(self, text: str) -> str:
        text = text.encode(errors="replace").decode()  # A folder's name need not be valid Unicode.
        if len(text) > _MAX_TEXT:
            # Whole words only, since half a key or path would no longer be known for one.
            text = text[:_MAX_TEXT].rpartition(" ")[0] + " …"
        text = _URL.sub(_public_url, text)
        text = _PATH.sub(lambda match: _last_part(match[0]), text)
        text = _WEIGHTS_PATH.sub("", text)
        text = _KEY.sub(lambda match: (match["label"] or "") + WITHHELD, text)
        if self._known:
            text = self._known.sub(WITHHELD, text)
        return _HOST.sub(_public_host, text)

    def values(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {key: self.values(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.values(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else value

    def name(self, name: str) -> str:
        """A model's or file's name. If it starts like a path, all of it is one, spaces included."""
        return self.text(_last_part(name) if re.match(_ROOT, name) else name) or WITHHELD
