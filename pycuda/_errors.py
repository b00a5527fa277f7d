"""Exceptions that can be raised, caught and pickled where no driver is installed."""
from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def _as_text(output: str | bytes | None) -> str:
    return output.decode("utf-8", "replace") if isinstance(output, bytes) else output or ""


class Error(Exception):
    """The base of PyCUDA's exceptions, also known as :exc:`pycuda.driver.Error`."""


class CompileError(Error):
    """Source or compiled code could not be turned into an image.

    *stdout* and *stderr* are kept as text, which is empty where no program said anything.
    """

    def __init__(self, msg: str, command_line: Sequence[str] | None = None,
                 stdout: str | bytes | None = None, stderr: str | bytes | None = None) -> None:
        super().__init__(msg, command_line)
        self.msg = msg
        self.command_line = command_line
        self.stdout = _as_text(stdout)
        self.stderr = _as_text(stderr)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.msg, self.command_line), vars(self)

    def __str__(self) -> str:
        parts = [self.msg]
        if self.command_line:
            parts.append(f"[command: {' '.join(map(str, self.command_line))}]")
        parts += [f"[{name}:\n{text}]"
                  for name, text in [("stdout", self.stdout), ("stderr", self.stderr)] if text]
        return "\n".join(parts)


class LinkError(CompileError):
    """Compiled units could not be linked."""


class InputError(CompileError, ValueError):
    """An argument or an input was refused before any compiler or linker saw it."""


class CompilerNotFoundError(CompileError, OSError):
    """No compiler is installed, or it cannot run."""
