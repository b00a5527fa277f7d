"""Every attempt to compile one source: the first, and each retry after an error.

A remedy looks at a failure, and returns a changed attempt if it can help. The compiler's own come
first, and then those below. Neither the ``extern "C"`` wrapper nor the shortcuts may decide whether
a source compiles, and the wrapper stays wherever it can. So the shortcuts go before it does.
"""
from __future__ import annotations

import re
from collections.abc import Callable

from pycuda._jit.base.log import source_errors, undefined_symbols
from pycuda._jit.cache import keys
from pycuda._jit.compilers import shortcuts
from pycuda._jit.compilers.interface import Attempt, Compiled, Compiler, Failure
from pycuda._jit.cxx import names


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
        if not isinstance(result, Failure):
            return attempt, result

        remedies = [*compiler.remedies(), _name_managed_variables, _drop_shortcuts, _drop_wrapper]
        if keep_shortcuts:
            remedies.remove(_drop_shortcuts)
        proposals = [remedy(attempt, result) for remedy in remedies]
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


def _drop_shortcuts(attempt: Attempt, failure: Failure) -> Attempt:
    """They stay if all errors are about the wrapper's linkage."""
    are_suspect = shortcuts.were_taken(failure.command) and any(
        '"C" linkage' not in message for _, _, message in source_errors(failure.log))
    return attempt.with_mode(shortcuts=False) if are_suspect else attempt


def _drop_wrapper(attempt: Attempt, failure: Failure) -> Attempt:
    is_suspect = re.search(r"error|Duplicate", failure.log) and not undefined_symbols(failure.log)
    return attempt.with_job(wrap=False) if is_suspect else attempt
