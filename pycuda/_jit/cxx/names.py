"""C++ names as users write them: checking one, and putting it into generated code."""
from __future__ import annotations

import re

from pycuda._errors import InputError
from pycuda._jit.cxx import demangle, lexer


MAX_LENGTH = 16384
NO_EXPRESSION = ("is not the C++ name of a kernel or variable, such as 'ns::sum<256>' or "
                 "'scale(float*, int)'. Put a comparison in a template argument in parentheses.")

#: The names that this package adds to a source start with this.
PROBE_PREFIX = "pycuda_name_"

_PART = rf"\s*(?!\d)\w+\s*(<{lexer.INSIDE}*>\s*)?"
_OUTLINE = rf"(::)?{_PART}(::{_PART})*(\({lexer.INSIDE}*\))?"
_OPERATORS = frozenset("+-*/%&|^~!=?:,.<>()[]{} ")


def bare(expression: str) -> str:
    """Return a name without the ``void`` or ``&`` that people put before it."""
    return re.sub(r"^\s*(void\s+|&)", "", expression).strip()


def is_expression(text: str) -> bool:
    """Whether *text* is a qualified name, with template arguments and parameter types at most.

    What passes can go into generated code without ending the expression that it is put in.
    """
    name = bare(text)
    if len(text) > MAX_LENGTH or re.search(r"//|/\*|<%|%>|%:|\?\?|_Pragma", name):
        return False
    known = _OPERATORS.issuperset(re.sub(lexer.NUMBER_WORD_OR_CHARACTER, "", name))
    return text.isprintable() and known and bool(re.fullmatch(_OUTLINE, lexer.outline(name)))


def check_expression(expression: str) -> None:
    """Refuse what :func:`is_expression` does not let pass."""
    if not isinstance(expression, str):
        raise TypeError(f"a name expression must be a str, not {type(expression).__name__}")
    if len(expression) > MAX_LENGTH:
        raise InputError(f"a name expression is longer than the limit of {MAX_LENGTH} characters.")
    if not is_expression(expression):
        raise InputError(f"{expression!r} {NO_EXPRESSION}")


def address_of(expression: str) -> str:
    """Return C++ for the address of what a checked *expression* names."""
    name, parameters = demangle.split_parameters(bare(expression))
    return f"&{name}" if parameters is None else f"static_cast<void (*)({parameters})>(&{name})"


def unqualified(name: str) -> str:
    """Return ``b<c::d>`` for ``a<1>::b<c::d>(int)``."""
    name = without_parameters(bare(name))
    return name[lexer.outline(name).rfind(":") + 1:].strip()


def identifier(name: str) -> str:
    """Return ``b`` for ``a<1>::b<c::d>(int)``."""
    return unqualified(name).partition("<")[0].strip()


def template_arguments(name: str) -> tuple[str, ...]:
    """Return ``("float", "2")`` for ``a::b<float, 2>(int)``."""
    return lexer.split_list(unqualified(name).partition("<")[2][:-1])


def parameter_types(signature: str) -> tuple[str, ...] | None:
    """Return the types in ``f(float*, pair<int, int>)``, or None for a plain symbol.

    A member of a template argument gets back the ``typename`` that a demangler leaves out.
    """
    parameters = demangle.split_parameters(signature)[1]
    if parameters is None:
        return None
    scopes = tuple(f"{argument}::" for argument in template_arguments(signature))
    return tuple(f"typename {text}" if text.startswith(scopes) else text
                 for text in lexer.split_list(parameters))


def without_parameters(signature: str) -> str:
    return demangle.split_parameters(signature)[0]


def without_arguments(readable: str) -> str:
    """Return ``a::b`` for ``a::b<1>(int)``."""
    name = without_parameters(readable)
    return name.removesuffix(unqualified(name)) + identifier(name)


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
    return "&" + without_parameters(demangle.without_return_type(signature))
