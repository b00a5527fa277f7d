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


class _Search:
    """Looks for the results of queries about one request."""

    def __init__(self, archives: Sequence[Archive], request: Request) -> None:
        self._archives, self._request = archives, request
        self._digest = keys.of_request(request)
        self._circumstances = stored.circumstances(request)
        self._files = headers.Files(request)
        self._gpus: set[str] = set()  # that the records with the right headers are for
        self._changed_header: str | None = None

    def find(self, query: Query) -> Result | None:
        # For another spelling of a name in the image, earlier releases stored only the symbol.
        forms = [query, query._replace(kind="symbol")] if isinstance(query, Instance) else [query]
        self._gpus, self._changed_header = set(), None
        for form, archive in itertools.product(forms, self._archives):
            if record := archive.find(keys.of_query(self._digest, form), self._choose):
                with archive.checking():
                    return stored.from_record(record, self._dependencies(record.facts))
        return None

    def _choose(self, records: list[Facts]) -> int | None:
        """Return the index of the record that suits best. Of equals, the first is the newest."""
        ranks = {}
        for index, facts in enumerate(records):
            if self._conflicts_with(facts):
                continue
            if changed := self._files.difference(facts["headers"]):
                self._changed_header = self._changed_header or changed
                continue
            self._gpus.update(facts["gpus"] or ["a process without a GPU"])
            if suitability := gpus.suitability(facts["gpus"], self._request):
                alike = sum(facts[name] == value for name, value in self._circumstances.items())
                ranks[index] = alike, suitability
        return max(ranks, key=ranks.__getitem__, default=None)

    def _conflicts_with(self, facts: Facts) -> bool:
        backend, flags = self._circumstances["backend"], self._circumstances["nvcc_flags"]
        is_named_by_the_call = backend != self._request.settings.backend
        if is_named_by_the_call and facts["backend"] != backend:
            return True
        return bool(flags) and facts["nvcc_flags"] != flags

    def _dependencies(self, facts: Facts) -> Dependencies:
        reason = None if facts["repeatable"] else "it uses __DATE__ or __TIME__"
        found = _RecordedDependencies(uncacheable=reason)
        found.request, found.digest, found.described = self._request, self._digest, facts["headers"]
        return found

    def explain_miss(self) -> str:
        """Say why the last :meth:`find` found nothing."""
        names = " and ".join(archive.path for archive in self._archives)
        subject = f"the bundle {names} lacks"
        if len(self._archives) > 1:
            subject = f"each of the bundles {names} lacks"
        if self._gpus:
            gpu = self._request.gpu
            wanted = f"this GPU (sm_{gpu.number})" if gpu else "code for a process without a GPU"
            return (f"{subject} {wanted}: it has this kernel for {', '.join(sorted(self._gpus))}. "
                    "Record it again, with the GPU in --arch.")
        if self._changed_header:
            return (f"{subject} this kernel: {self._changed_header} was edited, added or removed "
                    "since it was recorded. Restore that, or record the bundle again.")
        labels = ", ".join(os.path.basename(given.label) for given in self._request.inputs[:3])
        return (f"{subject} this kernel ({labels}), with these sources and options. Record a run "
                "that uses it, with 'python -m pycuda.compiler bundle'.")


def run(archives: Sequence[Archive], request: Request, queries: Sequence[Query],
        module: Artifact | None, connection: Connection | None) -> list[Result]:
    """Return the results that the *archives* have, and compute the others."""
    if module and (module.dependencies is None or module.dependencies.changed_path()):
        return compute(request, queries, module, connection)  # which says why it refuses

    search = _Search(archives, request)
    results: dict[Query, Result] = {}
    misses: dict[Query, str] = {}
    for query in queries:
        found = search.find(query)
        if found is None:
            misses[query] = search.explain_miss()
            log.progress("%s", misses[query])
        else:
            results[query] = found

    if misses:
        results.update(_compute_misses(request, misses, module, connection))
    return [results[query] for query in queries]


def _compute_misses(request: Request, misses: dict[Query, str], module: Artifact | None,
                    connection: Connection | None) -> dict[Query, Result]:
    """Compile as usual. Errors keep their types, and also give the reason for the miss."""
    try:
        results = compute(request, list(misses), module, connection)
    except OSError as error:  # such as no folder to write to
        reason = next(iter(misses.values()))
        raise CompileError(f"{error}\nIt had to be compiled because {reason}") from error

    explained = set()
    for reason, found in zip(misses.values(), results, strict=True):
        if isinstance(found, CompileError) and id(found) not in explained:
            explained.add(id(found))  # several queries may share one error
            found.msg = f"{found.msg}\nIt had to be compiled because {reason}"
    return dict(zip(misses, results, strict=True))
