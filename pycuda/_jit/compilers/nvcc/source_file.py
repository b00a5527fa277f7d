"""Gives nvcc a source file as it was at the time of the call, even if it has changed since."""
from __future__ import annotations

import os
import re

from pycuda._errors import InputError
from pycuda._jit.cache import stamps
from pycuda._jit.cxx import lexer


_LOOKS_FOR = r"(?i)(#[ \t]*(?:include|embed)\b[ \t]*|has_include\w*\s*\(\s*)"


def still_holds(path: str, text: str, since: int) -> bool:
    """Whether the file has held *text* from the moment *since* on, a :func:`time.time_ns`."""
    try:
        data, _, status = stamps.read(path)
    except OSError:
        return False
    return (data.decode("utf-8-sig", "surrogateescape") == text
            and not stamps.changed_after(path, status, since))


def standing_in(path: str, text: str) -> str:
    """Return *text* so that it finds, from any folder, the headers that are beside *path*."""
    if re.search(rf"{_LOOKS_FOR}\w", lexer.without_comments(text)):
        raise InputError(f"{path} has changed since the call, and nvcc cannot compile a copy, "
                         "because a macro names one of its headers.")
    folder, name = os.path.split(path)

    def spelled_out(found: re.Match[str]) -> str:
        beside = os.path.join(folder, found[2])
        return f'{found[1]}"{beside}"' if os.path.isfile(beside) else found[0]

    # Not the whole path, which nvcc would list as a file that it read.
    return f'#line 1 "{name}"\n' + re.sub(rf'{_LOOKS_FOR}"([^"\n]+)"', spelled_out, text)
