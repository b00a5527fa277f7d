"""Marks the kernels that PyCUDA writes entirely itself, for which either compiler serves."""
from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Generator


#: Whether the source that this thread compiles now is one of them.
active = contextvars.ContextVar("own_kernels", default=False)


@contextlib.contextmanager
def own_kernels() -> Generator[None]:
    """Mark the sources that this thread compiles meanwhile. It also serves as a decorator."""
    token = active.set(True)
    try:
        yield
    finally:
        active.reset(token)


def trimmed(text: str) -> str:
    """Drop the header for complex numbers from generated *text* that has none.

    The generators always include it, and it takes as long to compile as the rest together.
    """
    if "pycuda::" in text:
        return text
    return text.replace("#include <pycuda-complex.hpp>", "#include <math.h>")
