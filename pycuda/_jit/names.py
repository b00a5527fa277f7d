"""C++ names as users write them: checking one, and finding it among an image's symbols."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import InputError
from pycuda._jit import demangle, spelling


if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from pycuda._jit.symbols import Symbol

MAX_LENGTH = 16384

#: The variables that this package adds to a source start with this.
PROBE_PREFIX = "pycuda_name_"

_TOKEN = re.compile(r"'(?:\\\w{1,3}|\\['\\]|[ -&(-\[\]-~])'|\w+|::|<<|<=|->|\S")
_OPENERS = {")": "(", "]": "[", "}": "{"}
_OPERATORS = {*"+-*/%&|^~!=?:,.<>", "::", "<<", "<=", "->"}
_NOT_THE_USERS = re.compile(
    rf"[$.]|{PROBE_PREFIX}|__nv_static_\w*_cuda_device_runtime_|__cudart_|cudartError|__CNPRT_"
    r"|__nv_reservedSMEM|__const_?\$|__unnamed_\d|_ZT[VIS]")
# CCCL's constants, by its versioned namespaces. NVRTC leaves hundreds of them in an image.
_FROM_CCCL = re.compile(
    r"_ZN(\d+_INTERNAL_\w+?)?(4cuda(\d+[a-z_]+)*3__\d|(3cub|6thrust)\d+\w+?_SM_\d)")
_LEAD = re.compile(r"^\s*(void\s+|&)")
_LITERAL_TYPE = re.compile(
    r"(?<=\d)(?<![A-Za-z_]\d)[ul]+(?=[,>])|\((?:(?:un)?signed )?(?:char|short)\)(?=-?\d)")


class Named(NamedTuple):
    symbol: str
    readable: str
    kind: str


def catalog(symbols: Iterable[Symbol]) -> list[Named]:
    """Return the kernels and variables that users may ask for."""
    return [Named(symbol.name, demangle.readable(symbol.name), symbol.kind) for symbol in symbols
            if symbol.kind != "function" and symbol.linkage != "undefined"
            and is_users(symbol.name, symbol.kind)]


def is_users(symbol: str, kind: str) -> bool:
    """Whether it is from none of the compiler, its libraries and this package."""
    plain = demangle.without_unit(symbol)
    return not (_NOT_THE_USERS.match(symbol) or _NOT_THE_USERS.match(plain)
                or (kind == "variable" and _FROM_CCCL.match(plain)))


def kernels(names: Iterable[Named]) -> dict[str, str]:
    """Map signatures to symbols. Static kernels of several units can share a signature."""
    found: dict[str, str] = {}
    for name in names:
        if name.kind == "kernel":
            key, count = name.readable, 1
            while key in found:
                count += 1
                key = f"{name.readable} #{count}"
            found[key] = name.symbol
    return found


def check_expression(expression: str) -> None:
    """Refuse all but a qualified name, with template arguments and parameter types at most."""
    if not isinstance(expression, str):
        raise TypeError(f"a name expression must be a str, not {type(expression).__name__}")
    if len(expression) > MAX_LENGTH:
        raise InputError(f"a name expression is longer than the limit of {MAX_LENGTH} characters.")

    expression = _LEAD.sub("", expression)
    outline = ""  # the expression, less what is inside brackets
    brackets: list[str] = []
    valid = expression.isprintable() and not re.search(r"//|/\*|<%|%>|%:|\?\?|_Pragma", expression)
    for token in _TOKEN.findall(expression):
        in_angles = not brackets or brackets[-1] == "<"
        if not brackets:
            outline += "n" if token.isidentifier() else token
        if token in "([{" or (token == "<" and in_angles):
            brackets.append(token)
        elif token in _OPENERS or (token == ">" and in_angles):
            valid = valid and bool(brackets) and brackets.pop() == _OPENERS.get(token, "<")
        else:
            valid = valid and (token in _OPERATORS or re.fullmatch(r"\w+|'.+'", token) is not None)
    if not valid or brackets or not re.fullmatch(r"(::)?n<?(::n<?)*\(?", outline):
        raise InputError(
            f"{expression!r} is not the C++ name of a kernel or variable, such as 'ns::sum<256>' "
            "or 'scale(float*, int)'. Put a comparison in a template argument in parentheses.")


def address_of(expression: str) -> str:
    """Return C++ for the address of what a checked *expression* names."""
    name, parameters = demangle.split_parameters(_LEAD.sub("", expression).strip())
    return f"&{name}" if parameters is None else f"static_cast<void (*)({parameters})>(&{name})"


def matches(wanted: str, names: Sequence[Named], trust_c_linkage: bool = False) -> list[Named]:
    """Return the *names* that fit best: as written, else apart from namespace and literal type.

    A symbol with C linkage shows neither namespace nor parameters. With *trust_c_linkage*, it
    fits whatever they are.
    """
    wanted = _LEAD.sub("", wanted).strip()
    name, parameters = spelling.canonical(wanted)
    suffix = () if wanted.startswith("::") else f"::{name}"
    ranks: list[list[Named]] = [[], [], [], [], []]
    for candidate in names:
        own, own_parameters = spelling.canonical(candidate.readable)
        untyped = _LITERAL_TYPE.sub("", own)
        fits = [parameters in (None, own_parameters) and fit for fit in (
            own == name, untyped == name, own.endswith(suffix), untyped.endswith(suffix))]
        fits.append(trust_c_linkage and candidate.kind == "kernel"
                    and candidate.symbol == name.rpartition("::")[2])
        if any(fits):
            ranks[fits.index(True)].append(candidate)
    return next(filter(None, ranks), [])


def is_exact(wanted: str, found: Named) -> bool:
    """Whether *wanted* spells out the namespace and the template arguments of *found*."""
    return spelling.canonical(_LEAD.sub("", wanted))[0] == spelling.canonical(found.readable)[0]
