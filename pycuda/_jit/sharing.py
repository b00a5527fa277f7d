"""Finds the module's variables that a template instance uses.

An instance that is compiled on demand lives in a second image, with its own copy of every
variable. That is harmless only if it never touches one that can change.
"""
from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit import demangle, elf, names, process, symbols, target, toolchain
from pycuda._jit.build import Builder


if TYPE_CHECKING:
    from collections.abc import Iterator

    from pycuda._jit.job import Job
    from pycuda._jit.request import Request
    from pycuda._jit.result import Result

#: A symbol, with the number of its unit if it is local to that.
Node = tuple[str, "int | None"]

_IS_CONST = """
template <class T> struct pycuda_const { enum { value = 0 }; };
template <class T> struct pycuda_const<const T> { enum { value = 1 }; };
"""


def writable_variables(request: Request, instance: Result) -> list[str]:
    """Name those that the last of the *request*'s name expressions can reach."""
    candidates = [name.readable for name in instance.names or [] if name.kind == "variable"]
    if not candidates:
        return []

    # Unlinked, each function has a relocation for everything that it uses.
    builder = Builder(request, toolchain.compiler(request))
    step = builder.plan.steps[0]
    step = step._replace(arch=target.real(step.arch), output="cubin", code=None, gencode=False)
    jobs = [builder.job(source, step) for source in builder.sources]
    jobs = [job._replace(options=job.options._replace(relocatable=True)) for job in jobs]
    units = process.parallel(lambda job: builder.compile(job, "the module's source"), jobs)
    foreign = [given.read() for given in [*request.inputs, *builder.libraries]
               if not given.is_source]
    cubins = [unit.image for unit in units]
    cubins += [code.data for code in foreign if code.kind == "cubin"]

    kernel = units[0].symbols[request.name_expressions[-1]]
    variables, undefined = _reachable(kernel, cubins)
    if any(code.kind != "cubin" for code in foreign) and not all(
            map(symbols.FROM_RUNTIME.match, undefined)):
        return candidates  # it calls code that cannot be read, and that may use any

    own = demangle.readable(kernel) + "::"  # its static locals exist nowhere else
    used = [(demangle.readable(symbol), number) for symbol, number in variables
            if names.is_users(symbol, "variable")]
    return sorted({
        name for name, number in used
        if own not in name
        and not (number < len(jobs) and _is_const(name, builder, jobs[number], units[number]))})


def _uses(file: elf.Elf, table: list[elf.Symbol]) -> Iterator[tuple[int, int]]:
    """Yield the indices of a symbol and of one that it refers to."""
    inside = defaultdict(list)
    for index, symbol in enumerate(table):
        if symbol.section and symbols.from_elf(file, symbol):
            inside[symbol.section].append(index)
    for section, offset, used in file.relocations():
        if re.match(r"\.nv\.constant\d+\.", file.sections[section].name):
            section = file.sections[section].info  # a function's own constants
        is_code = file.sections[section].name.startswith(".text")
        targets = inside[table[used].section] if table[used].type == elf.SECTION else [used]
        for user in inside[section]:
            if is_code or 0 <= offset - table[user].value < table[user].size:
                yield from ((user, target) for target in targets)


def _reachable(kernel: str, cubins: list[bytes]) -> tuple[list[tuple[str, int]], list[str]]:
    """Return the variables that *kernel* reaches, with their units, and the undefined symbols."""
    edges: dict[Node, set[Node]] = defaultdict(set)
    definitions: dict[Node, tuple[str, int]] = {}
    for number, cubin in enumerate(cubins):
        file = elf.Elf(cubin)
        table = file.symbols()
        found = [symbols.from_elf(file, symbol) for symbol in table]
        nodes = [(symbol.name, None if symbol.binding else number) for symbol in table]
        for node, symbol in zip(nodes, found, strict=True):
            if symbol and symbol.linkage != "undefined":
                definitions.setdefault(node, (symbol.kind, number))
        for user, used in _uses(file, table):
            if found[used]:
                edges[nodes[user]].add(nodes[used])

    todo: list[Node] = [(kernel, 0) if (kernel, 0) in definitions else (kernel, None)]
    reached = set(todo)
    while todo:
        new = edges[todo.pop()] - reached
        reached |= new
        todo += new
    return ([(node[0], definitions[node][1]) for node in reached
             if node in definitions and definitions[node][0] == "variable"],
            symbols.needed([symbols.Symbol(node[0], "function", "undefined")
                            for node in reached if node not in definitions]))


def _is_const(name: str, builder: Builder, job: Job, unit: Result) -> bool:
    """Compiled code does not say, so ask the compiler."""
    name = name.replace("(anonymous namespace)::", "")
    try:
        names.check_expression(name)
    except InputError:
        return _is_const_local(name.rpartition("::")[2], job, unit)
    check = f'static_assert(pycuda_const<decltype({name})>::value, "");\n'
    with contextlib.suppress(CompileError):
        builder.compile(job._replace(epilogue=_IS_CONST + check, expressions=()), name)
        return True
    return False


def _is_const_local(name: str, job: Job, unit: Result) -> bool:
    """C++ has no name for a function's static variable, so go by all declarations like it."""
    files = [Path(path) for path, stamp, _ in unit.depends.files if stamp] if unit.depends else []
    texts = [job.text or "", *(text for _, text in job.headers),
             *(file.read_text(encoding="utf-8", errors="replace") for file in files)]
    declarations = [found for text in texts if name in text for found in re.findall(
        rf"[^;{{}}()]*\bstatic\b[^;()]*?\b{re.escape(name)}\s*[\[=;{{,(]", text)]
    return bool(declarations) and all(
        re.search(r"\bconstexpr\b|\bconst\b[^*,<>=]*.$", found) for found in declarations)
