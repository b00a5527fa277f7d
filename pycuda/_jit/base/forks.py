"""Keeps a fork from copying work that another thread has half done.

The child has no such thread, and would wait for good for the locks that it held. Every import holds
one, so an import inside a function, for a module that a cache hit does not need, goes inside
``with forks.postponed``.
"""
from __future__ import annotations

import codecs
import logging  # ruff: ignore[unused-import]  # so that a fork takes our lock before logging's
import os
import sys
import threading
from collections.abc import Callable


#: A fork waits while another thread holds this.
postponed = threading.RLock()

for _encoding in ("ascii", "latin-1", "utf-8-sig"):  # or its first use would import it
    codecs.lookup(_encoding)

if sys.platform != "win32":
    os.register_at_fork(before=postponed.acquire, after_in_parent=postponed.release,
                        after_in_child=postponed.release)


def in_each_child(reset: Callable[[], object]) -> None:
    """Have *reset* called in the child after each fork."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)
