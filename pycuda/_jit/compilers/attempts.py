"""Every run of a compiler for one source: the first, and each retry.

A remedy looks at a failure, and returns a changed attempt if it can help. The compiler's own come
first, and then those below. Neither the ``extern "C"`` wrapper nor the shortcuts may decide whether
a source compiles, and the wrapper stays wherever it can. Yet a typo should be reported after two
runs, so the second has neither.
"""
from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pycuda._jit.base.log import undefined_symbols
from pycuda._jit.cache import keys
from pycuda._jit.compilers import shortcuts
from pycuda._jit.compilers.interface import Failure
from pycuda._jit.cxx import names


if TYPE_CHECKING:
    from collections.abc import Callable

    from pycuda._jit.compilers.interface import Attempt, Compiled, Compiler

_LINKAGE = '"C" linkage'


def settle(compiler: Compiler, run: Callable[[Attempt], Compiled | Failure], attempt: Attempt,
           keep_shortcuts: bool = False) -> tuple[Attempt, Compiled | Failure]:
    """Start with *attempt*, and return the one that counts, with what *run* gave for it.

    No attempt runs twice. A remedy may lead back to an earlier one, whose next remedy then applies.
    """
    results: dict[Attempt, Compiled | Failure] = {}
    steps: set[tuple[Attempt, Attempt]] = set()
    while True:
        if attempt not in results:
            results[attempt] = run(attempt)
        result = results[attempt]

        proposals = []
        if isinstance(result, Failure):
            remedies = [*compiler.remedies(), _name_managed_variables, _drop_wrapper]
            if not keep_shortcuts:
                remedies.append(_drop_shortcuts)
            proposals = [remedy(attempt, result) for remedy in remedies]
        proposals.append(_restore_wrapper(attempt, results))

        untried = [new for new in proposals if new != attempt and (attempt, new) not in steps]
        if not untried:
            return attempt, result
        steps.add((attempt, untried[0]))
        attempt = untried[0]


def _name_managed_variables(attempt: Attempt, failure: Failure) -> Attempt:
    """Use ``__managed__`` variables in a function, because their address is no constant."""
    job = attempt.job
    managed = [name for name in job.expressions if re.search(
        rf"(constant value|dynamic initialization).*\s+.*{re.escape(names.address_of(name))}"
        r"(?![\w<:])", failure.log)]
    if not managed:
        return attempt
    uses = "".join(f"(void) {names.address_of(name)};" for name in managed)
    function = names.PROBE_PREFIX + keys.key(job._replace(arch=None, output="cubin"))
    return attempt.with_job(
        expressions=tuple(name for name in job.expressions if name not in managed),
        epilogue=f"{job.epilogue}\n__device__ void {function}() {{ {uses} }}\n")


def _drop_wrapper(attempt: Attempt, failure: Failure) -> Attempt:
    """Unless all errors are about its linkage, drop the shortcuts with it."""
    log = failure.log
    if not attempt.job.wrap or undefined_symbols(log) or not re.search(r"error|Duplicate", log):
        return attempt
    if any(_LINKAGE not in message for message in failure.messages()):
        attempt = _drop_shortcuts(attempt, failure)
    return attempt.with_job(wrap=False)


def _drop_shortcuts(attempt: Attempt, failure: Failure) -> Attempt:
    are_suspect = failure.messages() and shortcuts.were_taken(failure.command)
    return attempt.with_mode(shortcuts=False) if are_suspect else attempt


def _restore_wrapper(attempt: Attempt, results: dict[Attempt, Compiled | Failure]) -> Attempt:
    """Try the wrapper alone, if it went with the shortcuts, and only they may be to blame."""
    wrapped = [result for each, result in results.items()
               if each.job.wrap and isinstance(result, Failure)]
    if attempt.job.wrap or attempt.mode.shortcuts or not wrapped:
        return attempt
    before, now = wrapped[-1], results[attempt]
    if _LINKAGE in before.log or not shortcuts.were_taken(before.command):
        return attempt
    if isinstance(now, Failure) and now.messages() and now.messages() <= before.messages():
        return attempt  # these errors come with and without both
    return attempt.with_job(wrap=True)
