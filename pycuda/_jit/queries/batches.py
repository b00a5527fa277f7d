"""Compiles many names in parallel, in batches that share the parsing of the source.

The cache holds a batch as one entry. So that a name is found again in any company, each also gets
a small entry that says which batch it was in. That is only a hint: the batch has its own checks.
"""
from __future__ import annotations

from typing import TYPE_CHECKING

from pycuda._jit.base import workers
from pycuda._jit.build.compile_step import in_halves
from pycuda._jit.cache import keys


if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from pycuda._errors import CompileError
    from pycuda._jit.build.artifact import Artifact
    from pycuda._jit.cache.store import Store

    Batch = tuple[str, ...]

#: Larger batches save little more, and make it slower to single out a name that fails.
_LARGEST = 32


def in_batches(names: Sequence[str], build: Callable[[Batch], Artifact], store: Store, topic: str
               ) -> list[Artifact | CompileError]:
    """Return, for each of the *names*, what *build* gave for its batch, or its own error.

    *topic* is a key that tells this *build* from others.
    """
    found: dict[str, Artifact | CompileError] = {}
    # These should be hits, which threads would only slow down.
    for name in names:
        if name not in found and (hint := store.read(keys.key(topic, name))):
            found |= in_halves(build, tuple(hint[0]))

    def build_and_note(batch: Batch) -> Artifact:
        artifact = build(batch)
        if artifact.dependencies is not None:
            for name in batch:
                store.write(keys.key(topic, name), batch)
        return artifact

    missing = [name for name in dict.fromkeys(names) if name not in found]
    for part in workers.parallel(lambda batch: in_halves(build_and_note, batch), _divide(missing)):
        found |= part
    return [found[name] for name in names]


def _divide(names: list[str]) -> list[Batch]:
    """Return as many batches as there are cores, or a multiple of that."""
    if len(names) < 2:
        return [tuple(names)] if names else []
    # The costly instances of a sweep come in runs, or at regular intervals. Digests mix them.
    names = sorted(names, key=keys.key)
    cores = workers.limit()
    rounds = -(-len(names) // (cores*_LARGEST))
    count = min(len(names), rounds*cores)
    return [tuple(names[start::count]) for start in range(count)]
