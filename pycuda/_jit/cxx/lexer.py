"""The one scanner of C++ text. It expands no macro and reads no header."""
from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast


TokenKind = Literal["comment", "string", "character", "number", "word", "newline", "punctuation"]

#: What :func:`outline` puts in place of the text inside brackets.
INSIDE = "\0"

_BRACKETS = re.compile(r"'(?:\\.|[^'\\])+'|<<|<=|->|[][(){}<>]")
_OPENERS = {")": "(", "]": "[", "}": "{", ">": "<"}


class Token(NamedTuple):
    #: Only :func:`statements` gives ``"directive"``.
    kind: TokenKind | Literal["directive"]
    text: str


@functools.cache
def _token_pattern() -> re.Pattern[str]:
    # ">>" and ">=" are two tokens here, as they are where they close a template's arguments.
    return re.compile(r"""
          (?P<comment>     //[^\n]* | /\*.*?\*/ )
        | (?P<string>      (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
                         | "(?:\\.|[^"\\\n])*" )
        | (?P<character>   '(?:\\.|[^'\\\n])+' )
        | (?P<number>      \.?\d(?:[eEpP][+-]|'\w|[\w.])* )
        | (?P<word>        \w+ )
        | (?P<newline>     \n )
        | (?P<punctuation> :: | << | <= | -> | \S )""", re.DOTALL | re.VERBOSE)


def spliced(text: str) -> str:
    """Join each line that ends in a backslash to the next."""
    return text.replace("\\\n", "").replace("\\\r\n", "")


def tokens(text: str) -> Iterator[Token]:
    """Yield the tokens, comments and line ends of *text*."""
    for match in _token_pattern().finditer(spliced(text)):
        yield Token(cast("TokenKind", match.lastgroup), match[0])


def statements(text: str) -> Iterator[Token]:
    """Yield the tokens without comments and line ends, and each directive as a single one.

    A directive's text has a space between its tokens, as in ``# include < a . h >``.
    """
    directive: list[str] = []
    for token in tokens(text + "\n"):
        if token.kind == "newline" and directive:
            yield Token("directive", " ".join(directive))
            directive = []
        elif token.kind in ("comment", "newline"):
            pass
        elif directive or token.text == "#":
            directive.append(token.text)
        else:
            yield token


def is_ambiguous(text: str) -> bool:
    """Whether compilers, or this scanner, may differ on where the comments of *text* are.

    That takes a lone carriage return, a trigraph, spaces after a line's last backslash, a raw
    string with a line that ends in one, or what looks like a comment in a header's name.
    """
    joined = spliced(text)
    if joined != text and re.search(r'(?<!\w)(u8|[uUL])?R"', joined):
        return True
    return bool(re.search(r"\r(?!\n)|\?\?/|\\[ \t]+\r?\n|include\w*[ \t(]*<[^>\n]*/[/*]", text))


def without_comments(text: str) -> str:
    """Return *text*, spliced, with a space for each comment. Ambiguous text keeps its comments."""
    if ("//" not in text and "/*" not in text) or is_ambiguous(text):
        return spliced(text)
    return _token_pattern().sub(
        lambda match: " " if match.lastgroup == "comment" else match[0], spliced(text))


def may_include(text: str) -> bool:
    """Return False only if *text* certainly reads no other file."""
    text = spliced(text)
    return any(word in text for word in ("include", "import", "embed"))


def outline(name: str) -> str:
    """Return a name or a list of types with :data:`INSIDE` for each character inside brackets.

    Brackets without a partner stay visible. It reads from the end, because a demangled return type
    may hold a comparison that looks like one.
    """
    found, end = name, 0
    expected: list[str] = []
    for match in reversed(list(_BRACKETS.finditer(name))):
        bracket = match[0]
        # Inside other brackets, "<" and ">" may compare.
        if bracket in ("<", ">") and expected and expected[-1] != "<":
            continue
        if bracket in _OPENERS:
            end = end if expected else match.start()
            expected.append(_OPENERS[bracket])
        elif expected and bracket in _OPENERS.values():
            if expected.pop() != bracket:
                break
            if not expected:
                found = found[:match.end()] + INSIDE*(end - match.end()) + found[end:]
    return found


def split_list(text: str) -> tuple[str, ...]:
    """Split at the commas that are outside brackets."""
    items = (text[item.start():item.end()].strip() for item in re.finditer(r"[^,]+", outline(text)))
    return tuple(filter(None, items))
