"""Questions to the compiler about a module that is built already.

They compile the module's sources again, so they are refused unless those are certainly unchanged.
"""
from __future__ import annotations

from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit.pipeline import answers, naming
from pycuda._jit.pipeline.context import prepare


if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from pycuda._jit.base.driver import Connection
    from pycuda._jit.pipeline.answers import Question
    from pycuda._jit.pipeline.artifact import Artifact
    from pycuda._jit.pipeline.context import BuildContext
    from pycuda._jit.pipeline.request import Request


def _untracked(reason: str) -> InputError:
    return InputError(f"what the module was built from cannot be tracked, because {reason}. So the "
                      "result might not match it. Put the name in name_expressions.")


def found_no_compiler(answer: Artifact | CompileError) -> bool:
    """Whether *answer* says that no bundle has the question, and no compiler is installed.

    A question that an earlier release did not ask has to allow for this, so that the bundles of
    that release keep working.
    """
    return isinstance(answer, OSError)


def ask(request: Request, module: Artifact, connection: Connection | None,
        questions: Sequence[Question],
        compute: Callable[[BuildContext, Sequence[Question]], list[Artifact | CompileError]]
        ) -> list[Artifact | CompileError]:
    """Return the answer to each of the *questions* about the *module* that *request* gave.

    *compute* gets the module's build, in which the name expressions have moved to ``announced``.
    An error takes the place of its answer.
    """
    def checked(request: Request, connection: Connection | None, questions: Sequence[Question]
                ) -> list[Artifact | CompileError]:
        if module.dependencies is None:
            return [_untracked("the compiler did not list its headers") for _ in questions]
        if module.dependencies.doubt:
            return [_untracked(module.dependencies.doubt) for _ in questions]
        found: list[Artifact | CompileError]
        try:
            context = prepare(
                request._replace(name_expressions=(), wrap=module.wrapped), connection)
            announced = naming.announced_in(module, len(request.sources))
            found = compute(context._replace(announced=announced), questions)
        except (CompileError, FileNotFoundError) as error:
            found = [error if isinstance(error, CompileError) else InputError(str(error))
                     for _ in questions]
        # Checking last also covers an edit while the compiler ran.
        if changed := module.dependencies.changed():
            return [InputError(f"{changed} has changed since the module was built, so the result "
                               "would not match it. Build the module again.") for _ in questions]
        return found

    return answers.get_many(request, connection, questions, checked, module)
