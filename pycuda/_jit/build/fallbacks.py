"""The failures after which a whole build is repeated in another way."""
from __future__ import annotations

import contextlib
from collections.abc import Callable

from pycuda._errors import CompileError, InputError, LinkError
from pycuda._jit.base import log
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.context import BuildContext, prepare
from pycuda._jit.build.request import Request


def with_fallbacks(run: Callable[[BuildContext], Artifact], context: BuildContext) -> Artifact:
    """Return ``run(context)``, or after an error, what the first fallback that applies gives.

    Each fallback is a build to which it does not apply again.
    """
    try:
        return run(context)
    except CompileError as error:
        failure = error

    def again(request: Request) -> Artifact:
        return with_fallbacks(run, prepare(request, context.connection))

    request = context.original
    if request.own_kernel:  # which was built the fastest way. Its flags may need the usual one.
        log.progress("the usual compiler takes over: %s", failure)
        return again(
            request._replace(own_kernel=False, settings=request.settings.without_shortcuts()))

    is_in_source = not isinstance(failure, InputError) and log.source_errors(
        failure.stdout + failure.stderr)
    if context.libraries and not request.link and not is_in_source:
        # Only -l led to a link, and it must not break a source that stands alone.
        with contextlib.suppress(CompileError):
            return again(request._replace(options=request.options._replace(libraries=())))
    elif request.lto and isinstance(failure, LinkError) and any(
            step.output == "ltoir" for step in context.plan):
        # LTO-IR is opaque. A plain link is run only because its error names the input at fault.
        try:
            again(request._replace(lto=False))
        except CompileError as error:
            failure = error if isinstance(error, LinkError) else failure
    raise failure
