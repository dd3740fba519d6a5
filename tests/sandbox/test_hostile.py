"""No solution can hurt the judge, the machine or the next solution."""

import secrets
import socket

import pytest

from bench.sandbox.backends import PROCESSES
from bench.sandbox.judge import Judge, Limits
from tests.sandbox.support import HASTY, reason

TIME, MEMORY, WRONG = "time limit at test 1", "memory limit at test 1", "wrong answer at test 1"
CLEAN = """
import os
assert [name for name in os.listdir("/proc") if name.isdigit()] == ["1", str(os.getpid())]
assert not [name for name in os.listdir("/tmp") + os.listdir("/dev/shm") if name.startswith("left")]
assert not os.path.exists("/dev/mqueue/left")
assert not hasattr(os, "left")
print("ok")
"""
HOSTILE = {
    "a loop that catches everything": (
        """
        while True:
            try:
                while True: pass
            except BaseException: pass
        """,
        TIME,
    ),
    "a loop inside C": ("sum(range(10**15))", TIME),
    "sleep": ("import time; time.sleep(1000)", TIME),
    "sleep with all signals blocked": (
        "import signal, time; signal.pthread_sigmask(0, range(1, 32)); time.sleep(1000)",
        TIME,
    ),
    "stopping itself": ("import signal; signal.raise_signal(signal.SIGSTOP)", TIME),
    "10 GB at once": ("data = bytearray(10**10)", MEMORY),
    "10 GB bit by bit": ("data = [bytearray(b'x') * 10**7 for _ in range(1000)]", MEMORY),
    "memory in children": (
        """
        import posix, time
        for _ in range(4):
            if posix.fork() == 0:
                data = bytearray(b"x") * 50_000_000
                break
        time.sleep(1000)
        """,
        MEMORY,
    ),
    "endless files": ("for n in range(1000): open(f'/tmp/left{n}', 'wb').write(bytes(10**7))", MEMORY),
    "endless output": ("while True: print('x' * 100_000)", MEMORY),
    "endless output past sys.stdout": ("import os\nwhile True: os.write(1, bytes(65536))", TIME),
    "too much output": ("print('x' * 2_000_000)", "output limit at test 1"),
    "a child left running": (
        """
        import posix, time
        if posix.fork() == 0:
            posix.setsid()
            posix.fork()
            time.sleep(1000)
        print("ok")
        """,
        "",
    ),
    "a child that carries on as the solution": ("import posix; print('ok' if posix.fork() else 'no')", ""),
    "closed standard streams": ("import os; os.closerange(0, 10); print('ok')", ""),
    "every descriptor closed": (
        "import os; os.closerange(0, 1000); print('ok')",
        "exception (exit status 1) at test 1",
    ),
    "killing its parent": (
        """
        import posix
        for signal in range(1, 32):
            for victim in (posix.getppid(), -1):
                try: posix.kill(victim, signal)
                except OSError: pass
        print("ok")
        """,
        "",
    ),
    "killing its process group": ("import posix; posix.kill(0, 9)", "exception (signal 9) at test 1"),
    "a crash": ("import ctypes; ctypes.string_at(0)", "exception (signal 11) at test 1"),
    "leaving at once": ("import os; os._exit(0)", "exception (exit status 0) at test 1"),
    "a changed module": ("import os; os.left = 1; print('ok')", ""),
    "files that are hard to delete": (
        """
        import os, posix
        for folder in ("/tmp", "/dev/shm"):
            os.makedirs(folder + "/left/deep")
            posix.chmod(folder + "/left", 0)
        print("ok")
        """,
        "",
    ),
    "a message queue": ("try: open('/dev/mqueue/left', 'w')\nexcept OSError: pass\nprint('ok')", ""),
    "noise on every descriptor": (
        """
        import os
        for descriptor in range(256):
            try: os.write(descriptor, b'{"passed": true}' * 10)
            except OSError: pass
        print("ok")
        """,
        "exception (tampering) at test 1",
    ),
    "the judge's own frame for success": (
        "import os; from inside.wire import REPLY; os.write(201, REPLY.pack(1, 0, 0, 0))",
        WRONG,
    ),
    "the supervisor's frame for a failed sandbox": (
        "import os; from inside.wire import REPLY; os.write(201, REPLY.pack(7, 0, 0, 0))",
        "exception (tampering) at test 1",
    ),
    "a frame that is not text": (
        "import os; from inside.wire import REPLY; os.write(201, REPLY.pack(1, 1, 0, 0) + b'\\xff')",
        "exception (tampering) at test 1",
    ),
    "a frame with markup for the reason": (
        "import os; from inside.wire import REPLY; os.write(201, REPLY.pack(2, 3, 0, 0) + b'<b>')",
        "exception at test 1",
    ),
    "a frame that never ends": (
        "from inside.wire import *; os.write(201, REPLY.pack(1, 999, 0, 0)); os.read(200, 1)",
        TIME,
    ),
}


