"""C++ names as users write them: checking one, and finding it among an image's symbols."""
from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import InputError
from pycuda._jit import demangle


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
_SPELLINGS = [(re.compile(pattern), replacement) for pattern, replacement in [
    (r"\(anonymous namespace\)::|\b__restrict(__)?\b|^\s*(void\s+|&)?(::)?", ""),
    (r"\b(unsigned|signed)\b(?!\s+(int|char|short|long|__int128)\b)", r"\1 int"),
    (r"\b(short|long)\s+int\b", r"\1"),
    (r"(?<=[(<,])\s*const\s+((?:\w|::|\s)+?)\s*(?=[*&,)>])", r"\1 const"),
    (r"\(\s*void\s*\)", "()"),
    (r"(?<!\w)\s+|\s+(?!\w)", "")]]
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
            and not is_generated(symbol.name)]


def is_generated(symbol: str) -> bool:
    """Whether the compiler, the device runtime or this package made the symbol."""
    return any(map(_NOT_THE_USERS.match, [symbol, demangle.without_unit(symbol)]))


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
    if not valid or brackets or not re.fullmatch(r"&?(::)?n<?(::n<?)*\(?", outline):
        raise InputError(
            f"{expression!r} is not the C++ name of a kernel or variable, such as 'ns::sum<256>' "
            "or 'scale(float*, int)'. Put a comparison in a template argument in parentheses.")


def address_of(expression: str) -> str:
    """Return C++ for the address of what a checked *expression* names."""
    name, parameters = demangle.split_parameters(expression.strip().removeprefix("&"))
    return f"&{name}" if parameters is None else f"static_cast<void (*)({parameters})>(&{name})"


def _canonical(text: str) -> str:
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def matches(wanted: str, names: Sequence[Named]) -> list[Named]:
    """Return the *names* that fit best: as written, else apart from namespace and literal type."""
    name, parameters = demangle.split_parameters(_canonical(wanted))
    ranks: list[list[Named]] = [[], [], [], []]
    for candidate in names:
        own, own_parameters = demangle.split_parameters(_canonical(candidate.readable))
        if parameters in (None, own_parameters):
            untyped = _LITERAL_TYPE.sub("", own)
            fits = [own == name, untyped == name,
                    own.endswith(f"::{name}"), untyped.endswith(f"::{name}")]
            if any(fits):
                ranks[fits.index(True)].append(candidate)
    return next(filter(None, ranks), [])


def is_qualified_match(wanted: str, found: Named) -> bool:
    """Whether *wanted* spells out the namespace of *found*."""
    return _canonical(wanted).partition("<")[0] == _canonical(found.readable).partition("<")[0]
