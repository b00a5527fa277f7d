"""The source tree that gets built: the release, the patches and our own files."""
from __future__ import annotations

from typing import TYPE_CHECKING

from tools import ROOT, ToolError, patches, release
from tools.release import File


if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

OUR_FOLDERS = ("pycuda", "src", "test", "doc", "examples")


def our_files() -> dict[str, File]:
    """Return our new files, by their paths in upstream's tree."""
    found = {}
    for folder in OUR_FOLDERS:
        for path in sorted((ROOT / folder).rglob("*")):
            name = path.relative_to(ROOT)
            if path.is_file() and not any(
                    part.startswith((".", "__pycache__")) or part.endswith("~")
                    for part in name.parts):
                found[name.as_posix()] = File(path.read_bytes())
    return found


def patched_release() -> dict[str, File]:
    files = release.read(release.tarball())
    for name in patches.series():
        patches.apply(name, files)
    return files


def assemble() -> dict[str, File]:
    files = patched_release()
    ours = our_files()
    if clashes := sorted(files.keys() & ours.keys()):
        raise ToolError(f"the release or a patch already has {', '.join(clashes)}. "
                        "Change it with a patch.")
    return files | ours


def write(files: Mapping[str, File], folder: Path) -> None:
    """Write the *files* that differ, so that the others keep their times."""
    for name, file in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != file.data:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.data)
            path.chmod(0o755 if file.executable else 0o644)


def mirror(files: Mapping[str, File], folder: Path) -> None:
    """Like :func:`write`, and remove the files of ours that no longer exist."""
    write(files, folder)
    for ours in OUR_FOLDERS:
        for path in (folder / ours).rglob("*"):
            if path.is_file() and path.relative_to(folder).as_posix() not in files:
                path.unlink()
