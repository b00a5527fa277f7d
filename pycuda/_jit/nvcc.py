"""Compiles one source with nvcc."""
from __future__ import annotations

import os
import re
import time
from typing import TYPE_CHECKING

from pycuda._errors import CompileError, InputError
from pycuda._jit import (
    cache,
    depends,
    fatbin,
    job as jobs,
    lean,
    locate,
    names,
    options,
    process,
    target,
)
from pycuda._jit.job import Output


if TYPE_CHECKING:
    from pycuda._jit.job import Job
    from pycuda._jit.options import Options
    from pycuda._jit.toolkit import Toolkit

# nvcc hands its options to a shell, in double quotes and with little escaping.
_SHELL_TEXT = re.compile(r'[`$"\n]' if locate.WINDOWS else r"""[`$"'\\\n]""")
_SHELL_COMMAND = re.compile(r"`|\$\(")
_COMPRESSION = re.compile(r"(^|[ ,])--?(no-)?compress")
_HOST_INCLUDE_DIRS = [] if locate.WINDOWS else ["/usr/local/include", "/usr/include"]


def environment_options() -> Options:
    """Return what nvcc adds to its command line from the environment."""
    text = " ".join(os.environ.get(f"NVCC_{where}_FLAGS", "") for where in ("PREPEND", "APPEND"))
    try:
        return options.parse(options.split_words(text) if text.strip() else [])
    except ValueError as error:
        raise InputError(f"NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS is wrong: {error}") from None


def compile(job: Job, toolkit: Toolkit, keep: bool, may_be_lean: bool = True) -> Output:
    if job.output == "ltoir" and toolkit.version < (13, 0):
        # It may lack --ltoir, and puts the same bytes in a fatbin.
        plain = job.options._replace(flags=tuple(
            flag for flag in job.options.flags if flag[0] not in ("-Xfatbin", "-compress-mode")))
        packed = compile(job._replace(output="fatbin", arch=target.real(job.arch), options=plain),
                         toolkit, keep, may_be_lean)
        return packed._replace(data=next(
            (entry.data for entry in fatbin.read(packed.data) if entry.kind == "ltoir"), b""))

    by_function: set[int] = set()
    while True:
        try:
            return _compile(job, toolkit, keep, by_function, may_be_lean)
        except CompileError as error:
            # The address of a __managed__ variable is no constant.
            managed = {int(line) - 1 for line in re.findall(
                r"name_expressions\((\d+)\): error.*dynamic initialization", error.stderr or "")}
            if managed <= by_function:
                raise
            by_function |= managed


def _probes(job: Job, by_function: set[int]) -> tuple[str, dict[str, str]]:
    """Return code that instantiates each expression, and the variable that points to each."""
    prefix = names.PROBE_PREFIX + cache.key(job._replace(arch=None, output=""))[:12]
    lines, variables = ['\n#line 1 "name_expressions"'], {}
    for index, expression in enumerate(job.expressions):
        start = f'extern "C" {{ __device__ const void *{prefix}_{index}'
        address = f"(const void *)({names.address_of(expression)})"
        if index in by_function:
            lines.append(f"{start}() {{ return {address}; }} }}")
        else:
            lines.append(f"{start} = {address}; }}")
            variables[expression] = f"{prefix}_{index}"
    return "\n".join(lines) + "\n" if job.expressions else "", variables


def _include(path: str) -> str:
    if re.search(r'["\n]', path):
        raise InputError(f"C++ cannot include {path!r}, for the quote or line break in its path.")
    return f'#include "{path}"'


def _arguments(job: Job, folder: str) -> tuple[list[str], dict[str, str]]:
    """Return nvcc's options, and the real folder behind each link that stands in for one."""
    arguments = ["-Iheaders"] if jobs.write_headers(job, folder) else []
    links: dict[str, str] = {}
    prelude = []
    # For a virtual architecture, nvcc silently writes PTX in place of LTO-IR.
    arch = target.real(job.arch) if job.output == "ltoir" else job.arch
    for name, value in [*job.options.flags, ("-I", jobs.INCLUDE_DIR), ("-arch", arch),
                        ("-code", job.options.code)]:
        if value is None:
            arguments += [] if name in ("-arch", "-code") else [name]
        elif name == "-D" and re.search(r"[`$]", value):
            for definition in options.split_list(value):
                macro, equals, replacement = definition.partition("=")
                prelude.append(f"#define {macro} {replacement if equals else 1}")
        elif name == "-include" and (_SHELL_TEXT.search(value) or "," in value):
            prelude.append(_include(value))
        elif name in ("-I", "-isystem") and _SHELL_TEXT.search(value):
            link = f"include{len(links)}"
            os.symlink(value, os.path.join(folder, link))
            links[link] = value
            arguments += [name, link]
        elif name in ("-I", "-isystem"):
            arguments += [name, f'"{value}"' if "," in value else value]
        else:
            arguments += [name, value]
    if command := next(filter(_SHELL_COMMAND.search, arguments), None):
        raise InputError(
            f"the option {command!r} is refused: nvcc would run part of it in a shell.")
    if prelude:
        process.write_file(folder, "prelude.h", jobs.encode("\n".join([*prelude, ""])))
        arguments += ["-include", "prelude.h"]
    return arguments, links


