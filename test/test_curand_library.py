from __future__ import annotations

import numpy as np
import pytest

from pycuda import _curand_library


def test_missing_library_says_what_to_install(monkeypatch):
    monkeypatch.setattr(_curand_library.locate, "shared_library", lambda *_: "libabsent.so.10")
    _curand_library._library.cache_clear()
    with pytest.raises(ImportError, match="pip install nvidia-curand"):
        _curand_library.address("curandGetVersion")


def test_tables_come_from_the_library(gpu):
    from pycuda import curandom

    assert curandom.get_curand_version() >= (10, 0, 0)
    for kind, dtype in [("VECTOR_32", np.uint32), ("VECTOR_64", np.uint64)]:
        bits = 8*np.dtype(dtype).itemsize
        vectors = np.zeros(bits, dtype)
        curandom._get_direction_vectors(getattr(curandom.direction_vector_set, kind), vectors, 1)
        assert vectors.tolist() == [1 << bit for bit in reversed(range(bits))]
