"""The memory that a server's processes hold right now. Nothing here is an estimate."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple


class Reading(NamedTuple):
    gpu_bytes: int | None
    """Empty where NVIDIA's driver does not list these processes."""
    ram_bytes: int


def read_memory(pid: int) -> Reading | None:
    """Of the process and all that it started. None if it has ended."""
    import psutil

    try:
        first = psutil.Process(pid)
        processes = [first, *first.children(recursive=True)]
    except psutil.Error:
        return None
    resident = 0
    for process in processes:
        with suppress(psutil.Error):
            resident += process.memory_info().rss
    return Reading(_on_gpus({process.pid for process in processes}), resident) if resident else None


def _on_gpus(pids: Collection[int]) -> int | None:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    used: dict[tuple[int, int], int] = {}
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            device = pynvml.nvmlDeviceGetHandleByIndex(index)
            # A Vulkan build is listed among the graphics processes, and may be in both lists.
            for process in (
                *pynvml.nvmlDeviceGetComputeRunningProcesses(device),
                *pynvml.nvmlDeviceGetGraphicsRunningProcesses(device),
            ):
                if process.pid in pids:
                    used[index, process.pid] = process.usedGpuMemory or 0
    except pynvml.NVMLError:
        return None
    finally:
        pynvml.nvmlShutdown()
    return sum(used.values()) or None
