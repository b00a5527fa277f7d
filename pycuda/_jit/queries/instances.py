"""Compiles the template instances that a module lacks.

Names are compiled in parallel, in batches that share the parsing of the source. The cache holds a
batch as one entry. So that a name is found again in any company, each also gets a small entry that
says which batch it was in. That is only a hint: the batch has its own checks.
"""
from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pycuda._jit.base import workers
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import in_halves
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.fallbacks import with_fallbacks
from pycuda._jit.cache import keys
from pycuda._jit.queries import sharing
from pycuda._jit.queries.kinds import Result


#: Larger batches save little more, and make it slower to single out a name that fails.
_LARGEST = 32


def for_each(context: BuildContext, module: Artifact, names: Sequence[str]) -> list[Result]:
    """Return the result of an :class:`Instance` for each name."""
    topic = keys.key("instance", context.identity(), module.dependencies)

    def build(batch: tuple[str, ...]) -> Artifact:
        run = partial(sharing.build, module=module, names=batch, topic=topic)
        return with_fallbacks(run, context.with_names(batch))

    def build_and_note(batch: tuple[str, ...]) -> Artifact:
        artifact = build(batch)
        for name in batch:
            context.store.write(keys.key(topic, name), batch)
        return artifact

    found: dict[str, Result] = {}
    # These should be hits, which threads would only slow down.
    for name in names:
        if name not in found and (hint := context.store.read(keys.key(topic, name))):
            found |= in_halves(build, tuple(hint[0]))
    missing = [name for name in dict.fromkeys(names) if name not in found]
    for part in workers.parallel(partial(in_halves, build_and_note), _divide(missing)):
        found |= part
    return [found[name] for name in names]


def _divide(names: list[str]) -> list[tuple[str, ...]]:
    """Return as many batches as there are cores, or a multiple of that."""
    if len(names) < 2:
        return [tuple(names)] if names else []
    # The costly instances of a sweep come in runs, or at regular intervals. Digests mix them.
    names = sorted(names, key=keys.key)
    cores = workers.limit()
    rounds = -(-len(names) // (cores*_LARGEST))
    count = min(len(names), rounds*cores)
    return [tuple(names[start::count]) for start in range(count)]
