"""Asks the compiler what a kernel's name declares, and which kernel a call selects."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.cache import keys
from pycuda._jit.cxx import demangle, names, parameter_types, probes, scopes
from pycuda._jit.pipeline import followup, probing
from pycuda._jit.pipeline.artifact import Artifact
from pycuda._jit.pipeline.compile_step import question_for
from pycuda._jit.pipeline.constants import texts_of
from pycuda._jit.pipeline.deduction import Call, Deduction, deduce


if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from pycuda._jit.base.driver import Connection
    from pycuda._jit.pipeline.answers import Question
    from pycuda._jit.pipeline.context import BuildContext
    from pycuda._jit.pipeline.inputs import Input
    from pycuda._jit.pipeline.request import Request


class Declaration(NamedTuple):
    """What a name stands for. A template or overloads have no *symbol*, and no types."""

    name: str  # with its namespace
    symbol: str = ""  # which differs from one compile to the next if it is static
    declared: tuple[str, ...] = ()  # the types of the parameters
    stored: tuple[str, ...] = ()  # the same, with each enum's underlying type

    @property
    def kernel(self) -> str:
        return demangle.readable(self.symbol)


class Questions(NamedTuple):
    """The questions about the *module* that *request* gave. Their answers are cached.

    They raise :exc:`~pycuda.driver.CompileError` if the compiler cannot be asked.
    """

    request: Request
    module: Artifact
    connection: Connection | None = None

    def declarations(self, name: str, kernel: str = "") -> list[Declaration]:
        """Return what the checked *name* declares, or failing that, what it does in each namespace.

        With a demangled *kernel*, only a declaration of that counts.
        """
        try:
            answer = self._ask(("declarations", name, kernel),
                               lambda context: _declarations(context, self.module, name, kernel))
        except CompileError as error:
            if followup.found_no_compiler(error) and _lacks_only_pointees(kernel):
                return []
            raise
        return [Declaration(qualified, facts[0], *map(parameter_types.split_list, facts[1:]))
                for qualified, facts in answer.facts.items()]

    def deduce(self, name: str, arguments: Sequence[probes.Argument], scalars_first: bool = False
               ) -> Deduction:
        """Return the kernel that C++ chooses for a call of the checked, qualified *name*."""
        kind = "deduction with scalars" if scalars_first else "deduction"

        def work(context: BuildContext) -> Artifact:
            found = deduce(Call(context, self.module, name, arguments, scalars_first))
            return Artifact(facts={name: list(found)})

        answer = self._ask((kind, name, *map(str, arguments)), work)
        return Deduction(*answer.facts[name])

    def _ask(self, question: Question, work: Callable[[BuildContext], Artifact]) -> Artifact:
        def compute(context: BuildContext, _: Sequence[Question]) -> list[Artifact | CompileError]:
            assert context.compiler
            jobs = [question_for(context, given) for given in context.request.sources]
            known = sorted(entry.readable for entry in self.module.names or [])
            key = keys.key("signature", question, jobs, known, context.compiler.key())
            return [context.cached(key, lambda: self._with_dependencies(work(context)))]

        answer, = followup.ask(self.request, self.module, self.connection, [question], compute)
        if isinstance(answer, CompileError):
            raise answer
        return answer

    def _with_dependencies(self, answer: Artifact) -> Artifact:
        """An answer holds as long as the module's files do, unless one has changed meanwhile."""
        files = self.module.dependencies
        return answer._replace(dependencies=None if files is None or files.changed() else files)


def _lacks_only_pointees(kernel: str) -> bool:
    """Whether the demangled *kernel* shows all its types, but for ones like ``typename C::T *``."""
    unknown = [text for text in parameter_types.split(kernel) or ()
               if not parameter_types.is_certain(text)]
    return bool(unknown) and all(re.fullmatch(r"typename .*\*", text) for text in unknown)


def _qualifiers_in_headers(context: BuildContext, module: Artifact, name: str) -> list[str]:
    """Return the namespaces that mention *name* in the user's files that the *module* includes."""
    own, _ = texts_of(context, question_for(context, context.request.sources[0]), module)
    return [each for text in own for each in scopes.qualifiers(names.identifier(name), text)]


def _declarations(context: BuildContext, module: Artifact, name: str, kernel: str) -> Artifact:
    sources = probing.sources_for(context, name)
    mentioned = [each for _, mentions in sources for each in mentions]
    qualifiers = dict.fromkeys(["", *(mentioned or _qualifiers_in_headers(context, module, name))])
    facts: dict[str, list[str]] = {}
    for qualifier in [""] if names.bare(name).startswith("::") else qualifiers:
        qualified = qualifier + names.bare(name)
        for given, _ in sources:
            found = _declaration(context, given, qualified)
            if found and kernel in ("", demangle.readable(found[0])):
                facts[qualified] = found
                break
        if facts and (kernel or not qualifier):
            break
    return Artifact(facts=facts)


def _declaration(context: BuildContext, given: Input, name: str) -> list[str] | None:
    """Return the fields of a :class:`Declaration`, or None if the source cannot name it."""
    try:
        kernels = probing.referred_to(probing.ptx_with(context, given, probes.declaration(name)))
    except CompileError as error:
        if probing.blames_probe(error):
            return None
        if "=<>" in error.stdout + error.stderr:  # only a call can fill the empty parameter pack
            return [""]
        raise
    if not kernels:
        return [""]
    types = {names.identifier(each): demangle.split_parameters(each)[1] or ""
             for each in map(demangle.readable, kernels)}
    own = [each for each in kernels if names.PROBE_PREFIX not in each]
    return [own[0], types[probes.DECLARED], types[probes.STORED]] if own else None
