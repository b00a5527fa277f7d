"""Compiles one source with nvcc."""
from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from pycuda._jit.base import process
from pycuda._jit.base.arch import real_name
from pycuda._jit.base.files import read_file, scratch, write_file
from pycuda._jit.base.settings import Settings
from pycuda._jit.binary import fatbin
from pycuda._jit.cache import keys
from pycuda._jit.compilers import shortcuts, source
from pycuda._jit.compilers.interface import Attempt, Compiled, Compiler, Failure, Job, Mode
from pycuda._jit.compilers.nvcc import source_file
from pycuda._jit.compilers.nvcc.arguments import (
    Arguments,
    encode_with_paths,
    include_line,
)
from pycuda._jit.compilers.nvcc.listing import Listing
from pycuda._jit.cxx import names
from pycuda._jit.toolkit.describe import Toolkit


_FILE_CHANGED = Failure(": its file changed while nvcc read it", (), "", "")


class Nvcc(Compiler):
    takes_gencode = True

    def __init__(self, toolkit: Toolkit, settings: Settings) -> None:
        super().__init__(toolkit, settings)
        self._ambient = settings.nvcc_options()

    def key(self) -> str:
        return keys.key(super().key(), self._ambient)

    def remedies(self) -> Sequence[Callable[[Attempt, Failure], Attempt]]:
        return [_use_copy]

    def compile(self, job: Job, mode: Mode) -> Compiled | Failure:
        if self._ambient.has("-split-compile"):
            mode = mode._replace(threads=1)
        if job.output != "ltoir" or self.toolkit.version >= (13, 0):
            return self._run(job, mode)

        # An older nvcc may lack --ltoir. It puts the same bytes in a fatbin.
        packed = self._run(job._replace(
            output="fatbin", arch=real_name(job.arch),
            options=job.options.without("-Xfatbin", "-compress-mode")), mode)
        if isinstance(packed, Failure):
            return packed
        found = [entry.data for entry in fatbin.read(packed.data) if entry.kind == "ltoir"]
        return packed._replace(data=found[0] if found else b"")

    def _run(self, job: Job, mode: Mode) -> Compiled | Failure:
        if not job.path:
            return self._run_on(job.text, job, mode)
        # Included, a file finds its neighbours and has its own name in messages.
        now, line = time.time_ns(), include_line(job.path)
        if not (mode.from_file and source_file.still_holds(job.path, job.text, now)):
            return self._run_on(source_file.standing_in(job.path, job.text), job, mode)
        result = self._run_on(line, job, mode)
        return result if source_file.still_holds(job.path, job.text, now) else _FILE_CHANGED

    def _run_on(self, text: str, job: Job, mode: Mode) -> Compiled | Failure:
        probes, variables = _probes(job)
        whole_text = source.body(job, text) + probes
        listing = Listing(job, text, self.toolkit, self._ambient, self._settings)

        with scratch(mode.keep) as folder:
            encode = encode_with_paths if job.path else source.encode
            write_file(folder, "kernel.cu", encode(whole_text))
            arguments = Arguments(job, mode, folder, self._settings)
            command = [self.toolkit.path, *arguments.words, *listing.options()]
            if mode.shortcuts and not (listing.has_other_headers or job.headers):
                command += shortcuts.for_nvcc(
                    whole_text, job.options.values("-D") + self._ambient.values("-D"))
            command.append("kernel.cu")

            finished = process.run(command, folder, self._settings.environment)
            data = read_file(folder, f"kernel.{job.output}")
            stdout, stderr = map(arguments.with_real_names, (finished.stdout, finished.stderr))
            if finished.status or not data:
                reason = "" if finished.status else ": it reported success, but wrote no code"
                if mode.keep:
                    reason += f" (see {folder})"
                return Failure(reason, command, stdout, stderr)
            return Compiled(data, stdout + stderr, variables, listing.dependencies(arguments))


def _use_copy(attempt: Attempt, failure: Failure) -> Attempt:
    return attempt.with_mode(from_file=False) if failure is _FILE_CHANGED else attempt


def _probes(job: Job) -> tuple[str, dict[str, str]]:
    """Return code that instantiates each expression, and the variable that points to each."""
    if not job.expressions:
        return "", {}
    prefix = names.PROBE_PREFIX + keys.key(job._replace(arch=None, output="cubin"))[:12]
    lines, variables = [f'\n#line 1 "{source.EXPRESSIONS_FILE}"'], {}
    for index, expression in enumerate(job.expressions):
        variables[expression] = f"{prefix}_{index}"
        lines.append(f'extern "C" {{ __device__ const void *{prefix}_{index} = '
                     f"(const void *)({names.address_of(expression)}); }}")
    return "\n".join(lines) + "\n", variables
