"""Applies the files of ``git format-patch`` in memory, so that a build needs no git."""
from __future__ import annotations

import io
import re
from typing import NamedTuple

from tools import ROOT, ToolError
from tools.release import File


FOLDER = ROOT / "patches"

_HUNK = re.compile(rb"^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)


class Hunk(NamedTuple):
    line: int  # where it expects to start, from 1, once the hunks before it are applied
    before: list[bytes]
    after: list[bytes]


def series() -> list[str]:
    """Return the patches in order, as paths below ``patches/``."""
    names = (FOLDER / "series").read_text(encoding="utf-8").split()
    for name in names:
        if not (FOLDER / name).is_file():
            raise ToolError(f"patches/series lists {name}, which does not exist.")
    return names


def sent() -> list[str]:
    """Return all that is sent upstream, with the patches that fit only upstream's main."""
    return [f"upstream/{path.name}" for path in sorted(FOLDER.glob("upstream/*.patch"))]


def parts() -> tuple[list[str], list[str]]:
    """Return the series in its two parts: the sent patches, and the fork's own."""
    names, all_sent = series(), sent()
    return ([name for name in names if name in all_sent],
            [name for name in names if name not in all_sent])


def write_series(names: list[str]) -> None:
    (FOLDER / "series").write_bytes("".join(f"{name}\n" for name in names).encode("utf-8"))


def apply(name: str, files: dict[str, File]) -> None:
    """Edit, add and remove *files* as the patch *name* says.

    As with ``git am``, a hunk may have moved, but all of its lines have to match.
    """
    diff = (FOLDER / name).read_bytes().partition(b"\n---\n")[2]
    _statistics, *sections = re.split(rb"^diff --git ", diff, flags=re.MULTILINE)
    try:
        if not sections:
            raise ValueError("it has no git diff after a line '---'")
        for section in sections:
            _apply_to_file(section, files)
    except ValueError as error:
        raise ToolError(f"patches/{name} does not apply: {error}.") from None


def _apply_to_file(section: bytes, files: dict[str, File]) -> None:
    raw_header, *rest = _HUNK.split(section)
    header = raw_header.decode("utf-8", "replace")
    paths = re.match(r"a/(.+) b/\1\n", header)
    if not paths or re.search(r"^(GIT binary patch|Binary files)", header, re.MULTILINE):
        raise ValueError(f"it renames a file, or changes a binary one ({header.splitlines()[0]})")

    path, is_new = paths[1], "\nnew file mode" in header
    if is_new == (path in files):
        raise ValueError(f"{path} {'exists already' if is_new else 'does not exist'}")
    old = files.get(path, File(b""))
    lines = io.BytesIO(old.data).readlines()
    for removed, line, added, body in zip(*(rest[i::4] for i in range(4)), strict=True):
        hunk = _read_hunk(int(line), int(removed or 1), int(added or 1), body)
        start = _find(hunk, lines)
        if start is None:
            raise ValueError(f"{path} does not match its hunk for line {hunk.line}")
        lines[start:start + len(hunk.before)] = hunk.after

    if "\ndeleted file mode" in header:
        del files[path]
    else:
        mode = re.search(r"\nnew (?:file )?mode (\d+)", header)
        files[path] = File(b"".join(lines), mode[1] == "100755" if mode else old.executable)


def _read_hunk(line: int, removed: int, added: int, body: bytes) -> Hunk:
    """Read as many lines as the hunk's header counts. A signature may follow them."""
    hunk = Hunk(line, [], [])
    for text in io.BytesIO(re.sub(rb"\n\\ .*\n", b"\0\n", body)):  # "\ No newline at end of file"
        if (len(hunk.before), len(hunk.after)) == (removed, added):
            break
        if text.startswith((b" ", b"-")):
            hunk.before.append(text[1:].removesuffix(b"\0\n"))
        if text.startswith((b" ", b"+")):
            hunk.after.append(text[1:].removesuffix(b"\0\n"))
    if (len(hunk.before), len(hunk.after)) != (removed, added):
        raise ValueError(f"its hunk for line {line} is damaged")
    return hunk


def _find(hunk: Hunk, lines: list[bytes]) -> int | None:
    """Return the index of the match that is nearest to the hunk's line, the later of two."""
    size = len(hunk.before)
    matches = [i for i in range(len(lines) - size + 1) if lines[i:i + size] == hunk.before]
    return min(matches, key=lambda i: (abs(i + 1 - hunk.line), -i), default=None)
