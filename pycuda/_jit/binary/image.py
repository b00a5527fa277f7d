"""One type for all compiled code, known by its content and checked before anything runs on it."""
from __future__ import annotations

import codecs
import re
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pycuda._errors import InputError
from pycuda._jit.base.arch import Arch, Version
from pycuda._jit.base.log import NO_HOST_LIBRARY
from pycuda._jit.binary import coff, elf, fatbin


#: What a compiled input can be.
CodeKind = Literal["cubin", "ptx", "ltoir", "fatbin", "object", "archive"]

MAX_SIZE = 2 << 30

#: The section of a host object in which ``nvcc -dc`` puts device code.
DEVICE_SECTION = "__nv_relfatbin"

UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_LTOIR_MAGIC = b"\xed\x43\x4e\x7f"
_ARCHIVE_MAGIC = b"!<arch>\n"
_LLVM_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_LTOIR_OFFSETS = struct.Struct("<16xII")  # of the end of the header's tags, and of the code
_LTOIR_NOTE = re.compile(rb"pycuda ([af]?) (.*?)\0")
_MATH_SETTING = re.compile(rb"-(?:ftz|prec_div|prec_sqrt|fmad)=\d ")
_COMPILE_ONLY = b"--compile-only "
_PTX_NOISE = re.compile(rb'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_PTX_START = re.compile(
    rb"\s*\.version\s+(\d{1,3})\.(\d{1,3})\s+\.target\s+(?:sm|compute)_(\d{2,4})([af]?)")

# PTX x.y came with CUDA (x + 4).y, apart from these.
_CUDA_OF_PTX = {(8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9)}
# The minor version of the LTO-IR that CUDA 13.0 writes. That of 12.9 is one less.
_LTOIR_OF_CUDA_13 = 0x41


class Code(NamedTuple):
    """A unit or a finished image, with what its headers say about it."""

    kind: CodeKind
    data: bytes
    label: str  # what messages call it
    #: The kinds of code inside, and what each is for. Empty where that cannot be read.
    pieces: tuple[tuple[fatbin.PieceKind, Arch], ...] = ()
    #: Whether it is known to be an unlinked unit (True) or a finished image (False).
    relocatable: bool | None = None
    #: The oldest CUDA version that can take it, as far as it says.
    toolkit: Version = (0, 0)
    #: The floating-point settings that its LTO-IR says it was compiled with, each set of them once.
    math: tuple[str, ...] = ()

    @property
    def arch_names(self) -> str:
        return ", ".join(dict.fromkeys(str(arch) for _, arch in self.pieces))


def identify(data: bytes, label: str) -> Code:
    """Check *data*, and raise :exc:`InputError` if it is not whole compiled code."""
    try:
        if not data:
            raise ValueError("it is empty")
        if len(data) > MAX_SIZE:
            raise ValueError(f"it is larger than the limit of {MAX_SIZE >> 30} GiB")
        if data.startswith(UTF16_BOMS):
            raise ValueError("it is text in UTF-16. Save it as UTF-8")
        if data.startswith(_LLVM_MAGICS):
            raise ValueError(
                "it is LLVM bitcode, which NVIDIA's linkers do not read. Pass the library as "
                "LTO-IR, PTX or a static library. Clang and llc can turn bitcode into PTX")
        if data.startswith(fatbin.MAGIC):
            return _fatbin(data, label)
        if data.startswith(_LTOIR_MAGIC):
            return _ltoir(data, label)
        if data.startswith(_ARCHIVE_MAGIC):
            return _archive(data, label)
        if data.startswith((elf.MAGIC, *coff.MAGICS)):
            return _object_or_cubin(data, label)
        return _ptx(data, label)
    except ValueError as error:
        raise InputError(f"{label} cannot be used: {error}.") from None


def _no_device_code(data: bytes) -> ValueError:
    if b".nv_fatbin" in data:
        return ValueError("its device code is not relocatable. Build it with 'nvcc -dc'")
    return ValueError(f"it holds no device code. {NO_HOST_LIBRARY.removesuffix('.')}")


def _object_or_cubin(data: bytes, label: str) -> Code:
    if data.startswith(coff.MAGICS):
        embedded = coff.contents(data, DEVICE_SECTION)
    else:
        file = elf.Elf(data)
        if file.machine == elf.MACHINE_CUDA:
            return Code("cubin", data, label, (("cubin", _cubin_arch(file)),),
                        file.type == elf.RELOCATABLE, _cubin_toolkit(file))
        embedded = file.contents(DEVICE_SECTION) if file.type == elf.RELOCATABLE else b""
    if not embedded:
        raise _no_device_code(data)
    return _fatbin(embedded, label)._replace(kind="object", data=data, relocatable=True)


def _cubin_arch(file: elf.Elf) -> Arch:
    if file.abi < 8:
        return Arch(file.flags & 0xff, "a" if file.flags & 0x800 else "")
    specific = file.contents(".nv.compat").startswith(b"\x02\x09\x01") or file.flags & 0x8
    return Arch(file.flags >> 8 & 0xff, "a" if specific else "")


def _cubin_toolkit(file: elf.Elf) -> Version:
    if file.abi < 8:
        return divmod(int(file.version), 10)
    if note := file.contents(".note.nv.cuinfo"):
        return divmod(int.from_bytes(note[28:30], "little"), 10)
    # CUDA 12, from sm_100 on, has it only in the description of the tool that wrote the file.
    release = re.search(rb"release (\d+)\.(\d+)", file.contents(".note.nv.tkinfo"))
    return (int(release[1]), int(release[2])) if release else (0, 0)


