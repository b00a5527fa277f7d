"""Gives each name expression to the first source that can name it.

A source that only declares the name, or has a device function of that name, yields to a later one
that defines the kernel or variable.
"""
from __future__ import annotations

from typing import TYPE_CHECKING

from pycuda._jit.base import workers
from pycuda._jit.build import declarations
from pycuda._jit.build.compile_step import UnknownNameError, query_job
from pycuda._jit.build.declarations import Has
from pycuda._jit.cxx import lexer, names


if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from pycuda._jit.build.artifact import Artifact
    from pycuda._jit.build.context import BuildContext
    from pycuda._jit.build.inputs import Input


def assign(context: BuildContext, expressions: Sequence[str]) -> list[tuple[str, ...]]:
    """Return the *expressions* that each source has to instantiate."""
    sources = context.request.sources
    if len(sources) == 1 or not expressions:
        return [tuple(expressions) for _ in sources]

    owners = _owners(context, _candidates(context, expressions))
    return [tuple(name for name in expressions if owners[name] == index)
            for index in range(len(sources))]


def as_facts(assigned: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """Return the result of :func:`assign` in the form that a linked artifact keeps it in."""
    return {f"source {index}": list(each) for index, each in enumerate(assigned) if each}


def announced_in(linked: Artifact, sources: int) -> tuple[tuple[str, int], ...]:
    """Return the name expressions of a *linked* artifact, each with the index of its source."""
    return tuple((name, index) for index in range(sources)
                 for name in linked.facts.get(f"source {index}", []))


def _candidates(context: BuildContext, expressions: Sequence[str]) -> dict[str, list[int]]:
    """Return for each name the indices of the sources whose text does not rule it out."""
    texts = [_searchable_text(context, given) for given in context.request.sources]
    may_hide = [_may_hide_names(context, text) for text in texts]
    return {name: [index for index, text in enumerate(texts)
                   if may_hide[index] or names.identifier(name) in text] for name in expressions}


def _searchable_text(context: BuildContext, given: Input) -> str:
    """Return the code of a source, with the macros that its options define."""
    job = query_job(context, given)
    return " ".join([lexer.without_comments(job.text), *job.options.values("-D")])


def _may_hide_names(context: BuildContext, text: str) -> bool:
    """Whether a source may declare a name that is not in its *text*."""
    assert context.compiler
    from_outside = (
        context.request.options.has("-include", "-Xcompiler")
        or context.compiler.toolkit.adds_includes or bool(context.request.settings.nvcc_flags))
    return from_outside or lexer.may_include(text) or "##" in text or "%:" in text


def _owners(context: BuildContext, candidates: Mapping[str, list[int]]) -> dict[str, int]:
    """Ask the possible sources in turn, and choose the first of those that have the most."""
    sources = context.request.sources
    refusals = workers.parallel(
        lambda index: declarations.refusals(
            context, sources[index], [name for name in candidates if index in candidates[name]]),
        range(len(sources)))
    found: list[dict[str, Has]] = []
    for index, given in enumerate(sources):
        open_names = [name for name, possible in candidates.items()
                      if index in possible and name not in refusals[index]
                      and all(earlier.get(name) != Has.DEFINITION for earlier in found)]
        found.append(declarations.definitions(context, given, open_names))

    # A compiled input may define what the sources only declare.
    has_others = len(sources) < len(context.request.inputs) or context.libraries.found
    owners = {}
    for name in candidates:
        has = [each.get(name, Has.NOTHING) for each in found]
        if max(has) == Has.NOTHING:
            raise _unknown(name, "".join(
                f"in {given.label}: {refused[name][0]}\n"
                for given, refused in zip(sources, refusals, strict=True) if name in refused))
        owners[name] = has.index(max(has))
        if max(has) == Has.DECLARATION and not has_others:
            raise UnknownNameError(f"{name!r} is declared in {sources[owners[name]].label}, but "
                                   "none of the sources defines it.")
    return owners


def _unknown(name: str, said: str) -> UnknownNameError:
    return UnknownNameError(
        f"none of the sources can name {name!r}. Check its spelling and its namespace, and give a "
        "template's arguments, as in 'total<256>'.", stderr=said)
