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
from pycuda._jit.cxx.parameter_types import ARITHMETIC
from pycuda._jit.pipeline import followup
from pycuda._jit.pipeline.artifact import Artifact
from pycuda._jit.pipeline.compile_step import compile_unit, question_for
from pycuda._jit.pipeline.constants import texts_of


if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from pycuda._jit.base.driver import Connection
    from pycuda._jit.pipeline.answers import Question
    from pycuda._jit.pipeline.context import BuildContext
    from pycuda._jit.pipeline.inputs import Input
    from pycuda._jit.pipeline.request import Request

#: Raise this when a question would get another answer than the cache may hold.
_REVISION = 2

_REAL_PARTS = {"c8": "f4", "c16": "f8"}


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
                               lambda context: _declarations(context, self.module, name, kernel))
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

        def work(context: BuildContext) -> Artifact:
            found = _deduction(_Call(context, self.module, name, arguments, scalars_first))
            return Artifact(facts={name: list(found)})

        answer = self._ask((kind, name, *map(str, arguments)), work)
        return Deduction(*answer.facts[name])

    def _ask(self, question: Question, work: Callable[[BuildContext], Artifact]) -> Artifact:
        def compute(context: BuildContext, _: Sequence[Question]) -> list[Artifact | CompileError]:
            assert context.compiler
            jobs = [question_for(context, given) for given in context.request.sources]
            known = sorted(entry.readable for entry in self.module.names or [])
            key = keys.key("signature", _REVISION, question, jobs, known, context.compiler.key())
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


def _qualifiers_in_headers(context: BuildContext, module: Artifact, name: str) -> list[str]:
    """Return the namespaces that mention *name* in the user's files that the *module* includes."""
    own, _ = texts_of(context, question_for(context, context.request.sources[0]), module)
    return [each for text in own for each in scopes.qualifiers(names.identifier(name), text)]


def _declarations(context: BuildContext, module: Artifact, name: str, kernel: str) -> Artifact:
    sources = _sources(context, name)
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


class _Call(NamedTuple):
    """A call of *name* to put to the compiler, with the options of :func:`probes.deduction`."""

    context: BuildContext
    module: Artifact
    name: str
    arguments: Sequence[probes.Argument]
    scalars_first: bool
    long_long_first: bool = False

    def deduced(self, kernel: str) -> tuple[str, ...]:
        """Return the template arguments of *kernel* that the name does not give."""
        given = len(parameter_types.template_arguments(self.name))
        return parameter_types.template_arguments(kernel)[given:]

    def parameters(self, kernel: str, kind: str) -> dict[int, str]:
        """Return by position the types that *kernel* has for the arguments of one *kind*."""
        pairs = zip(self.arguments, parameter_types.split(kernel) or (), strict=False)
        return {at: text for at, (argument, text) in enumerate(pairs) if argument.kind == kind}

    def pointees(self, kernel: str) -> dict[int, str]:
        return {at: parameter_types.classify(text).pointee
                for at, text in self.parameters(kernel, "array").items()}

    def with_argument(self, argument: probes.Argument, positions: Sequence[int]) -> _Call:
        return self._replace(arguments=[argument if at in positions else each
                                        for at, each in enumerate(self.arguments)])


def _deduction(call: _Call) -> Deduction:
    """Return the choice of C++, unless that would misread an array.

    A pointer to a struct takes any array, so other arguments may have decided which struct it is.
    """
    found = _best_match(call)
    for at in call.pointees(found.kernel):
        if _has_other_precision(call, found.kernel, at):
            found = _match_for_array(call, found.kernel, at)
            break

    for at, pointee in call.pointees(found.kernel).items():
        rival = _match_for_array(call, found.kernel, at)
        is_in_image = not (rival.kernel or rival.reason)  # and so another than the one found
        if (is_in_image or call.pointees(rival.kernel).get(at, pointee) != pointee
                or _has_other_precision(call, found.kernel, at)):
            return Deduction("", f"C++ would choose {found.kernel}, in which {pointee} does not "
                             f"match the dtype of argument {at + 1}. Pass arguments of matching "
                             "types, or give get_kernel the template's arguments.")
    return found