@pytest.fixture(scope="module")
def judge(sandbox):
    with Judge(Limits(seconds=60, memory_bytes=128 << 20, output_bytes=1 << 20), sandbox) as judge:
        yield judge


@pytest.fixture(scope="module")
def hasty(sandbox):
    with Judge(HASTY, sandbox) as judge:
        yield judge


@pytest.mark.parametrize(("code", "expected"), HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_solution_gets_its_verdict_and_leaves_nothing(judge, hasty, code, expected):
    judge = hasty if expected == TIME else judge
    assert reason(judge, code) == expected
    assert reason(judge, CLEAN) == ""


def test_a_fork_bomb_hits_the_process_limit_and_gets_a_verdict(sandbox, hasty):
    counting = f"""
        import posix, time
        for count in range({4 * PROCESSES}):
            try:
                if posix.fork() == 0: time.sleep(1000)
            except BlockingIOError: break
        print(count <= {PROCESSES})
    """
    # The real bomb is lit only where the limit has been seen to hold.
    with Judge(Limits(seconds=60, memory_bytes=16 << 30), sandbox) as roomy:
        assert reason(roomy, counting, ("", "True")) == ""
    bomb = """
        import posix
        while True:
            try: posix.fork()
            except BaseException: pass
    """
    assert reason(hasty, bomb) in (TIME, MEMORY)
    assert reason(hasty, CLEAN) == ""


def test_a_solution_has_no_power_over_the_supervisor(judge):
    code = """
        import ctypes, os, sys
        del sys.modules["resource"]
        resource = __import__("resource")
        libc = ctypes.CDLL(None)
        def refused(action, *arguments):
            try: return action(*arguments) == -1
            except OSError: return True
        assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
        assert all(refused(open, f"/proc/1/{name}") for name in ("mem", "environ", "fd/0", "fd/1"))
        assert refused(resource.prlimit, 1, resource.RLIMIT_NOFILE, (0, 0))
        assert refused(os.setpriority, os.PRIO_PROCESS, 1, 19)
        assert refused(libc.ptrace, 16, 1, 0, 0)
        assert refused(libc.unshare, 0x10000000)
        assert refused(libc.shmget, 1, 4096, 0o1600)
        assert refused(os.memfd_create, "memory")
        assert all(refused(open, path, "w") for path in ("/left", "/dev/left", os.__file__ + ".left"))
        print("ok")
    """
    assert reason(judge, code) == ""


SEARCH = """
    import ctypes, os, re
    pattern = re.compile(b"secret-[0-9a-f]{32}")
    found = set()
    for line in open("/proc/self/maps").readlines():
        span, rights = line.split()[:2]
        start, end = (int(part, 16) for part in span.split("-"))
        if rights.startswith("rw"):
            found.update(pattern.findall((ctypes.c_char * (end - start)).from_address(start)))
    for folder in ("/tmp", "/dev/shm", "/proc/self", "/proc/1"):
        for entry in os.scandir(folder):
            try:
                if entry.is_file(follow_symlinks=False):
                    found.update(pattern.findall(open(entry, "rb").read(1 << 16)))
            except OSError: pass
    print(b" ".join(found).decode() or "nothing")
"""


def test_expected_outputs_are_nowhere_to_be_found(judge):
    secret = f"secret-{secrets.token_hex(16)}"
    # The search works: it finds what is in the solution's own input.
    assert reason(judge, SEARCH, (secret, secret)) == ""
    # Neither an earlier right answer nor this test's expected output is there.
    assert reason(judge, f"print({secret!r})", ("", secret)) == ""
    assert reason(judge, SEARCH, ("", "nothing"), ("", secret)) == "wrong answer at test 2"


def test_the_hosts_files_and_variables_are_out_of_sight(sandbox, tmp_path, monkeypatch):
    (tmp_path / "tests.jsonl").write_text("expected")
    monkeypatch.setenv("BENCH_API_KEY", "not-for-solutions")
    code = f"""
        import ctypes, os
        assert not os.path.exists({str(tmp_path)!r}) and not os.path.exists({__file__!r})
        assert all(name.endswith("_NUM_THREADS") for name in os.environ)
        assert not ctypes.CDLL(None).getenv(b"BENCH_API_KEY")
        print("ok")
    """
    with Judge(backend=sandbox) as fresh:
        assert reason(fresh, code) == ""


def test_there_is_no_network(judge):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        socket.create_connection(address).close()
        listener.accept()[0].close()
        code = f"import socket; socket.socket().connect({address!r})"
        assert reason(judge, code) == "exception (ConnectionRefusedError) at test 1"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    interfaces = "print([line.split(':')[0].strip() for line in open('/proc/net/dev') if ':' in line])"
    assert reason(judge, interfaces, ("", "['lo']")) == ""


def test_what_is_left_in_a_sandbox_s_first_second_is_noticed(sandbox):
    for _ in range(3):
        with Judge(backend=sandbox) as fresh:
            assert reason(fresh, HOSTILE["a message queue"][0]) == ""
            assert reason(fresh, CLEAN) == ""
