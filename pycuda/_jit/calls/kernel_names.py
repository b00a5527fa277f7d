"""Says whether a name stands for one kernel, or leaves the choice to a call. It needs no GPU."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError, InputError
from pycuda._jit.cxx import demangle, names
from pycuda._jit.cxx.parameter_types import template_arguments
from pycuda._jit.module.lookup import matches
from pycuda._jit.module.program import found_no_compiler


if TYPE_CHECKING:
    from collections.abc import Sequence

    from pycuda._jit.build.request import Request
    from pycuda._jit.cxx.catalog import Named
    from pycuda._jit.module.lookup import Index
    from pycuda._jit.module.program import Program
    from pycuda._jit.queries.signatures import Declaration


class ResolvedName(NamedTuple):
    """At least one of *kernel* and *family* is set. ``total<256>`` may have both, by a default."""

    #: The name to look up for the one kernel. If there is none, the lookup says why.
    kernel: str = ""
    #: The qualified name of the template or the overloads among which a call chooses.
    family: str = ""
    members: Sequence[Named] = ()  # the image's kernels of that family
    declaration: Declaration | None = None  # of the kernel, if the compiler was asked


def interpret(name: str, index: Index, entries: Sequence[Named], program: Program | None
              ) -> ResolvedName:
    """Return what *name* means among the image's *entries*. *program* is None with no source."""
    if name.startswith(("_Z", "__nv_static")) or name.endswith(")") or not is_expression(name):
        return ResolvedName(name)
    fits = index.find(name, "kernel").fits
    members = _members(name, entries)
    families = {_without_arguments(entry.readable) for entry in members}
    if len(families) > 1 or len({entry.readable for entry in members}) < len(members):
        return ResolvedName(name)  # several namespaces or units have the name
    qualified = _qualified(name, *families) if families else names.bare(name)

    is_one = len(fits) == 1 and all(entry in fits for entry in members)
    if program:
        seems_alone = is_one and _is_alone(name, fits[0], program.request)
        if not seems_alone or _may_include_own_files(program.request):
            try:
                if resolved := _as_declared(name, qualified, fits, members, program):
                    return resolved
            except InputError:
                pass  # the sources have changed
            except CompileError as error:
                if not (seems_alone and found_no_compiler(error)):
                    raise
    if is_one or not members:
        return ResolvedName(name)
    return ResolvedName(name if "<" in name and len(fits) == 1 else "", qualified, members)


def _as_declared(name: str, qualified: str, fits: Sequence[Named], members: Sequence[Named],
                 program: Program) -> ResolvedName | None:
    if len(fits) == 1 and fits[0].readable.isidentifier():  # extern "C" hides its namespace
        if found := program.declarations(name, fits[0].readable):
            return ResolvedName(name, declaration=found[0]) if len(members) < 2 else None
        has_rivals = any(not each.kernel for each in program.declarations(qualified))
        return ResolvedName(name, qualified if has_rivals else "", members)

    found = program.declarations(qualified)
    if len(found) != 1:
        return None
    declaration, = found
    if not declaration.kernel:
        return ResolvedName("", declaration.name, members)
    if "<" not in name and len(members) > 1:  # the others are in other inputs
        return ResolvedName("", declaration.name, members)
    one = name if fits else declaration.name
    # k<2> may also begin the arguments of another template k.
    may_have_rival = "<" in name and _mentions(name, program.request) > 1
    family = declaration.name if may_have_rival or not _is_complete(name, declaration) else ""
    return ResolvedName(one, family, members, declaration)


def _is_complete(name: str, declaration: Declaration) -> bool:
    """Whether *name* leaves no template argument to a default, and no parameter pack to grow."""
    return (len(template_arguments(name)) == len(template_arguments(declaration.kernel))
            and not _has_pack(declaration.symbol))


def _has_pack(symbol: str) -> bool:
    return "Dp" in symbol  # a false alarm only costs a query


def _is_alone(name: str, entry: Named, request: Request) -> bool:
    """Whether *name* can mean only the kernel *entry*, as far as the sources' text shows."""
    if "<" in name:
        given, own = template_arguments(name), template_arguments(entry.readable)
        return (len(given) == len(own) and not _has_pack(entry.symbol)
                and _mentions(name, request) <= 1)
    if entry.readable.isidentifier():
        return False  # its types have to be asked for anyway
    return _mentions(name, request) == 1


def _mentions(name: str, request: Request) -> int:
    """Count the identifier of *name* in the sources."""
    return len(re.findall(rf"\b{re.escape(names.identifier(name))}\b", _text_of(request)))


def _may_include_own_files(request: Request) -> bool:
    """Whether a header file of the user's may declare more than the sources' text shows."""
    options = request.options
    return bool(options.include_dirs() or options.has("-include")
                or re.search(r'#\s*include\s*"', _text_of(request)))


def _text_of(request: Request) -> str:
    """Join the sources and the headers in memory."""
    texts = [*dict(request.headers).values(), *(given.source_text() for given in request.sources)]
    return " ".join(texts)


def _members(name: str, entries: Sequence[Named]) -> list[Named]:
    """Return the kernels that *name* fits, once they lack the template arguments that it lacks."""
    identifier, count = names.identifier(name), len(template_arguments(name))
    shortened = {}
    for entry in entries:
        if entry.kind == "kernel" and entry.key.partition(" ")[0] == identifier:
            leading = ", ".join(template_arguments(entry.readable)[:count])
            short = _without_arguments(entry.readable) + (f"<{leading}>" if leading else "")
            shortened[entry._replace(readable=short)] = entry
    return [shortened[entry] for entry in matches(name, list(shortened))]


def _without_arguments(readable: str) -> str:
    """Return ``a::b`` for ``a::b<1>(int)``."""
    name = demangle.split_parameters(readable)[0]
    return name.removesuffix(names.unqualified(name)) + names.identifier(name)


def _qualified(name: str, family: str) -> str:
    """Put the template arguments of *name* after *family*."""
    return nameable(family) + names.unqualified(name).removeprefix(names.identifier(name))


def nameable(readable: str) -> str:
    """Remove what a demangler prints and C++ cannot spell."""
    text = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", readable)
    for argument in template_arguments(text):
        if argument.startswith("&") and argument.endswith(")"):
            text = text.replace(argument, _function_address(argument))
    return text


def _function_address(argument: str) -> str:
    """Return ``&a::f<int>`` for the template argument ``&(float a::f<int>(float))``."""
    signature = argument[2:-1] if argument.startswith("&(") else argument[1:]
    return "&" + demangle.split_parameters(demangle.without_return_type(signature))[0]


def is_expression(name: str) -> bool:
    try:
        names.check_expression(name)
    except InputError:
        return False
    return True
