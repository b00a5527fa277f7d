"""The names of cache entries."""
from __future__ import annotations

import hashlib
import json


#: Part of every key. Change it when the same request would give another entry than before.
FORMAT = 8


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=20).hexdigest()


_as_text = json.JSONEncoder(
    default=lambda data: {"bytes": digest(data)}, check_circular=False).encode


def key(*parts: object) -> str:
    """Return a digest of nested tuples, lists, bytes and plain values, in which each boundary
    counts."""
    return digest(_as_text([FORMAT, parts]).encode())
