"""The way to :mod:`pycuda.driver`. Callers pass that module in, and nothing here imports it."""
from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import Any, NamedTuple

from pycuda._jit.base.arch import Gpu


#: :mod:`pycuda.driver` and its classes, which have no annotations.
Driver = Any
Context = Any
Module = Any


class Connection(NamedTuple):
    """The driver, and the context that was current on the caller's thread, whoever made it so."""

    driver: Driver
    context: Context | None

    @classmethod
    def current(cls, driver: Driver) -> Connection:
        return cls(driver, driver._calls.active_context())

    @contextlib.contextmanager
    def activated(self) -> Generator[None]:
        """Make the context current for a while, on whichever thread this runs."""
        native = self.driver._calls
        before = native.active_context()
        if self.context is None or before == self.context == self.driver.Context.get_current():
            yield
            return
        self.context._hold()  # which keeps another thread from detaching it meanwhile
        with contextlib.ExitStack() as undo:
            undo.callback(self.context._let_go)
            self.context.push()
            undo.callback(self._pop, before)
            yield

    def _pop(self, before: Context | None) -> None:
        native = self.driver._calls
        self.driver.Context.pop()
        if before and before != native.active_context():  # another library had replaced ours
            native.set_active_context(before)


def current_gpu(driver: Driver) -> Gpu:
    """Return the GPU of the current context, or raise the driver's error."""
    major, minor = driver.Context.get_device().compute_capability()
    return Gpu(10*major + minor, divmod(driver.get_driver_version() // 10, 100))