def _fatbin(data: bytes, label: str) -> Code:
    entries = fatbin.read(data)
    inside = [identify(entry.data, f"its {entry.kind} for {entry.arch}")
              for entry in entries if not entry.compressed]
    states = [code.relocatable for code in inside if code.relocatable is not None]
    if any(entry.kind == "ltoir" or entry.settings.startswith(_COMPILE_ONLY) for entry in entries):
        states.append(True)
    toolkits = [code.toolkit for code in inside]
    toolkits += [cuda_of_ptx(entry.version) for entry in entries
                 if entry.compressed and entry.kind == "ptx"]
    math = {b"".join(_MATH_SETTING.findall(entry.settings)).decode()
            for entry in entries if entry.kind == "ltoir"} - {""}
    return Code("fatbin", data, label, tuple((entry.kind, entry.arch) for entry in entries),
                any(states) if states else None, min(toolkits, default=(0, 0)), tuple(math))


def _ltoir(data: bytes, label: str) -> Code:
    # Only the header is readable, and it holds no length.
    if len(data) < 64:
        raise ValueError("it is truncated")
    tags_end, code_at = _LTOIR_OFFSETS.unpack_from(data)
    tags = dict(struct.iter_unpack("<HH", data[24:min(tags_end, len(data)) & ~3]))
    note = _LTOIR_NOTE.search(data, tags_end, code_at)
    suffix = note[1].decode() if note else "a" if tags.get(0x20) else ""
    arch = Arch(tags.get(1, 0) // 10, suffix, virtual=True)
    return Code("ltoir", data, label, (("ltoir", arch),) if arch.number else (), True,
                _cuda_of_ltoir((data[4], data[5])), (note[2].decode("latin-1"),) if note else ())


def with_note(ltoir: bytes, suffix: str, math: str) -> bytes:
    """Record in *ltoir* what a link has to know, and compilers leave out.

    That is the *suffix* of its architecture, and its *math* settings. They go between the header
    and the code, where NVIDIA's tools skip them.
    """
    tags_end, code_at = _LTOIR_OFFSETS.unpack_from(ltoir)
    note = f"pycuda {suffix} {math}".encode().ljust(64, b"\0")
    return b"".join([ltoir[:16], struct.pack("<II", tags_end, code_at + len(note)),
                     ltoir[24:code_at], note, ltoir[code_at:]])


def _cuda_of_ltoir(version: Version) -> Version:
    if version >= (1, _LTOIR_OF_CUDA_13):
        return 13, 0
    return (12, 0) if version == (1, _LTOIR_OF_CUDA_13 - 1) else (0, 0)


def _members(archive: bytes) -> Iterator[bytes]:
    at = len(_ARCHIVE_MAGIC)
    while at < len(archive):
        header, start = archive[at:at + 60], at + 60
        if header[58:] != b"`\n" or not header[48:58].strip().isdigit():
            raise ValueError("it is a damaged or truncated archive")
        end = start + int(header[48:58])
        if end > len(archive):
            raise ValueError("it is truncated")
        if header[:16].strip() not in (b"/", b"//", b"/SYM64/"):  # the archive's own tables
            yield archive[start:end]
        at = end + end % 2


def _archive(data: bytes, label: str) -> Code:
    objects = [_object_or_cubin(member, label) for member in _members(data)
               if DEVICE_SECTION.encode() in member]
    if not objects:
        raise _no_device_code(data)
    pieces = dict.fromkeys(piece for member in objects for piece in member.pieces)
    return Code("archive", data, label, tuple(pieces), True, max(o.toolkit for o in objects),
                tuple({math for member in objects for math in member.math}))


def ptx_statements(data: bytes) -> bytes:
    """Return PTX without its comments, strings and padding."""
    return _PTX_NOISE.sub(b" ", data.rstrip(b"\0").removeprefix(codecs.BOM_UTF8))


def _ptx(data: bytes, label: str) -> Code:
    text = ptx_statements(data)
    start = _PTX_START.match(text)
    if not start or b"\0" in text:
        raise ValueError("it is not PTX, a cubin, a fatbin, an object, an archive or LTO-IR. "
                         "Source text goes in a str, or in a file with a name such as x.cu")
    last = text.rstrip().rpartition(b"\n")[2].strip()
    ends_whole = last.endswith((b"}", b";")) or last.startswith(
        (b".file", b".address", b".target", b".section"))
    if text.count(b"{") != text.count(b"}") or not ends_whole:
        raise ValueError("it is truncated")
    arch = Arch(int(start[3]), start[4].decode(), virtual=True)
    return Code("ptx", data.removeprefix(codecs.BOM_UTF8), label, (("ptx", arch),),
                toolkit=cuda_of_ptx((int(start[1]), int(start[2]))))


def cuda_of_ptx(version: Version) -> Version:
    """Return the first CUDA version whose driver and linkers take this *version* of PTX."""
    return _CUDA_OF_PTX.get(version, (version[0] + 4, version[1]))


def as_entry(code: Code, arch: Arch) -> fatbin.Entry:
    """Prepare a cubin, PTX or LTO-IR, built for *arch*, for :func:`fatbin.write`."""
    if code.kind == "cubin":
        file = elf.Elf(code.data)
        needs = b"\0" + file.contents(".nv.compat") if arch.number >= 100 else b""
        return fatbin.Entry("cubin", arch, (1, file.abi), code.data, needs)
    if code.kind == "ptx":
        major, minor, *_ = _PTX_START.findall(ptx_statements(code.data))[0]
        return fatbin.Entry("ptx", arch, (int(major), int(minor)), code.data,
                            _COMPILE_ONLY if code.relocatable else b"")
    return fatbin.Entry("ltoir", arch, (code.data[4], code.data[5]), code.data,
                        "".join(code.math).encode())
