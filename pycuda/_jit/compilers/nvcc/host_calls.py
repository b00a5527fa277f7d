"""Finds the calls of host functions that a kernel can reach, which nvcc only warns about.

It compiles each as a call through a null pointer, and then removes all code that leads there, so
that the kernel silently does something else. Unoptimised PTX still has those calls. Each is given
a symbol there, and ptxas then optimises away the ones that no kernel makes.
"""
from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pycuda._errors import CompileError
from pycuda._jit.base import process
from pycuda._jit.base.files import read_file, scratch, write_file
from pycuda._jit.base.options import Options
from pycuda._jit.binary import elf, symbols
from pycuda._jit.binary.image import identify


#: The options that give the PTX for :func:`refuse_reachable`.
FLAGS = (("-lineinfo", None), ("-Xcicc", "-O0"))

# Of each pair of warnings, 20011 and 20013 name the functions, and 20014 and 20015 do not.
# An option can hide the numbers.
_WARNING = re.compile(r"(?m)^(?:.*[/\\])?(.+)\((\d+)\): warning(?: #2001[13]-D)?: "
                      r'(calling a (?:constexpr )?__host__ function\(".*?) is not allowed')
_NUMBERS = {"20011", "20013", "20014", "20015"}
_STATEMENT = r"\.loc\s+(\d+) (\d+) "
_INDIRECT_CALL = r"\{ // callseq(?s:(?!// callseq).)*?\bcall\b[^;%]*(?P<register>%rd\d+),"


def are_possible(log: str, options: Options) -> bool:
    """Whether the *log* warns of such a call, and the *options* suppress no form of the warning."""
    suppressed = re.findall(r"\d+", " ".join(options.values("-diag-suppress", "-Xcudafe")))
    return bool(_WARNING.search(log)) and _NUMBERS.isdisjoint(suppressed)


def refuse_reachable(units: Iterable[tuple[bytes, str]], nvcc: str, environment: Mapping[str, str]
                     ) -> None:
    """Raise :exc:`CompileError` if there are any in the *units*, each of which is PTX and a log."""
    warnings: dict[str, str] = {}
    uses: dict[str, set[str]] = defaultdict(set)
    marked = [_marked(ptx.decode("latin-1"), log, warnings).encode("latin-1") for ptx, log in units]
    for ptx in marked if warnings else ():
        for user, used in _uses(ptx, "-ewp", nvcc, environment):
            uses[user].add(used)
        # That is the most exact, but leaves out the functions that only other units call.
        for user, used in _uses(ptx, "-rdc=true", nvcc, environment) if len(marked) > 1 else ():
            if user:
                uses[user].add(used)

    reached, todo = set[str](), [""]
    while todo:
        new = uses.pop(todo.pop(), set())
        reached |= new
        todo += new
    if found := [text for symbol, text in warnings.items() if symbol in reached]:
        raise CompileError("\n".join([
            "a kernel can reach a call of a host function, and would silently do something else:",
            *dict.fromkeys(found),
            ("Mark that function __device__, or avoid it. A constexpr one needs the option "
             "--expt-relaxed-constexpr. If the call is never made, pass "
             "-diag-suppress=20011,20014 in options.")]))


def _marked(ptx: str, log: str, warnings: dict[str, str]) -> str:
    """Add a call of a new symbol to each call that the *log* warns of, and that to *warnings*."""
    files = dict(re.findall(r'\.file\s+(\d+) "(?:.*[/\\])?(.*?)"', ptx))
    statements = {(files[file], int(line)) for file, line in re.findall(_STATEMENT, ptx)}
    warned = {(file, int(line)): text for file, line, text in reversed(_WARNING.findall(log))}
    place, first = ("", 0), len(warnings)

    def mark(found: re.Match[str]) -> str:
        nonlocal place
        if not found["register"]:
            place = files[found[1]], int(found[2])
            return found[0]
        function = ptx[ptx.rfind("\n{", 0, found.start()):found.start()]
        # The call may be on any line of its statement.
        end = min(later for later in [*statements, (place[0], 1 << 32)] if later > place)
        at = min((where for where in warned if place <= where < end), default=None)
        if not at or f"{found['register']}, 0;" not in re.findall(r"mov\.\w+\s+(.*)", function):
            return found[0]
        symbol = f"pycuda_host_call_{len(warnings)}"
        warnings[symbol] = f"{at[0]}({at[1]}): {warned[at]}"
        return f"call {symbol}; {found[0]}"

    marked = re.sub(f"{_STATEMENT}|{_INDIRECT_CALL}", mark, ptx)
    declarations = "".join(f"\n.extern .func {symbol}();" for symbol in [*warnings][first:])
    return marked.replace(".address_size 64", ".address_size 64" + declarations, 1)


def _uses(ptx: bytes, mode: str, nvcc: str, environment: Mapping[str, str]
          ) -> Iterator[tuple[str, str]]:
    """Yield a function, or "" for a kernel or data, and a symbol that it uses once optimised."""
    arch = identify(ptx, "the PTX").pieces[0][1].as_real()
    with scratch() as folder:
        write_file(folder, "unit.ptx", ptx)
        command = [nvcc, "--cubin", mode, f"-arch={arch}", "unit.ptx"]
        if process.run(command, folder, environment).status:
            return  # the compiler's warning stands
        cubin = elf.Elf(read_file(folder, "unit.cubin"))

    table = cubin.symbols()
    described = filter(None, (symbols.from_elf(cubin, symbol) for symbol in table))
    kernels = {f".text.{symbol.name}" for symbol in described if symbol.kind == "kernel"}
    for index, _, used in cubin.relocations():
        section = cubin.sections[index].name
        is_root = section in kernels or section.startswith((".nv.global", ".nv.constant"))
        yield "" if is_root else section.removeprefix(".text."), table[used].name
