"""Worker processes, which keep libraries from changing each other's settings and memory."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

import psutil

# The first two would hold OpenBLAS back from its best kernels, and the third hide compile time.
_REMOVED_VARIABLES = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR"


class Worker:
    """A process that starts at the first call, and again after a crash or a timeout."""

    def __init__(self, **environment: str) -> None:
        self.environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | environment
        self.process = None

    def call(self, function: Callable, *arguments: Any, timeout: float | None = None) -> Any:
        if self.process is None:
            self._start()
        self.connection.send((function, arguments))
        if not self.connection.poll(timeout):
            self.stop()
            raise TimeoutError
        try:
            result, error = self.connection.recv()
        except EOFError:
            self.stop()
            raise RuntimeError("the worker died, perhaps for lack of memory") from None
        if error:
            raise RuntimeError(error)
        return result

    def stop(self) -> None:
        if self.process is not None:
            with suppress(psutil.NoSuchProcess):
                # Resource trackers are left to delete joblib's files, and then end by themselves.
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    if "resource_tracker" not in " ".join(child.cmdline()):
                        child.kill()
            self.process.kill()
            self.process.join()
            self.process = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> None:
        for name in _REMOVED_VARIABLES:
            os.environ.pop(name, None)
        os.environ["PYTHONWARNINGS"] = "ignore"
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, self.environment))
        self.process.start()
        theirs.close()


def _serve(connection: Connection, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    while True:
        function, arguments = connection.recv()
        try:
            connection.send((function(*arguments), None))
        except Exception as error:
            connection.send((None, f"{type(error).__name__}: {error}"))
