"""What a hit and a store cost in a full cache, by its number of entries. Needs no GPU."""
from __future__ import annotations

import os
import statistics
import tempfile

from bench.measure import timed

from pycuda._jit import cache


def measure(count: int) -> dict[str, float]:
    payload = bytes(4000)
    with tempfile.TemporaryDirectory() as folder:
        store = cache.Cache(folder)
        store.limit = count*4100
        for number in range(count):
            store.write(cache.key(number), 0, payload)
        # The mean over as many stores again includes the scans that evict.
        stores = [timed(store.write, cache.key(count + n), 0, payload)[0] for n in range(count)]
        hits = [timed(store.read, cache.key(2*count - n))[0] for n in range(1, 1001)]
        assert len(os.listdir(store.folder)) <= count + 1 and store.read(cache.key(2*count - 1000))
    return {"hit ms": statistics.mean(hits), "store ms": statistics.mean(stores),
            "worst store ms": max(stores)}
