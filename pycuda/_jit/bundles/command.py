"""``python -m pycuda.compiler bundle``, and the lines about bundles in ``info``."""
from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pycuda._jit.base.arch import Arch, parse_arch
from pycuda._jit.base.settings import Settings
from pycuda._jit.bundles import active, archive
from pycuda._jit.bundles.archive import Archive, BundleError, Record
from pycuda._jit.bundles.spool import Spool, identity
from pycuda._jit.cache import lock


_KINDS = {"image": "module", "instance": "template instance", "toolkit data": "toolkit file"}
_ZIP_START = b"PK"


def _archs(text: str) -> list[Arch]:
    found = []
    for name in text.split(","):
        arch = parse_arch(name.strip())
        if not arch:
            raise argparse.ArgumentTypeError(
                f"{name!r} is not an architecture, such as sm_90 or compute_75")
        found.append(arch)
    return found


def _start_of_program(arguments: Sequence[str]) -> int:
    """Return the index of the program. All that follows is its own, even ``--arch``."""
    has_file = False
    for index, word in enumerate(arguments):
        is_plain = not word.startswith("-") and (index == 0 or arguments[index - 1] != "--arch")
        if word in ("-m", "-c", "--") or (is_plain and has_file):
            return index
        has_file = has_file or is_plain
    return len(arguments)


def _parse(arguments: Sequence[str]) -> tuple[str, list[Arch], list[str]]:
    """Return the bundle's path, the architectures, and the arguments for Python."""
    parser = argparse.ArgumentParser(
        prog="python -m pycuda.compiler bundle", allow_abbrev=False,
        usage="%(prog)s FILE [--arch LIST] (PROGRAM | -m MODULE) [ARGUMENT ...]",
        description="Run a Python program, and add all that it compiles to a bundle. The file is "
        "replaced only if the program ends with status 0.")
    parser.add_argument("file", metavar="FILE", help="the bundle to create or to add to")
    parser.add_argument(
        "--arch", type=_archs, action="extend", default=[], metavar="LIST",
        help="the GPUs to build for, as in sm_80,sm_90,compute_75 (default: the GPU at hand)")
    start = _start_of_program(arguments)
    options, program = parser.parse_args(arguments[:start]), list(arguments[start:])
    if program[:1] == ["--"]:
        del program[0]
    if not program:
        parser.error("name the bundle, and then the program to run or -m MODULE")
    return os.path.abspath(options.file), list(dict.fromkeys(options.arch)), program


def _read(path: str) -> dict[str, list[Record]]:
    """Return what the bundle to add to holds."""
    if not os.path.exists(path):
        return {}
    if os.path.isfile(path):
        with open(path, "rb") as file:
            start = file.read(len(_ZIP_START))
        if not start:
            return {}
        if start != _ZIP_START:
            raise BundleError(f"{path} is not a bundle, and was left as it is. Name the bundle "
                              "first, and then the program.")
    return Archive(path).read_all()


def save(spool: Spool, path: str) -> dict[str, list[Record]]:
    """Add the *spool*'s records to the bundle at *path*, and return all that it then holds."""
    with lock.held(os.path.realpath(path) + ".lock"):  # several commands may add to one file
        entries = _read(path)
        for key, record in spool.records():
            others = [old for old in entries.get(key, []) if identity(old) != identity(record)]
            entries[key] = [record, *others]
        archive.write(path, entries)
    return entries


def _run(program: Sequence[str], folder: str) -> int:
    """Return the program's exit status, as a shell gives it."""
    environment = {**Settings.read().environment, active.RECORDING: folder}
    # The files that the shell opened, such as those of <(command), are for the program.
    with subprocess.Popen([sys.executable, *program], env=environment, close_fds=False) as process:
        # The terminal sends its interrupt to the program as well, which decides what follows.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        status = process.wait()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return 128 - status if status < 0 else status


def _describe(path: str, entries: Mapping[str, Sequence[Record]]) -> str:
    kinds = Counter(_KINDS.get(records[0].facts["question"][0], "other result")
                    for records in entries.values())
    parts = [f"{number} {kind}{'s'*(number > 1)}" for kind, number in kinds.most_common()]
    archs = {parse_arch(name) for records in entries.values() for record in records
             for name in record.facts["gpus"]}
    ordered = sorted(filter(None, archs), key=lambda arch: (arch.virtual, arch))
    for_gpus = f" for {', '.join(map(str, ordered))}" if ordered else ""
    size = os.path.getsize(path)
    size_text = f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"
    return f"{', '.join(parts) or 'nothing'}{for_gpus}, in {size_text}"


def main(arguments: Sequence[str]) -> int:
    """Carry out the command, and return its exit status."""
    path, archs, program = _parse(arguments)
    _read(path)  # these two faults should show before a long run
    if not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
        raise BundleError(f"the bundle {path} cannot be written: its folder is missing or "
                          "read-only.")

    with tempfile.TemporaryDirectory(prefix="pycuda-", ignore_cleanup_errors=True) as folder:
        spool = Spool(folder)
        for arch in archs:
            spool.report("arch", str(arch))
        status = _run(program, folder)
        errors = spool.reports("error")
        for message in spool.reports("warning"):
            print(f"warning: {message}", file=sys.stderr)
        for message in errors:
            print(f"error: {message}", file=sys.stderr)
        if status or errors:
            reason = f"the program ended with status {status}" if status else "it would lack code"
            print(f"{path} was not written, because {reason}.", file=sys.stderr)
            return status or 1

        entries = save(spool, path)
    print(f"{path} holds {_describe(path, entries)}.", file=sys.stderr)
    return 0


def info(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield a line for each bundle in use, which is checked in full."""
    for path in active.paths(settings):
        try:
            bundle = Archive(path)
            with bundle.checking():
                yield "bundle", f"{path} ({_describe(path, bundle.read_all())})"
        except BundleError as error:
            yield "bundle", f"not usable: {error}"
