"""The runs of a compiler for one source, which differ in the wrapper and in the shortcuts.

Neither may decide whether a source compiles, and the wrapper stays wherever it can. Yet a mistake
in the source should be reported soon, so the second run is one that has neither.

===========================================  ==================================================
The first run fails                          Next
===========================================  ==================================================
without the wrapper, or for a missing        without the shortcuts, if it had any and the errors
symbol                                       are in the source
only for its "C" linkage, or with no         the same steps without the wrapper
shortcuts to blame
for its linkage and for more                 with neither
for anything else                            with neither, and if that changes the errors, with
                                             the wrapper alone
===========================================  ==================================================
"""
from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, NamedTuple

from pycuda._errors import CompileError, InputError
from pycuda._jit.base.log import source_errors, undefined_symbols
from pycuda._jit.compilers import shortcuts


if TYPE_CHECKING:
    from collections.abc import Callable

    from pycuda._jit.compilers.interface import Compiled


class Attempt(NamedTuple):
    wrap: bool  # in extern "C"
    shortcuts: bool


_PLAIN = Attempt(wrap=False, shortcuts=False)
_ONLY_WRAPPED = Attempt(wrap=True, shortcuts=False)


def first_that_compiles(run: Callable[[Attempt], Compiled], first: Attempt
                        ) -> tuple[Attempt, Compiled]:
    """Return the attempt that counts, starting with *first*, and what *run* gave for it."""
    try:
        return first, run(first)
    except InputError:
        raise
    except CompileError as error:
        failure = error

    messages = _messages(failure)
    about_linkage = {message for message in messages if '"C" linkage' in message}
    shortcuts_suspected = bool(messages) and shortcuts.were_taken(failure.command_line or ())
    if not (first.wrap and _wrapper_may_be_at_fault(failure)):
        if shortcuts_suspected:
            without = first._replace(shortcuts=False)
            return without, run(without)
        raise failure
    if about_linkage == messages or not shortcuts_suspected:
        return first_that_compiles(run, first._replace(wrap=False))
    if about_linkage:
        return _PLAIN, run(_PLAIN)
    return _tell_apart(run, messages)


def _tell_apart(run: Callable[[Attempt], Compiled], messages: set[str]) -> tuple[Attempt, Compiled]:
    """Go on after errors that may be due to the wrapper, to the shortcuts or to the source."""
    try:
        plain = run(_PLAIN)
    except CompileError as error:
        if _messages(error) and _messages(error) <= messages:
            raise  # these come with and without both
        with contextlib.suppress(CompileError):
            return _ONLY_WRAPPED, run(_ONLY_WRAPPED)
        raise
    with contextlib.suppress(CompileError):
        return _ONLY_WRAPPED, run(_ONLY_WRAPPED)
    return _PLAIN, plain


def _messages(error: CompileError) -> set[str]:
    return {message for _, _, message in source_errors(error.stdout + error.stderr)}


def _wrapper_may_be_at_fault(error: CompileError) -> bool:
    log = error.stdout + error.stderr
    return not undefined_symbols(log) and ("error" in log or "Duplicate" in log)
