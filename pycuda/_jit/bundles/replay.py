"""Takes the results of queries from bundles, and explains a miss that cannot be compiled."""
from __future__ import annotations

import itertools
import os
from collections.abc import Sequence

from pycuda._errors import CompileError
from pycuda._jit.base import log
from pycuda._jit.base.driver import Connection
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.request import Request
from pycuda._jit.bundles import gpus, headers, keys, stored
from pycuda._jit.bundles.archive import Archive, Facts
from pycuda._jit.cache.dependencies import Dependencies
from pycuda._jit.queries.kinds import Instance, Query, Result
from pycuda._jit.queries.run import run as compute


_BECAUSE = "It had to be compiled because"


class _RecordedDependencies(Dependencies):
    """Tells whether the files of a module from a bundle are still those of its record.

    It lists no files, so it must not be merged into another record.
    """

    request: Request
    digest: str
    described: Facts

    def to_json(self) -> object:
        """Keep the cache from reusing an entry that rests on this, which it cannot check."""
        return Dependencies(uncacheable="it comes from a bundle").to_json()

    def changed_path(self) -> str | None:
        try:
            if keys.of_request(self.request) != self.digest:
                return "one of the input files or libraries"
        except OSError as error:
            return str(error.filename)
        return headers.Files(self.request).difference(self.described)


def _find(archives: Sequence[Archive], request: Request, digest: str, files: headers.Files,
          query: Query) -> Result | str:
    """Return the recorded result of the *query*, or else say what the *archives* lack.

    *digest* and *files* are those of the *request*.
    """
    now = stored.circumstances(request)
    # A record has to agree with a compiler that the call itself names, and with flags that are set.
    required = {"backend": now["backend"] != request.settings.backend,
                "nvcc_flags": now["nvcc_flags"]}
    changed_headers: list[str] = []
    served: set[str] = set()  # by the records with the right headers

    def choose(records: list[Facts]) -> int | None:
        """Return the index of the record that suits best. Of equals, the first is the newest."""
        ranks = {}
        for index, facts in enumerate(records):
            differing = [name for name, value in now.items() if facts[name] != value]
            if any(required[name] for name in differing):
                continue
            if changed := files.difference(facts["headers"]):
                changed_headers.append(changed)
                continue
            served.update(facts["gpus"] or ["a process without a GPU"])
            if suitability := gpus.suitability(facts["gpus"], request):
                ranks[index] = -len(differing), suitability
        return max(ranks, key=ranks.__getitem__, default=None)

    # For another spelling of a name in the image, earlier releases stored only the symbol.
    forms = [query, query._replace(kind="symbol")] if isinstance(query, Instance) else [query]
    for form, archive in itertools.product(forms, archives):
        if record := archive.find(keys.of_query(digest, form), choose):
            with archive.checking():
                reason = None if record.facts["repeatable"] else "it uses __DATE__ or __TIME__"
                read = _RecordedDependencies(uncacheable=reason)
                read.request, read.digest, read.described = request, digest, record.facts["headers"]
                return stored.from_record(record, read)

    if served:
        gpu = request.gpu
        wanted = f"this GPU (sm_{gpu.number})" if gpu else "code for a process without a GPU"
        return (f"{wanted}: it has this kernel for {', '.join(sorted(served))}. Record it again, "
                "with the GPU in --arch.")
    if changed_headers:
        return (f"this kernel: {changed_headers[0]} was edited, added or removed since it was "
                "recorded. Restore that, or record the bundle again.")
    labels = ", ".join(os.path.basename(given.label) for given in request.inputs[:3])
    return (f"this kernel ({labels}), with these sources and options. Record a run that uses it, "
            "with 'python -m pycuda.compiler bundle'.")


def run(archives: Sequence[Archive], request: Request, queries: Sequence[Query],
        module: Artifact | None, connection: Connection | None) -> list[Result]:
    """Return the results that the *archives* have, and compile the others as usual.

    Errors of those keep their types, and also give the reason for the miss.
    """
    if module and (module.dependencies is None or module.dependencies.changed_path()):
        return compute(request, queries, module, connection)  # which says why it refuses

    digest, files = keys.of_request(request), headers.Files(request)
    subject = "each of the bundles" if len(archives) > 1 else "the bundle"
    names = " and ".join(archive.path for archive in archives)
    results: dict[Query, Result] = {}
    misses: dict[Query, str] = {}
    for query in queries:
        found = _find(archives, request, digest, files, query)
        if isinstance(found, str):
            misses[query] = f"{subject} {names} lacks {found}"
            log.progress("%s", misses[query])
        else:
            results[query] = found

    try:
        compiled = compute(request, list(misses), module, connection) if misses else []
    except OSError as error:  # such as no folder to write to
        raise CompileError(f"{error}\n{_BECAUSE} {next(iter(misses.values()))}") from error
    for (query, reason), result in zip(misses.items(), compiled, strict=True):
        results[query] = result
        if isinstance(result, CompileError) and _BECAUSE not in result.msg:  # queries may share one
            result.msg = f"{result.msg}\n{_BECAUSE} {reason}"
    return [results[query] for query in queries]
