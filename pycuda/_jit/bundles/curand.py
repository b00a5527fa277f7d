"""Keeps cuRAND's tables for the Sobol generators in bundles, so that its library is not needed."""
from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pycuda._jit.base.settings import Settings
from pycuda._jit.bundles import active


#: The rows of each table. For a larger count, they repeat.
_DIMENSIONS = 20_000


def bundled(fill: Callable[..., None], name: str) -> Callable[..., None]:
    """Wrap ``fill([kind,] result, count)``, which copies *count* rows of a table into an array."""
    def fill_through_bundles(*arguments: Any) -> None:
        *kind, result, count = arguments
        if not count or not active.in_effect(Settings.read()):
            fill(*arguments)
            return
        rows = result.reshape(count, -1)

        def read() -> bytes:
            table = np.empty((_DIMENSIONS, rows.shape[1]), rows.dtype)
            fill(*kind, table, _DIMENSIONS)
            return table.tobytes()

        data = active.toolkit_data(" ".join(["cuRAND's", name, *(str(int(k)) for k in kind)]), read)
        rows[:] = np.resize(np.frombuffer(data, rows.dtype), rows.shape)

    return fill_through_bundles