def _has_other_precision(call: _Call, kernel: str, at: int) -> bool:
    """Whether the array *at* is complex, and *kernel* has a deduced ``complex<T>`` unlike it."""
    real = _REAL_PARTS.get(call.arguments[at].dtype)
    part = re.fullmatch(r"(?:\w+::)*complex<(.*)>", call.pointees(kernel)[at])
    return bool(real and part and part[1] in call.deduced(kernel)
                and ARITHMETIC.get(part[1]) != real)


def _match_for_array(call: _Call, kernel: str, at: int) -> Deduction:
    """Ask again without the arguments, if any, that may have overruled the array *at*."""
    pointees, deduced, dtype = call.pointees(kernel), call.deduced(kernel), call.arguments[at].dtype
    if pointees[at] in ARITHMETIC or dtype in ("i1", "u1") or dtype[0] not in "iufc":
        return Deduction(kernel)  # a call checks the first, and bytes or records may hold anything

    # As in k(T *, T *).
    arrays = [other for other, pointee in pointees.items()
              if pointee == pointees[at] and call.arguments[other].dtype != dtype]
    if arrays and pointees[at] in deduced:
        return _best_match(call.with_argument(probes.Argument("address"), arrays))

    # As in k(Vec<T> *, T), where a Python number makes T a long or a double.
    element = _REAL_PARTS.get(dtype, dtype)
    parts = set(parameter_types.template_arguments(pointees[at])) & set(deduced)
    scalars = [other for other, text in call.parameters(kernel, "scalar").items()
               if text in parts and text not in pointees.values()
               and ARITHMETIC.get(text) != element
               and (dtype in _REAL_PARTS or ARITHMETIC.get(text) in ("i8", "f8"))]
    if scalars:
        return _best_match(call.with_argument(probes.Argument("scalar", element), scalars))
    return Deduction(kernel)


def _best_match(call: _Call) -> Deduction:
    """Return the first match. Unless the module has that, ask again where a better may exist."""
    held = {entry.readable for entry in call.module.names or []
            if names.identifier(entry.readable) == names.identifier(call.name)}
    found = _first_match(call)
    if found.kernel in held:
        return found

    if not call.scalars_first and _may_use_a_default(call, found.kernel):
        typed = call._replace(scalars_first=True)
        if not (other := _first_match(typed)).reason:
            call, found = typed, other

    # NumPy has one dtype for long and long long, and a specialisation or atomicAdd may need either.
    has_int64 = any(each.kind == "array" and each.dtype in ("i8", "u8") for each in call.arguments)
    if has_int64 and (found.reason or any("long long" in kernel for kernel in held)):
        other = _first_match(call._replace(long_long_first=True))
        if other.kernel in held or (found.reason and not other.reason):
            return other
    return found


def _may_use_a_default(call: _Call, kernel: str) -> bool:
    """Whether a scalar may have got its type from a default template argument of *kernel*.

    That takes an argument of this type which neither the name gives nor an array accounts for.
    """
    deduced, pointees = call.deduced(kernel), call.pointees(kernel).values()
    return any(deduced.count(text) > (1 if text in pointees else 0)
               and ARITHMETIC.get(text) != call.arguments[at].dtype
               for at, text in call.parameters(kernel, "scalar").items())


def _first_match(call: _Call) -> Deduction:
    """Return the choice of the first source that has a match."""
    context, module, name, arguments, scalars_first, long_long_first = call
    reasons = []
    for given, _ in _sources(context, name):
        for launches in (True, False):
            probe = probes.deduction(name, arguments, scalars_first, launches, long_long_first)
            try:
                ptx = _ptx(context, given, probe)
            except CompileError as error:
                log = error.stdout + error.stderr
                if not source_errors(log):
                    raise
                if not _blames_probe(error):  # it chose an instance that does not compile
                    return Deduction("", _without_probe(log))
                reasons.append(_without_probe(log))
            else:
                chosen = _referred_to(ptx) if launches else _new_instances(ptx, name, module)
                return Deduction(demangle.readable(chosen[0]) if len(chosen) == 1 else "")
    return Deduction("", reasons[1])  # the first may be only about the launch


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
