"""The headers that NVRTC's front end lists at no cost. Its time trace takes a tenth longer."""
from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING

from pycuda._jit import process


if TYPE_CHECKING:
    from collections.abc import Callable

    from pycuda._jit.depends import Depends

_FILE = "kernel.d"
_LAST = "__nv_name_map"


class Listing:
    """The list in *folder*, whose paths *record* turns into what the cache keeps."""

    def __init__(self, folder: str, record: Callable[[list[str]], Depends | None]) -> None:
        self._folder, self._record = folder, record
        self._recorded: dict[bytes, Depends | None] = {}

    def options(self) -> list[str]:
        return ["-Xcudafe=-H", f"-Xcudafe=--error_output={os.path.join(self._folder, _FILE)}"]

    def depends(self) -> Depends | None:
        """Return None unless the list is whole."""
        text = process.read_file(self._folder, _FILE)
        if text not in self._recorded:
            paths = dict.fromkeys(map(str.strip, os.fsdecode(text).splitlines()))
            self._recorded[text] = self._record(
                [path for path in paths if not path.startswith("__nv_")]
            ) if _LAST in paths else None
        return self._recorded[text]

    def record_if_whole(self) -> bool:
        """Call this during the compile: the list is whole long before the back end finishes."""
        # The file starts empty, and depends() will meet any lasting fault again.
        with contextlib.suppress(OSError), open(
                os.path.join(self._folder, _FILE), "rb", buffering=0) as file:
            file.seek(-len(_LAST + os.linesep), os.SEEK_END)
            if file.read().strip() == _LAST.encode():
                self.depends()
                return True
        return False
