"""Builds a request, and runs queries about the result, through the bundles in effect."""
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError, CompilerNotFoundError
from pycuda._jit.base.driver import Connection
from pycuda._jit.build import image
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.request import Request
from pycuda._jit.bundles import active
from pycuda._jit.cxx import lexer
from pycuda._jit.queries.kinds import (
    Choice,
    Declaration,
    Declarations,
    Deduction,
    Image,
    Instance,
    Query,
    Result,
)


if TYPE_CHECKING:  # which is slow to import
    from pycuda._jit.cxx.probes import Argument


def build(request: Request, connection: Connection | None = None) -> Artifact:
    """Return the image for *request*. With a *connection*, the driver's linker may serve."""
    artifact = image.as_given(request)
    if artifact is None:
        linked = request if request.sources else request._replace(link=True)
        artifact = checked(*active.run(linked, [Image()], None, connection))
    return image.finish_for_driver(artifact, request, connection)


def checked(result: Result) -> Artifact:
    """Return *result*, or raise it if it is an error."""
    if isinstance(result, CompileError):
        raise result
    return result


class Program(NamedTuple):
    """A *request* that has sources, and the *artifact* that it gave. It needs no GPU."""

    request: Request
    artifact: Artifact
    connection: Connection | None = None
    known: dict[Query, Artifact] | None = None  # keeps the results, which a pickle takes along

    def run(self, queries: Sequence[Query]) -> list[Result]:
        """Return the result of each query, or the error in its place."""
        known = {} if self.known is None else self.known
        missing = [query for query in queries if query not in known]
        found: dict[Query, Result] = {}
        if missing:
            results = active.run(self.request, missing, self.artifact, self.connection)
            found = dict(zip(missing, results, strict=True))
        known |= {query: each for query, each in found.items() if isinstance(each, Artifact)}
        return [found.get(query) or known[query] for query in queries]

    def may_lack(self, result: Result) -> bool:
        """Whether *result* is missing only because the module's bundle is older than its query.

        A query that an earlier release did not make has to allow for this.
        """
        return self.artifact.untyped and isinstance(result, CompilerNotFoundError)

    def instances(self, names: Sequence[str]) -> list[Result]:
        """Return for each name an image that holds it, and that the driver takes."""
        return [self._finished(found) for found in self.run([Instance(name) for name in names])]

    def _finished(self, result: Result) -> Result:
        try:
            return image.finish_for_driver(checked(result), self.request, self.connection)
        except CompileError as error:
            return error

    def declarations(self, name: str, kernel: str = "") -> list[Declaration]:
        """Return the result of :class:`Declarations`."""
        result, = self.run([Declarations(name, kernel)])
        if self.may_lack(result):
            return []
        return [Declaration(qualified, facts[0], *map(lexer.split_list, facts[1:]))
                for qualified, facts in checked(result).facts.items()]

    def deduce(self, name: str, arguments: Sequence[Argument], scalars_first: bool = False
               ) -> Choice:
        """Return the result of :class:`Deduction`."""
        result, = self.run([Deduction(name, tuple(arguments), scalars_first)])
        if self.may_lack(result):
            return Choice("", str(result))
        return Choice(*checked(result).facts[name])
