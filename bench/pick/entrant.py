"""A candidate or the baseline, with the stored run that holds its replies."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from bench.core.chat import Settings
from bench.core.errors import InputError
from bench.core.files import digest
from bench.launch.candidates import Candidate
from bench.launch.privacy import NOT_RECORDED, public_value, public_words
from bench.runner.checks import require_same_as_timed, require_same_fingerprint, stored_info
from bench.server.discovery import resolve_addresses
from bench.server.info import ServerInfo
from bench.server.swapping import glance
from bench.store.identity import (
    Change,
    launch_changes,
    model_changes,
    recordable,
    setting_changes,
    weight_changes,
)
from bench.store.records import Launch, RunInfo
from bench.store.run import Run
from bench.suite.model import Suite

log = logging.getLogger("bench")


@dataclass(eq=False)
class Entrant:
    candidate: Candidate
    run: Run
    settings: Settings
    told: ServerInfo = field(default_factory=ServerInfo)
    """What its running server tells without loading it."""
    was_loaded: bool = True
    is_confirmed: bool = False
    """Its stored replies are known to be this very candidate's, so it need not be loaded to use them."""
    was_asked: bool = False
    """By this command, which has then also tried its failed items again."""
    failure: str | None = None

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def size_bytes(self) -> int | None:
        return self.candidate.file.size_bytes if self.candidate.file else self.told.size_bytes

    @property
    def launch(self) -> Launch | None:
        candidate = self.candidate
        if candidate.base_url:
            return None
        program, *flags = candidate.command or ["llama-server", *candidate.flags]
        inherited = {name: value for name, value in os.environ.items() if name.startswith("LLAMA_ARG_")}
        env = dict(sorted((inherited | dict(candidate.env)).items()))
        command = [Path(program).name, *public_words(flags)]
        public_env = {name: public_value(name, value) for name, value in env.items()}
        words = zip([program, *flags, *env.values()], [*command, *public_env.values()], strict=True)
        return Launch(
            command=command,
            env=public_env,
            command_id=digest([word for word, shown in words if NOT_RECORDED not in shown]),
            size_bytes=candidate.file.size_bytes if candidate.file else None,
            file_id=candidate.file.id if candidate.file else None,
        )

    def check(self, suite: Suite) -> None:
        """Refuse a stored run of this name that is another's. No model is loaded for it."""
        if self.candidate.base_url:
            [address] = resolve_addresses([self.candidate.base_url])
            self.told, self.was_loaded = glance(address, self.candidate.model)
        require_same_as_timed(self.run, self.candidate.model, self.told)
        if (info := stored_info(self.run)) is None:
            return
        require_same_fingerprint(info, suite)
        if changes := self._changes(info):
            raise InputError(
                f"The run {self.run.name} was made with other settings or weights: "
                f"{', '.join(map(str, changes))}.",
                "Use the same ones to go on with it, or choose a --name, which gives the pick new runs.",
            )
        self.is_confirmed = bool(self.candidate.base_url or info.launch)
        if info.launch and info.server:
            log.info(
                "%s has stored replies from %s. If the server has changed since, choose another --name.",
                self.name,
                " ".join(filter(None, (info.server.software or "its server", info.server.version))),
            )
        if self.candidate.base_url and info.server and info.server.weights and not self.told.weights:
            log.info(
                "%s is taken to have the weights of its stored replies: the server tells them only once "
                "it is loaded. If they have changed, choose another --name.",
                self.name,
            )

    def _changes(self, info: RunInfo) -> list[Change]:
        if info.settings is None:
            return [Change(setting="replies", a="imported", b="from a server")]
        changes = [
            *model_changes(info.model, self.candidate.model),
            *weight_changes(info.server, self.told),
            *setting_changes(info.settings, recordable(self.settings)),
        ]
        if info.launch and (launch := self.launch):
            changes += launch_changes(info.launch, launch)
        return changes
