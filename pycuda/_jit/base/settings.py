"""The state of the process that a build depends on. No other module reads the environment."""
from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycuda._errors import InputError
from pycuda._jit.base.options import Options, parse_options, split_words


if sys.platform != "linux":
    import platformdirs


_SIZE_UNITS = {None: 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_DEFAULT_CACHE_LIMIT = 4 << 30


class Settings(NamedTuple):
    """A copy that is taken once for each call, so that later changes do not reach its build."""

    environment: Mapping[str, str]
    python_path: tuple[str, ...]

    @classmethod
    def read(cls) -> Settings:
        return cls(os.environ.copy(), tuple(sys.path))

    def __reduce__(self) -> tuple[object, ...]:
        """The environment may hold secrets, and is that of one process. So it is never pickled."""
        return Settings.read, ()

    @property
    def arch(self) -> str | None:
        return self.environment.get("PYCUDA_ARCH") or None

    @property
    def backend(self) -> str | None:
        return self.environment.get("PYCUDA_BACKEND") or None

    @property
    def shortcuts(self) -> bool:
        """Whether compilers may be spared work that does not change the machine code."""
        return self.environment.get("PYCUDA_NO_SHORTCUTS", "") in ("", "0")

    def without_shortcuts(self) -> Settings:
        return self._replace(environment={**self.environment, "PYCUDA_NO_SHORTCUTS": "1"})

    def nvcc_options(self, variables: Sequence[str] = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
                     ) -> Options:
        """Return what nvcc adds to its command line from the environment."""
        text = " ".join(self.environment.get(name, "") for name in variables).strip()
        try:
            return parse_options(split_words(text)) if text else Options()
        except ValueError as error:
            raise InputError(f"{' or '.join(variables)} is wrong: {error}") from None

    @property
    def cache_limit(self) -> int:
        """The most bytes that the cache may hold."""
        text = self.environment.get("PYCUDA_CACHE_MAX_SIZE")
        if not text:
            return _DEFAULT_CACHE_LIMIT
        size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMG])I?)?B?\s*", text.upper())
        if not size:
            raise InputError(f"PYCUDA_CACHE_MAX_SIZE is {text!r}, and must be a number of bytes, "
                             "or one with K, M or G, such as 500M.")
        return int(float(size[1]) * _SIZE_UNITS[size[2]])

    @property
    def user_cache_root(self) -> str:
        """The cache's folder where nothing names another."""
        if sys.platform == "linux":  # as platformdirs has it, whose import takes longer than a hit
            base = self.environment.get("XDG_CACHE_HOME", "").strip()
            return os.path.abspath(os.path.join(base or os.path.expanduser("~/.cache"), "pycuda"))
        else:
            return platformdirs.user_cache_dir("pycuda", "pycuda")

    def cache_root(self, cache_dir: str | os.PathLike[str] | bool | None = None) -> str | None:
        """Return the cache's folder for a call's *cache_dir*. None stands for no cache."""
        if "PYCUDA_DISABLE_CACHE" in self.environment:
            return None
        if cache_dir is None or cache_dir is True:
            named = self.environment.get("PYCUDA_CACHE_DIR")
            return self.user_cache_root if named is None else named or None
        return os.fspath(cache_dir) if cache_dir else None


def c_temporary_folder() -> str:
    """Return the folder that a C library in this process uses now, and not when a call was made."""
    return os.environ.get("TMPDIR") or "/tmp"