def _listing_options(job: Job, text: str, toolkit: Toolkit) -> list[str]:
    """Return the options that write the list of headers to ``kernel.d``."""
    by_nvcc = ["-MD", "-MF", "kernel.d"]
    host = toolkit.host_compiler or ""
    if not re.search(r"(gcc|g\+\+|gnu-c\+\+)[-.\d]*$", host) or "clang" in os.path.realpath(host):
        return by_nvcc
    # Otherwise the list has a system header's target, in place of a symlink to it.
    exact = "-Xcompiler=-fno-canonical-system-headers"
    # nvcc makes the list in a second pass of the preprocessor, which large headers make slow.
    # gcc makes it on the side, but only for the last of a fatbin's architectures.
    if jobs.may_include(text) and job.output != "fatbin":
        return [exact, "-Xcompiler=-MD,-MT,make,-MF,kernel.d"]
    return [exact, *by_nvcc]


def _compile(job: Job, toolkit: Toolkit, keep: bool, by_function: set[int], may_be_lean: bool
             ) -> Output:
    probes, variables = _probes(job, by_function)
    # Included, a file finds its neighbours and has its own name in messages.
    text = _include(job.path) if job.path else job.text or ""

    ambient = environment_options()
    search_dirs = job.options.include_dirs() + ambient.include_dirs() + [
        folder for name in ("CPATH", "CPLUS_INCLUDE_PATH")
        for folder in os.environ.get(name, "").split(os.pathsep) if os.path.isabs(folder)]
    other_headers = bool(search_dirs or toolkit.adds_includes or any(
        given.has("-include", "-Xcompiler") for given in (job.options, ambient)))
    track = other_headers or jobs.may_include(text)
    recordable = not _hides_what_it_reads(job.options, ambient)
    source = jobs.body(job, text) + probes
    definitions = job.options.values("-D") + ambient.values("-D")
    is_lean = may_be_lean and not (other_headers or job.headers)
    spared = lean.for_nvcc(source, definitions) if is_lean else []

    with process.scratch(keep) as folder:
        process.write_file(folder, "kernel.cu", jobs.encode(source))
        arguments, links = _arguments(job, folder)
        command = [toolkit.path, f"--{job.output}", *arguments, *spared]
        command += ["-rdc=true"]*job.options.relocatable + ["-dlto"]*job.options.lto
        if job.output == "fatbin" and not any(map(_COMPRESSION.search, arguments)):
            command += ["-Xfatbin", "-compress=false"]
        command += _listing_options(job, text, toolkit) if track and recordable else []
        command += ["--keep"]*keep + ["kernel.cu"]

        start = time.time_ns()
        status, stdout, stderr = process.run(command, folder)
        data = process.read_file(folder, f"kernel.{job.output}")
        listing = os.fsdecode(process.read_file(folder, "kernel.d"))

    stdout, stderr = (_real_names(text, links) for text in (stdout, stderr))
    if status or not data:
        reason = "" if status else ": it reported success, but wrote no code"
        raise CompileError(reason + f" (see {folder})"*keep, command, stdout, stderr)

    read = None
    if recordable and (listing or not track):
        headers = _outside(folder, [_real_names(p, links) for p in read_dependency_file(listing)])
        system_dirs = [*toolkit.include_dirs, *_HOST_INCLUDE_DIRS]
        read = depends.of_compile(
            [*jobs.in_memory(job), *map(jobs.encode, ambient.values("-D"))],
            headers, [*search_dirs, jobs.INCLUDE_DIR, *system_dirs], system_dirs, start)
    return Output(data, stdout + stderr, variables, read)


def _outside(folder: str, paths: list[str]) -> list[str]:
    """Return those of the *paths*, which start at *folder*, that lead out of it."""
    paths = [path if os.path.isabs(path) else os.path.normpath(os.path.join(folder, path))
             for path in paths]
    return [path for path in paths if not path.startswith(folder + os.sep)]


def _hides_what_it_reads(*given: Options) -> bool:
    """Whether the options name files that we do not read, or spoil the list of headers."""
    return any(each.has("-MD", "-MMD") or any(
        re.search(r"(^|[ ,])(@|-P\b|-M)|-optf|--options-file", value)
        for value in each.values("-Xcompiler", "-Xptxas")) for each in given)


def _real_names(text: str, links: dict[str, str]) -> str:
    return re.sub(r"(?m)^include\d+(?=/)", lambda found: links.get(found[0], found[0]),
                  re.sub(r"(?m)^headers/", "", text))


def read_dependency_file(text: str) -> list[str]:
    """Return the paths in a make rule. gcc escapes more than spaces, and nvcc does not."""
    rule = re.sub(r"\\\r?\n", " ", text).partition("\n")[0].partition(": ")[2]
    if text.startswith("make:"):
        rule = rule.replace("$$", "$").replace("\\#", "#")
    return [path.replace("\\ ", " ") for path in re.findall(r"(?:\\ |[^ \r])+", rule)]
