"""Says whether a name stands for one kernel, or leaves the choice to a call. It needs no GPU."""
from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from pycuda._errors import InputError
from pycuda._jit.build.request import Request
from pycuda._jit.cxx import demangle, lexer, names
from pycuda._jit.cxx.catalog import Named
from pycuda._jit.cxx.names import template_arguments, without_arguments
from pycuda._jit.module.lookup import Index, matches
from pycuda._jit.module.program import Program


class ResolvedName(NamedTuple):
    """At least one of *kernel* and *family* is set. ``total<256>`` may have both, by a default."""

    #: The name to look up for the one kernel. If there is none, the lookup says why.
    kernel: str = ""
    #: The qualified name of the template or the overloads among which a call chooses.
    family: str = ""
    members: Sequence[Named] = ()  # the image's kernels of that family


def can_be_family(name: str) -> bool:
    """Whether *name* is C++, and has no parameter types."""
    is_symbol = name.startswith(("_Z", "__nv_static"))
    return not is_symbol and not name.endswith(")") and names.is_expression(name)


def interpret(name: str, index: Index, entries: Sequence[Named], program: Program | None,
              instance: str = "") -> ResolvedName:
    """Return what *name* means among the image's *entries*. *program* is None with no source.

    *instance* is the symbol of the template instance *name*, if that has been looked up.
    """
    if not can_be_family(name):
        return ResolvedName(name)
    fits = index.find(name, "kernel").fits
    members = _members(name, entries)
    families = {without_arguments(entry.readable) for entry in members}
    if len(families) > 1 or len({entry.readable for entry in members}) < len(members):
        return ResolvedName(name)  # several namespaces or units have the name
    qualified = _qualified(name, *families) if families else names.bare(name)

    is_one = len(fits) == 1 and all(entry in fits for entry in members)
    if program and "<" in name and (instance or len(fits) == 1):
        symbol = instance or fits[0].symbol
        qualified = _qualified(name, without_arguments(demangle.readable(symbol)))
        return _as_one(name, qualified, members, symbol)
    # The types of a plain symbol have to be asked for anyway.
    if program and (not is_one or fits[0].readable.isidentifier()
                    or _may_have_rival(name, program.request)):
        try:
            if resolved := _as_declared(name, qualified, fits, members, program):
                return resolved
        except InputError:  # the sources have changed, so nothing can be added to the image
            if not members:
                raise
    if is_one or not members:
        return ResolvedName(name)
    return ResolvedName(name if "<" in name and len(fits) == 1 else "", qualified, members)


def _as_declared(name: str, qualified: str, fits: Sequence[Named], members: Sequence[Named],
                 program: Program) -> ResolvedName | None:
    if len(fits) == 1 and fits[0].readable.isidentifier():  # extern "C" hides its namespace
        if program.declarations(name, fits[0].readable):
            return ResolvedName(name) if len(members) < 2 else None
        has_rivals = any(not each.kernel for each in program.declarations(qualified))
        return ResolvedName(name, qualified if has_rivals else "", members)

    found = program.declarations(qualified)
    if len(found) != 1:
        return None
    declaration, = found
    # Where a source declares one of several members, the others are in other inputs.
    if not declaration.kernel or ("<" not in name and len(members) > 1):
        return ResolvedName("", declaration.name, members)
    return _as_one(name if fits else declaration.name, declaration.name, members,
                   declaration.symbol)


def _as_one(name: str, family: str, members: Sequence[Named], symbol: str) -> ResolvedName:
    """Keep the *family* only if the kernel *symbol* has a default argument, or may have a pack."""
    given, own = template_arguments(name), template_arguments(demangle.readable(symbol))
    is_open = len(given) < len(own) or (given and "Dp" in symbol)
    return ResolvedName(name, family, members) if is_open else ResolvedName(name)


def seems_complete(name: str, request: Request) -> bool:
    """Guess whether *name* has all the arguments of a template. A wrong guess costs only time."""
    heads = re.findall(rf"\btemplate\s*<([^;{{}}]*?)>[^;{{}}<>]*\b{names.identifier(name)}\s*\(",
                       _text_of(request))
    return {len(lexer.split_list(head)) for head in heads} == {len(template_arguments(name))}


def _may_have_rival(name: str, request: Request) -> bool:
    """Whether the identifier of *name* occurs twice in the sources, or a header may have it."""
    text, options = _text_of(request), request.options
    return bool(len(re.findall(rf"\b{re.escape(names.identifier(name))}\b", text)) != 1
                or options.include_dirs() or options.has("-include")
                or re.search(r'#\s*include\s*"', text))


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
            short = without_arguments(entry.readable) + (f"<{leading}>" if leading else "")
            shortened[entry._replace(readable=short)] = entry
    return [shortened[entry] for entry in matches(name, list(shortened))]


def _qualified(name: str, family: str) -> str:
    """Put the template arguments of *name* after *family*."""
    return names.nameable(family) + names.unqualified(name).removeprefix(names.identifier(name))
