"""Paths for NVRTC on Windows, where it takes and reports them in the ANSI code page.

All other text, such as the source, its macros and the messages, is UTF-8 there too.
"""
from __future__ import annotations

import os
import re
import sys

from pycuda._errors import InputError
from pycuda._jit.base.short_paths import fits_code_page, shortened


_PATH_OPTION = r"(?s)(-I|--include-path=|--pre-include=|-Xcudafe=--error_output=)(.+)"
_HEADER_NAME = r'(?m)((?:^[ \t]*#[ \t]*include|\b__has_include[ \t]*\()[ \t]*["<])([^">\n]+)'
# NVRTC adds this to the source, for the name expressions, but not to a header that stands for it.
_NAME_MAP = '\n#include "__nv_name_map"\n'


class Spelling:
    """Spells the paths of one call for NVRTC, and restores them in what NVRTC writes.

    Text to and from NVRTC stands for its bytes, as UTF-8 with ``surrogateescape``. So a path stays
    as it is if it is ASCII, or if the system's paths are UTF-8.
    """

    def __init__(self) -> None:
        self._originals: dict[str, str] = {}

    def of_path(self, path: str) -> str:
        if path.isascii():
            return path
        data = _in_code_page(path).encode("mbcs") if sys.platform == "win32" else os.fsencode(path)
        spelled = data.decode("utf-8", "surrogateescape")
        if spelled != path:
            self._originals[spelled] = path
        return spelled

    def of_option(self, option: str) -> str:
        found = None if option.isascii() else re.fullmatch(_PATH_OPTION, option)
        return found[1] + self.of_path(found[2]) if found else option

    def of_includes(self, text: str) -> str:
        """Return the source *text* with the names of its headers in the code page."""
        # Inside a raw string, what looks like a directive is data.
        if sys.platform != "win32" or text.isascii() or 'R"' in text:
            return text
        return re.sub(_HEADER_NAME, lambda found: found[1] + self.of_path(found[2]), text)

    def of_source(self, path: str, text: str) -> tuple[str, dict[str, str]]:
        """Return the name to give the source *text*, and the headers in memory that this needs.

        On Windows, NVRTC looks the source up by its name in UTF-8, and after a miss reads the file.
        """
        spelled = self.of_path(path)
        self.of_path(os.path.dirname(path))  # with which the paths of the headers beside it start
        if sys.platform == "win32" and not spelled.isascii():
            return spelled, {_in_code_page(path): text + _NAME_MAP}
        return spelled, {}

    def restore(self, text: str) -> str:
        if not self._originals:
            return text
        longest_first = sorted(self._originals, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)),
                      lambda found: self._originals[found[0]], text)


def _in_code_page(path: str) -> str:
    """Return a path to the same file that has only characters of the code page."""
    shorter = shortened(path, fits_code_page)
    if fits_code_page(shorter):
        return shorter
    if not os.path.exists(path):  # an include folder, say, which must stay missing
        return "".join(char if fits_code_page(char) else f"%{ord(char):x}" for char in shorter)
    raise InputError(
        f"NVRTC cannot open {path}, which has characters outside this system's code page, and no "
        "short (8.3) name. Use another folder (for the temporary one, set TMP), or turn on 'Use "
        "Unicode UTF-8' in Windows' region settings.")
