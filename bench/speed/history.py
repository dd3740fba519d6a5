"""Putting a measurement into its run's folder, beside what is there."""

from bench.core.enums import Route
from bench.core.errors import InputError
from bench.server.info import ServerInfo
from bench.speed.plan import SpeedPlan
from bench.speed.summary import warnings_for
from bench.store.identity import Change, weight_changes
from bench.store.run import write_record
from bench.store.speed_records import FILE_NAME, Measurement, StoredSpeed, read_speed

_SETTING = {"model", "base_url", "server", "hardware", "output_tokens", "temperature", "extra_body"}


class Shelf:
    """What a run's folder held when the measurement began. Use it under the folder's lock."""

    def __init__(self, plan: SpeedPlan) -> None:
        self._plan = plan
        self._folder = plan.folder
        self._info = plan.folder.read_info()
        stored = read_speed(plan.folder.path)
        self._routes = stored.routes if stored else {}
        self._earlier = self._routes.get(plan.route)
        for record in (self._info, stored):
            if record and record.model != plan.model:
                raise InputError(
                    f"The run {self._folder.name} holds another model: "
                    f"{Change(setting='model', a=record.model, b=plan.model)}.",
                    "Choose another --name. If this server has another name for the same model, "
                    f"give --model {record.model} --alias {plan.served_name}.",
                )

    def require_same_server(self, server: ServerInfo) -> None:
        for known in (self._info, *self._routes.values()):
            if known and (changes := weight_changes(known.server, server)):
                raise InputError(
                    f"The run {self._folder.name} holds other weights: {', '.join(map(str, changes))}.",
                    "Load the same ones, or choose another --name.",
                )
        direct = self._earlier if self._plan.route is Route.DIRECT else None
        if server.proxy and direct and not direct.server.proxy:
            raise InputError(
                f"This is a proxy, whose figures would replace the direct ones of {self._folder.name}.",
                "Add --route hub to store both.",
            )

    def known_hardware(self) -> str | None:
        """What the user said before about the server at this address."""
        url, info = self._plan.address.url, self._info
        said = [stored.hardware for stored in self._routes.values() if stored.base_url == url]
        if info and info.base_urls == [url]:
            said.append(info.hardware)
        return next(filter(None, said), None)

    def setting_changes(self, new: Measurement) -> list[str]:
        """What keeps this route's earlier figures from standing beside the new ones."""
        if self._earlier is None:
            return []
        before, after = self._earlier.model_dump(include=_SETTING), new.model_dump(include=_SETTING)
        before["hardware"] = before["hardware"] or after["hardware"]
        return [name.replace("_", " ") for name in after if before[name] != after[name]]

    def store(self, new: Measurement) -> Measurement:
        """Write `new`, with the earlier figures that it neither replaces nor outdates, and return that."""
        merged = new.model_copy()
        if self._earlier and not self.setting_changes(new):
            both = (self._earlier, new)
            contexts = {row.context: row for each in both for row in each.contexts}
            load = {level.concurrency: level for each in both for level in each.load}
            failed = {failure.label: failure for each in both for failure in each.failed}
            merged.contexts = [contexts[context] for context in sorted(contexts)]
            merged.load = [load[concurrency] for concurrency in sorted(load)]
            merged.failed = [
                failure
                for failure in failed.values()
                if (
                    failure.concurrency not in load
                    if failure.concurrency
                    else failure.context not in contexts
                )
            ]
        merged.warnings = list(warnings_for(merged))
        routes = dict(sorted((self._routes | {new.route: merged}).items()))
        folder = self._folder
        record = StoredSpeed(name=folder.name, model=self._plan.model, suite=folder.suite, routes=routes)
        write_record(folder.path / FILE_NAME, record)
        return merged
