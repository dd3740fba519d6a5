"""What a solution has used, seen from outside its process."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path

TICK_SECONDS = 0.05
_PROC = Path("/proc")
_FILE_FOLDERS = (Path("/tmp"), Path("/dev/shm"))
_WRITABLE_FOLDERS = (*_FILE_FOLDERS, Path("/dev/mqueue"))
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Meter:
    """A clock that counts computing and sleeping, but not waiting for a core.

    On an idle machine it agrees with the official evaluator's wall clock. On a busy one it still does.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.peak_bytes = 0
        self.restart()

    def restart(self) -> None:
        self.seconds = 0.0
        self._wall, self._cpu = time.monotonic(), self._cpu_seconds()

    def until_tick(self) -> float:
        return self._wall + TICK_SECONDS - time.monotonic()

    def tick(self) -> None:
        others = other_processes()
        resident = sum(int(pages) for pid in others for pages in _read(_PROC / f"{pid}/statm").split()[1:2])
        self.peak_bytes = max(self.peak_bytes, resident * _PAGE_BYTES + _file_bytes())
        if len(others) > 1:
            # Processes can hide processor time from us, so a solution that starts any gets the wall clock.
            self.advance(at_least=math.inf)
        else:
            # Of a late tick only its planned length counts as sleep: the supervisor was waiting too.
            self.advance(at_least=0 if wants_a_core(self._pid) else TICK_SECONDS * 1.1)

    def advance(self, *, at_least: float = 0) -> None:
        """Add the processor time since the last call, but never more than the wall time."""
        wall, cpu = time.monotonic(), self._cpu_seconds()
        self.seconds += min(max(cpu - self._cpu, at_least), wall - self._wall)
        self._wall, self._cpu = wall, cpu

    def _cpu_seconds(self) -> float:
        try:
            # The clock that clock_getcpuclockid(3) names.
            return time.clock_gettime(~self._pid << 3 | 2)
        except OSError:
            return 0.0


def other_processes() -> list[int]:
    """All but the supervisor, dead ones that it has not reaped included."""
    names = os.listdir(_PROC)  # noqa: PTH208  (This runs for each solution, and paths are slow.)
    return [int(name) for name in names if name.isdigit() and name != "1"]


def wants_a_core(pid: int, *, but: int | None = None) -> bool:
    """Whether a thread of the process, other than `but`, is running, ready to, or waiting for a page."""
    with suppress(OSError):
        for thread in (_PROC / f"{pid}/task").iterdir():
            state = _read(thread / "stat").rpartition(b") ")[2][:1]
            if state in (b"R", b"D") and int(thread.name) != but:
                return True
    return False


def folder_states() -> list[tuple[int, bool]]:
    """These change when a solution leaves anything in a folder that it can write to.

    The time alone would not do: that of the message queues' folder counts whole seconds.
    """
    folders = filter(Path.is_dir, _WRITABLE_FOLDERS)
    return [(folder.stat().st_ctime_ns, any(folder.iterdir())) for folder in folders]


def kills_for_memory() -> bytes:
    """The kernel's count of the processes that it has killed for lack of memory."""
    return _read(_PROC / "vmstat").partition(b"oom_kill ")[2].partition(b"\n")[0]


def _file_bytes() -> int:
    """Files live in memory. An empty one costs about a kilobyte."""
    systems = [os.statvfs(folder) for folder in _FILE_FOLDERS]
    return sum((s.f_blocks - s.f_bfree) * s.f_frsize + (s.f_files - s.f_ffree) * 1024 for s in systems)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
