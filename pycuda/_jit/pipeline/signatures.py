"""Asks the compiler what a kernel's name declares, and which kernel a call selects."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError
from pycuda._jit.base.log import source_errors
from pycuda._jit.binary.image import ptx_statements
from pycuda._jit.cache import keys
from pycuda._jit.compilers.source import text_of
from pycuda._jit.cxx import demangle, names, parameter_types, probes, scopes
from pycuda._jit.pipeline import followup
from pycuda._jit.pipeline.artifact import Artifact
from pycuda._jit.pipeline.compile_step import compile_unit, question_for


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


class Deduction(NamedTuple):
    """With neither field, C++ chose one of the image's kernels, and did not show which."""

    kernel: str  # demangled
    reason: str = ""  # the compiler's messages, if it chose none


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
                               lambda context: _declarations(context, name, kernel))
        except CompileError:
            if _lacks_only_pointees(kernel):  # which the bundles of earlier releases do not answer
                return []
            raise
        return [Declaration(qualified, facts[0], *map(parameter_types.split_list, facts[1:]))
                for qualified, facts in answer.facts.items()]

    def deduce(self, name: str, arguments: Sequence[probes.Argument], scalars_first: bool = False
               ) -> Deduction:
        """Return the kernel that C++ chooses for a call of the checked, qualified *name*."""
        kind = "deduction with scalars" if scalars_first else "deduction"
        answer = self._ask((kind, name, *map(str, arguments)), lambda context: Artifact(
            facts={name: _deduction(context, name, arguments, scalars_first, self.module)}))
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


def _sources(context: BuildContext, name: str) -> list[tuple[Input, list[str]]]:
    """Return each source with the namespaces that mention *name*, those with a mention first."""
    found = []
    for given in context.request.sources:
        texts = [text_of(question_for(context, given)), *dict(context.request.headers).values()]
        found.append((given, [qualifier for text in texts
                              for qualifier in scopes.qualifiers(names.identifier(name), text)]))
    return sorted(found, key=lambda pair: not pair[1])


def _declarations(context: BuildContext, name: str, kernel: str) -> Artifact:
    sources = _sources(context, name)
    qualifiers = dict.fromkeys(["", *(each for _, mentions in sources for each in mentions)])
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
        kernels = _referred_to(_ptx(context, given, probes.declaration(name)))
    except CompileError as error:
        if _blames_probe(error):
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


def _deduction(context: BuildContext, name: str, arguments: Sequence[probes.Argument],
               scalars_first: bool, module: Artifact) -> list[str]:
    """Return the fields of a :class:`Deduction`, from the first source that has a match."""
    reasons = []
    for given, _ in _sources(context, name):
        for launches in (True, False):
            probe = probes.deduction(name, arguments, scalars_first, launches)
            try:
                ptx = _ptx(context, given, probe)
            except CompileError as error:
                log = error.stdout + error.stderr
                if not source_errors(log):
                    raise
                if not _blames_probe(error):  # it chose an instance that does not compile
                    return ["", _without_probe(log)]
                reasons.append(_without_probe(log))
            else:
                chosen = _referred_to(ptx) if launches else _new_instances(ptx, name, module)
                return [demangle.readable(chosen[0]) if len(chosen) == 1 else ""]
    return ["", reasons[1]]  # the first may be only about the launch


def _ptx(context: BuildContext, given: Input, probe: str) -> str:
    job = question_for(context, given, epilogue=probe)
    job = job._replace(options=job.options._replace(relocatable=True), symbols_only=False)
    return ptx_statements(compile_unit(context, job, given.label).image).decode(errors="replace")


def _kernels(ptx: str) -> set[str]:
    return set(re.findall(r"\.entry\s+([\w$]+)", ptx))


def _referred_to(ptx: str) -> list[str]:
    """Return the symbols of the kernels that the functions of a probe refer to."""
    found = set()
    for function in re.split(r"\.(?:entry|func)\b", ptx):
        head, _, body = function.partition("{")
        if names.PROBE_PREFIX in head and ";" not in head:
            found.update(re.findall(r"\bmov\.\w+\s+%\w+,\s*([\w$]+)", body))
    return sorted(found & _kernels(ptx))


def _new_instances(ptx: str, name: str, module: Artifact) -> list[str]:
    """Return the symbols of the kernels called *name* that the *module* lacks."""
    known = {entry.readable for entry in module.names or []}
    return [symbol for symbol in _kernels(ptx)
            if (readable := demangle.readable(symbol)) not in known
            and names.identifier(readable) == names.identifier(name)]


def _blames_probe(error: CompileError) -> bool:
    return any(file == probes.FILE for file, _, _ in source_errors(error.stdout + error.stderr))


def _without_probe(log: str) -> str:
    """Drop the lines that quote the probe or trace its own templates."""
    lines = [re.sub(rf"^{probes.FILE}\(\d+\): ", "", line) for line in log.splitlines()]
    noise = (rf"^[ ^]*$|<<<1, 1>>>|{names.PROBE_PREFIX}(call|ask)|detected during:"
             r"|errors? detected in|instantiation contexts")
    return "\n".join(line for line in lines if not re.search(noise, line))
