"""Find a tool call that a server left in a reply's text, because its parser did not know the format.

The formats are those of the models' chat templates, and of the tool-call parsers of llama.cpp and vLLM.
"""

import re
from collections.abc import Collection

_MARKERS = re.compile(
    # Hermes, Qwen, GLM, Granite, Phi, Kimi, DeepSeek, Gemma 4, LFM, MiniMax, Seed-OSS and others
    r"<[/|｜]{0,2}(?:\w{1,20}[:｜])?(?i:tool|function)[_▁]?(?i:calls?)(?:[_▁][a-z]{1,10}){0,2}[|｜]?>"
    r"|\[TOOL_CALLS\]"  # Mistral
    r"|\[TOOL_REQUEST\]"  # LM Studio's own prompt
    r"|<\|(?:python_tag|python_start|START_ACTION|action_start)\|>"  # Llama, Command, InternLM
    r"|<function=[\w.-]{1,64}>|<(?:function|invoke) name=\""  # Qwen3-Coder, Functionary, MiniMax
    r"|\bto=functions\.\w"  # gpt-oss
    r"|\bfunctools\[\{"  # Phi-4-mini, FireFunction
    r"|```tool_(?:code|call)"  # Gemma 3
)
_NAME = r"(?:functions\.)?([\w.-]{1,64})"
# A server that removes special tokens leaves a call without its markers.
_BARE = (
    re.compile(
        rf'"(?:name|function|tool|tool_name)"\s{{0,9}}:\s{{0,9}}"{_NAME}"\s{{0,9}},\s{{0,40}}'
        r'"(?:arguments|parameters|args)"'
    ),
    re.compile(rf'\}}\s{{0,9}},\s{{0,40}}"name"\s{{0,9}}:\s{{0,9}}"{_NAME}"\s{{0,40}}\}}'),
    re.compile(rf"\A(?:```\w{{0,10}}\s{{1,9}})?\[?{_NAME}\((?:\w{{1,64}} ?=|\))"),
    re.compile(rf"(?:\A|\bcall:|>>>){_NAME}(?:\[ARGS\]|\s?)\{{"),
)


def holds_call(text: str, tools: Collection[str]) -> bool:
    """Whether `text` has a call's markers, or a call of one of these tools. Naming a tool is no call."""
    if _MARKERS.search(text):
        return True
    return any(found[1] in tools for form in _BARE for found in form.finditer(text))
