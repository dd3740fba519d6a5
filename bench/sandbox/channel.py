"""The standard streams of a sandbox, whichever backend runs it."""

from abc import ABC, abstractmethod

from bench.core.errors import BenchError

PATIENCE_SECONDS = 120
CHUNK_BYTES = 1 << 18


class SandboxError(BenchError):
    """The sandbox failed. That says nothing about the solution."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Run `bench doctor`, then the same command again.")


class Channel(ABC):
    def __init__(self) -> None:
        self._received = bytearray()

    def send(self, data: bytes) -> None:
        try:
            self._write(data)
        except OSError as error:
            raise self._failure(error) from error

    def receive(self, size: int) -> bytearray:
        """Exactly `size` bytes of standard output."""
        try:
            while len(self._received) < size:
                self._received += self._read()
        except (OSError, EOFError) as error:
            raise self._failure(error) from error
        data, self._received = self._received, self._received[size:]
        del data[size:]
        return data

    def _failure(self, error: Exception) -> SandboxError:
        if isinstance(error, TimeoutError):
            return SandboxError("The sandbox stopped answering.")
        last_words = self._error_output().decode(errors="replace").strip().rpartition("\n")[2][:300]
        return SandboxError(f"The sandbox ended: {last_words}" if last_words else "The sandbox ended.")

    @abstractmethod
    def close(self) -> None:
        """End the sandbox, and everything in it."""

    @abstractmethod
    def _write(self, data: bytes) -> None: ...

    @abstractmethod
    def _read(self) -> bytes | bytearray:
        """Some more of standard output. Raises EOFError or TimeoutError."""

    @abstractmethod
    def _error_output(self) -> bytes: ...
