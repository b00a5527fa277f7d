"""The files in ``patches/``: reading, writing and applying them, without ``patch`` or git.

A patch is a commit message, a line ``---`` and a git diff, which may be empty. Each
``New-file:`` line of the message names one of our own files that belongs to it.
"""
from __future__ import annotations

import io
import re
from typing import TYPE_CHECKING, NamedTuple

from tools import ROOT, ToolError
from tools.release import File


if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

FOLDER = ROOT / "patches"

_NEW_FILE = re.compile(r"^New-file: (.+)\n?", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@.*\n", re.MULTILINE)


class Patch(NamedTuple):
    message: str
    diff: bytes

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def name(self) -> str:
        return "-".join(re.findall(r"[a-z0-9]+", self.subject.lower())) + ".patch"

    @property
    def new_files(self) -> list[str]:
        return _NEW_FILE.findall(self.message)

    @property
    def upstream_message(self) -> str:
        return _NEW_FILE.sub("", self.message).strip() + "\n"


def load(folder: Path = FOLDER) -> list[Patch]:
    patches = []
    for name in (folder / "series").read_text(encoding="utf-8").split():
        if not (folder / name).is_file():
            raise ToolError(f"patches/series lists {name}, which does not exist.")
        message, _, diff = (folder / name).read_bytes().partition(b"\n---\n")
        patches.append(Patch(message.decode("utf-8").strip(), diff))
    return patches


def save(patches: Sequence[Patch], folder: Path = FOLDER) -> None:
    names = [patch.name for patch in patches]
    if len(set(names)) != len(names):
        raise ToolError("two commits have the same subject. Squash them, or reword one.")
    for old in folder.glob("*.patch"):
        old.unlink()
    for patch in patches:
        (folder / patch.name).write_bytes(patch.message.encode("utf-8") + b"\n---\n" + patch.diff)
    (folder / "series").write_bytes("".join(f"{name}\n" for name in names).encode("utf-8"))


def apply(patch: Patch, files: dict[str, File]) -> list[str]:
    """Change *files*, with no fuzz and no offset. Return the paths that changed."""
    changed = []
    before, *sections = re.split(rb"^diff --git .*\n", patch.diff, flags=re.MULTILINE)
    if before.strip():
        raise ToolError(f"{patch.name} does not apply: it is not a git diff.")
    for section in sections:
        header, *hunks = _HUNK.split(section)
        edit = re.search(rb"^--- a/(.+?)\t?\n\+\+\+ b/\1\t?\n", header, re.MULTILINE)
        path = edit[1].decode("utf-8") if edit else ""
        if path not in files:
            raise ToolError(
                f"{patch.name} does not apply: a patch may only edit the text of a file of the "
                f"release, and this part does not:\n{header.decode('utf-8', 'replace')}")

        old = io.BytesIO(files[path].data).readlines()
        new: list[bytes] = []
        done = 0
        for line, count, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
            start = int(line) - (count != b"0")
            removed, added = _sides(body)
            if (start < done or len(removed) != int(count or 1)
                    or old[start:start + len(removed)] != removed):
                raise ToolError(f"{patch.name} does not apply to {path} at line {int(line)}.")
            new += old[done:start] + added
            done = start + len(removed)
        files[path] = File(b"".join(new + old[done:]), files[path].executable)
        changed.append(path)
    return changed


def _sides(hunk: bytes) -> tuple[list[bytes], list[bytes]]:
    """Return a hunk's lines before and after the change."""
    lines: list[bytes] = []
    for line in io.BytesIO(hunk):
        if line.startswith(b"\\"):  # "No newline at end of file"
            lines[-1] = lines[-1][:-1]
        else:
            lines.append(line)
    return ([line[1:] for line in lines if not line.startswith(b"+")],
            [line[1:] for line in lines if not line.startswith(b"-")])
