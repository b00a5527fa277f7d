"""The one scanner of C++ text. It expands no macro and reads no header."""
from __future__ import annotations

import re
from collections.abc import Callable


#: What :func:`outline` puts in place of the text inside brackets.
INSIDE = "\0"

#: A number, with any separators of its digits, a word, or a character literal.
NUMBER_WORD_OR_CHARACTER = r"\d(?:[eEpP][+-]|'\w|[\w.])*|\w+|'(?:\\.|[^'\\\n])+'"
_COMMENT = r"//[^\n]*(?:(?:(?<=\\)|(?<=\\\r))\n[^\n]*)*|/\*.*?\*/"
_TOKEN = (rf'{_COMMENT}|"[^"\\\n]*(?:\\\r?.[^"\\\n]*)*"'
          r'|(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"'
          f"|{NUMBER_WORD_OR_CHARACTER}")
_BRACKETS = re.compile(r"'(?:\\.|[^'\\])+'|<<|<=|->|[][(){}<>]")
_OPENERS = {")": "(", "]": "[", "}": "{", ">": "<"}


def spliced(text: str) -> str:
    """Join each line that ends in a backslash to the next."""
    return text.replace("\\\n", "").replace("\\\r\n", "")


def find_in_code(pattern: str, text: str) -> list[str]:
    """Return the matches of *pattern* that start outside comments, literals and other words."""
    matches = re.finditer(f"(?s)(?P<found>{pattern})|{_TOKEN}", without_comments(text))
    return [match["found"] for match in matches if match["found"]]


def replace_in_code(pattern: str, new: Callable[[str], str], text: str) -> str:
    """Replace each such match by what *new* makes of it."""
    return re.sub(f"(?s)(?P<found>{pattern})|{_TOKEN}",
                  lambda match: new(match[0]) if match["found"] else match[0], text)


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
    return replace_in_code(_COMMENT, lambda comment: " ", spliced(text))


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


def namespaces_around(identifier: str, text: str) -> list[str]:
    """Guess the namespace of each mention of *identifier*, such as ``"a::b::"`` or ``""``."""
    found, scopes = [], list[str]()
    pattern = rf"#[^\n]*|namespace\b[\w:\s]*\{{|[{{}}]|{re.escape(identifier)}\b"
    for token in find_in_code(pattern, text) if identifier in text else ():
        if token == identifier:
            found.append("".join(name + "::" for name in scopes if name))
        elif token == "}":
            del scopes[-1:]
        elif not token.startswith("#"):
            scopes.append(re.sub(r"\b(namespace|inline)\b|[\s{]", "", token))
    return found
