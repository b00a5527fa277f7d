"""Compiles one source with nvcc."""
from __future__ import annotations

import time

from pycuda._jit.base import process
from pycuda._jit.base.arch import real_name
from pycuda._jit.base.files import read_file, scratch, write_file
from pycuda._jit.binary import fatbin
from pycuda._jit.cache import keys
from pycuda._jit.compilers import shortcuts, source
from pycuda._jit.compilers.interface import Compiled, Compiler, Failure, Job, Mode
from pycuda._jit.compilers.nvcc import source_file
from pycuda._jit.compilers.nvcc.arguments import Arguments, encode_with_paths, include_line
from pycuda._jit.compilers.nvcc.listing import Listing
from pycuda._jit.cxx import names


class Nvcc(Compiler):
    takes_gencode = True

    def key(self) -> object:
        return super().key(), self._settings.nvcc_options()

    def compile(self, job: Job, mode: Mode) -> Compiled | Failure:
        if job.output == "ltoir":  # for a virtual architecture, nvcc would silently write PTX
            job = job._replace(arch=real_name(job.arch))
        if job.output != "ltoir" or self.toolkit.version >= (13, 0):
            return self._run(job, mode)

        # An older nvcc may lack --ltoir. It puts the same bytes in a fatbin.
        options = job.options.without("-Xfatbin", "-compress-mode")
        packed = self._run(job._replace(output="fatbin", options=options), mode)
        if isinstance(packed, Failure):
            return packed
        found = [entry.data for entry in fatbin.read(packed.data) if entry.kind == "ltoir"]
        return packed._replace(data=found[0] if found else b"")

    def _run(self, job: Job, mode: Mode) -> Compiled | Failure:
        if not job.path:
            return self._run_on(job.text, job, mode)
        # Included, a file finds its neighbours and has its own name in messages.
        now, line = time.time_ns(), include_line(job.path)
        if source_file.still_holds(job.path, job.text, now):
            result = self._run_on(line, job, mode)
            if source_file.still_holds(job.path, job.text, now):  # also while nvcc read it
                return result
        return self._run_on(source_file.standing_in(job.path, job.text), job, mode)

    def _run_on(self, text: str, job: Job, mode: Mode) -> Compiled | Failure:
        probes, variables = _probes(job)
        whole_text = source.body(job, text) + probes
        as_run = job.with_flags(*self._settings.nvcc_options().flags)
        listing = Listing(as_run, text, self.toolkit, self._settings)

        with scratch(mode.keep) as folder:
            encode = encode_with_paths if job.path else source.encode
            write_file(folder, "kernel.cu", encode(whole_text))
            arguments = Arguments(job, mode, folder, self._settings)
            command = [self.toolkit.path, *arguments.words, *listing.options()]
            if mode.shortcuts and not (listing.has_other_headers or job.headers):
                command += shortcuts.for_nvcc(whole_text, as_run.options.values("-D"))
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
