"""The names of cache entries."""
from __future__ import annotations

import hashlib
import json


#: Part of every key. Change it when the same request would give another entry than before.
FORMAT = 13


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=20).hexdigest()  # unlike SHA-256, quick to start


def key(*parts: object) -> str:
    """Return a digest of nested tuples, lists, bytes and plain values, in which each boundary
    counts."""
    text = json.dumps([FORMAT, parts], default=lambda data: {"bytes": digest(data)})
    return digest(text.encode())
