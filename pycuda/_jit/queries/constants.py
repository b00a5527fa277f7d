"""Tells which variables of a source can never change. Compiled code does not say.

In doubt a variable counts as writable, which costs a refusal and never a wrong result.
"""
from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit.binary.references import References
from pycuda._jit.build.compile_step import compile_unit
from pycuda._jit.compilers.source import INCLUDE_DIR
from pycuda._jit.cxx import demangle, names, static_locals


if TYPE_CHECKING:
    from pycuda._jit.build.artifact import Artifact
    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.compilers.interface import Job

# pycuda_peek reads the start of a variable as a Word. If that needs no reference to the variable,
# it is constant: its type rules out volatile, also in members, and the optimiser knows its value
# only if no member is mutable. It knows a number only as a char, and an address only as a pointer.
_WORDS = ("char", "void *")
_PEEK = """
template <class T> struct pycuda_fixed { enum { value = 0 }; };
template <class T> struct pycuda_fixed<const T> { enum { value = __is_literal_type(T) }; };
template <class T> struct pycuda_fixed<const volatile T> { enum { value = 0 }; };
template <class Word, class T> __device__ __forceinline__ size_t pycuda_peek(T &variable)
{
    const char *start = (const char *) &reinterpret_cast<const volatile char &>(variable);
    if (!pycuda_fixed<T>::value || alignof(T) < sizeof(Word)) return (size_t) start;
    return (size_t) *(const Word *) start;
}
"""
_HOST_HEADERS = ("/usr/include/c++", "/usr/lib/gcc")
_ARITHMETIC = (r"static|const|constexpr|unsigned|signed|bool|char|short|int|long|float|double"
               r"|u?int\d+_t|size_t|__device__|__constant__|__align__|alignas|#.*")


def constants_among(variables: list[str], context: BuildContext, job: Job, unit: Artifact
                    ) -> set[str]:
    """Return those of the *variables* that are constant. *job* gave the *unit* that has them."""
    nameable = [name for name in variables if _is_nameable(name)]
    found = _ask_compiler(nameable, context, job)
    return found | {name for name in variables
                    if name not in nameable and _is_constant_local(name, context, job, unit)}


def _in_source(name: str) -> str:
    return name.replace("(anonymous namespace)::", "")


def _is_nameable(name: str) -> bool:
    try:
        names.check_expression(_in_source(name))
    except InputError:
        return False
    return True


def _ask_compiler(variables: list[str], context: BuildContext, job: Job) -> set[str]:
    if not variables:
        return set()
    kernels = {f"{names.PROBE_PREFIX}peek{index}": pair
               for index, pair in enumerate(itertools.product(variables, _WORDS))}
    epilogue = _PEEK + "".join(
        f'extern "C" __global__ void {kernel}(size_t *pycuda_out) '
        f"{{ *pycuda_out = pycuda_peek<{word}>({_in_source(name)}); }}\n"
        for kernel, (name, word) in kernels.items())
    optimised = job.options.without("-G", "-Ofc")
    try:
        unit = compile_unit(context, job._replace(
            options=optimised, expressions=(), epilogue=epilogue), "the module's source")
    except CompileError:  # one cannot be named here, and that must not count against the others
        if len(variables) == 1:
            return set()
        return {found for name in variables for found in _ask_compiler([name], context, job)}

    references = References([unit.image])
    return {name for kernel, (name, _) in kernels.items()
            if all(demangle.readable(variable.symbol) != name
                   for variable in references.reach(kernel, 0).variables)}


def _is_constant_local(name: str, context: BuildContext, job: Job, unit: Artifact) -> bool:
    """The compiler cannot be asked about ``f(int)::table``, so read its declaration."""
    local = re.fullmatch(r"(.+?)\(.*::(\w+)", _in_source(name))
    if not local:
        return False
    own, system = texts_of(context, job, unit)
    found = [specifiers for text in [*own, *system] for specifiers in static_locals.declarations(
        text, names.identifier(local[1]), local[2])]
    if not found or not all(map(static_locals.is_constant, found)):
        return False
    if all(re.fullmatch(_ARITHMETIC, token) for specifiers in found for token in specifiers):
        return True
    return not any("mutable" in text for text in own)


def texts_of(context: BuildContext, job: Job, unit: Artifact) -> tuple[list[str], list[str]]:
    """Return the texts that *job* compiled: the user's own, and the system's headers."""
    assert context.compiler
    system_dirs = (*context.compiler.toolkit.include_dirs, INCLUDE_DIR, *_HOST_HEADERS)
    own = [job.text or "", *dict(job.headers).values(), *job.options.values("-D")]
    system = []
    for path in unit.dependencies.paths() if unit.dependencies else []:
        text = Path(path).read_text(encoding="utf-8", errors="replace")
        if path.startswith(system_dirs):
            system.append(text)
        else:
            own.append(text)
    return own, system
