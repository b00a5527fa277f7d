"""Runs git for the series tools, with none of the user's settings that would change a patch."""
from __future__ import annotations

import os
import re
import subprocess
from typing import TYPE_CHECKING

from tools import ROOT, ToolError, patches, tree


if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

    from tools.release import File


def attempt(folder: Path, *arguments: str, stdin: bytes = b""
            ) -> subprocess.CompletedProcess[bytes]:
    variables = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *arguments], cwd=folder, input=stdin, env=variables,
                          capture_output=True, check=False)


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    """Return what git prints, and stop if it fails."""
    done = attempt(folder, *arguments, stdin=stdin)
    if done.returncode:
        said = (done.stdout + done.stderr).decode("utf-8", "replace")
        raise ToolError(f"'git {arguments[0]}' failed in {folder}:\n{said}")
    return done.stdout.decode("utf-8").strip()


def identity() -> tuple[str, str] | None:
    """Return the name and address that the user has set for commits in our own repository."""
    done = subprocess.run(["git", "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"],
                          cwd=ROOT, capture_output=True, check=False)
    match = re.match(r"(.+) <(.+)>", done.stdout.decode("utf-8"))
    return (match[1], match[2]) if match else None


def create(folder: Path) -> None:
    """Start an empty repository that commits under the user's name."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet")
    author, address = identity() or ("unknown", "unknown@example.invalid")
    for name, value in {"user.name": author, "user.email": address, "core.autocrlf": "false",
                        "gc.auto": "0"}.items():
        git(folder, "config", name, value)


def commit(folder: Path, files: Mapping[str, File], message: str) -> None:
    """Write and commit the *files*, also those that upstream's ``.gitignore`` names."""
    tree.write(files, folder)
    git(folder, "update-index", "--add", "-z", "--stdin", stdin="\0".join(files).encode("utf-8"))
    git(folder, "commit", "--quiet", "--no-verify", "--message", message)


def am(folder: Path, names: Sequence[str], *options: str) -> None:
    """Commit the patches with these paths below ``patches/``."""
    if names:
        git(folder, "am", "--quiet", "--whitespace=nowarn", *options,
            *(str(patches.FOLDER / name) for name in names))
