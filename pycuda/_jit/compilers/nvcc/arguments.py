"""nvcc's command line for a job.

nvcc hands its options to a shell, in double quotes and with little escaping. So a macro or a path
that the shell would change goes into a header or behind a symlink, and stays text.
"""
from __future__ import annotations

import os
import re

from pycuda._errors import InputError
from pycuda._jit.base.files import write_file
from pycuda._jit.base.options import Flag
from pycuda._jit.base.settings import Settings
from pycuda._jit.base.short_paths import fits_code_page, shortened
from pycuda._jit.compilers import source
from pycuda._jit.compilers.interface import Job, Mode
from pycuda._jit.toolkit import locate


_SHELL_TEXT = r'[`$"\n]' if locate.WINDOWS else r"""[`$"'\\\n]"""
_SHELL_COMMAND = r"`|\$\("
_SHELL_MACRO = r"[`$]" if locate.WINDOWS else r"[`$]|\\\\"
_MACROS_FILE = "pycuda-macros.h"
_COMPRESSION = r"(^|[ ,])--?(no-)?compress"


def include_line(path: str) -> str:
    if re.search(r'["\n]', path):
        raise InputError(f"C++ cannot include {path!r}, for the quote or line break in its path.")
    return f'#include "{path}"'


def encode_with_paths(text: str) -> bytes:
    """Encode a file of ours that includes the user's files.

    Without a byte order mark, MSVC would read their paths in the ANSI code page.
    """
    return source.encode(text if text.isascii() else "\N{BYTE ORDER MARK}" + text)


def _directive(option: str, item: str) -> str:
    """Spell an item of -D or -U. The blank line ends one whose last character is a backslash."""
    macro, equals, replacement = item.partition("\n")[0].partition("=")
    if option == "-U":
        return f"#undef {macro}\n\n"
    return f"#define {macro} {replacement if equals else 1}\n\n"


class Arguments:
    """The options for a run in *folder*. Creating them writes the files there that they name."""

    def __init__(self, job: Job, mode: Mode, folder: str, settings: Settings) -> None:
        self.folder = folder
        self.words = [f"--{job.output}"]
        self._links: dict[str, str] = {}  # the real folder behind each symlink

        if source.write_headers(job, folder):
            self.words.append("-Iheaders")
        for name, value in [*self._without_shell_macros(job, settings), ("-I", source.INCLUDE_DIR)]:
            self.words += [name] if value is None else [name, self._spell(name, value)]
        self._add_output_options(job)
        if mode.threads > 1 and not settings.nvcc_options().has("-split-compile"):
            self.words.append(f"--split-compile={mode.threads}")
        if mode.keep:
            self.words.append("--keep")

        for word in self.words:
            if re.search(_SHELL_COMMAND, word):
                raise InputError(
                    f"the option {word!r} is refused: nvcc would run part of it in a shell.")

    def _without_shell_macros(self, job: Job, settings: Settings) -> list[Flag]:
        """Return the job's flags, with a header in place of macros that the shell would change."""
        # The header is read after the options. So once a macro is there, it stays there.
        moved: set[str] = set()
        header, flags = "", []
        appended = settings.nvcc_options(["NVCC_APPEND_FLAGS"]).flags
        for index, (name, value) in enumerate([*job.options.flags, *appended]):
            items = source.macros(value or "") if name in ("-D", "-U") else []
            macros = {re.split(r"[=(\s]", item.strip())[0] for item in items}
            is_own = index < len(job.options.flags)
            if macros & moved or (is_own and items and re.search(_SHELL_MACRO, value or "")):
                moved |= macros
                header += "".join(_directive(name, item) for item in items)
            elif is_own:
                flags.append((name, value))
        if not header:
            return flags
        write_file(self.folder, _MACROS_FILE, source.encode(header))
        return [("-include", _MACROS_FILE), *flags]

    def _spell(self, option: str, value: str) -> str:
        if option == "-include":
            return self._spell_header(value)
        return self._spell_folder(value) if option in ("-I", "-isystem") else value

    def _spell_header(self, path: str) -> str:
        if not re.search(_SHELL_TEXT, path) and "," not in path and fits_code_page(path):
            return path
        stand_in = f"pycuda-include{len(self.words)}.h"
        write_file(self.folder, stand_in, encode_with_paths(include_line(path) + "\n"))
        return stand_in

    def _spell_folder(self, path: str) -> str:
        path = shortened(path, fits_code_page)
        if not re.search(_SHELL_TEXT, path):
            return f'"{path}"' if "," in path else path
        link = f"include{len(self._links)}"
        os.symlink(path, os.path.join(self.folder, link))
        self._links[link] = path
        return link

    def _add_output_options(self, job: Job) -> None:
        if job.arch:
            self.words += ["-arch", job.arch]
        if job.options.code:
            self.words += ["-code", job.options.code]
        if job.options.relocatable:
            self.words.append("-rdc=true")
        if job.options.lto:
            self.words.append("-dlto")
        if job.output == "fatbin" and not any(re.search(_COMPRESSION, word) for word in self.words):
            self.words += ["-Xfatbin", "-compress=false"]

    def with_real_names(self, text: str) -> str:
        """Replace the paths in the folder that start a line of *text* by those that users know."""
        text = re.sub(r"(?m)^headers/", "", text)
        return re.sub(r"(?m)^include\d+(?=/)", lambda link: self._links.get(link[0], link[0]), text)

    def outside_path(self, listed: str) -> str | None:
        """Return the absolute path of a header that nvcc *listed*, or None for one of our files."""
        path = listed
        if not os.path.isabs(listed):
            first, _, rest = listed.removeprefix("./").partition("/")
            if first in self._links:
                return os.path.join(self._links[first], rest)
            path = os.path.normpath(os.path.join(os.path.realpath(self.folder), listed))
        is_inside = os.path.basename(self.folder) in path
        return None if is_inside and os.path.isfile(path) else path
