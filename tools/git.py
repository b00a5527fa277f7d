"""Runs git for the series tools."""
from __future__ import annotations

import subprocess
from typing import TYPE_CHECKING

from tools import ToolError, tree


if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from tools.release import File

BASE = "release"


def attempt(folder: Path, *arguments: str, stdin: bytes = b""
            ) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True,
                          check=False)


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    done = attempt(folder, *arguments, stdin=stdin)
    if done.returncode:
        said = (done.stdout + done.stderr).decode("utf-8", "replace")
        raise ToolError(f"'git {' '.join(arguments)}' failed in {folder}:\n{said}")
    return done.stdout


def lines(folder: Path, *arguments: str) -> list[str]:
    return git(folder, *arguments).decode("utf-8").splitlines()


def configure(folder: Path) -> None:
    """Make a scratch repository independent of the user's settings, except their name."""
    for name, value in {"core.autocrlf": "false", "commit.gpgsign": "false",
                        "tag.gpgsign": "false", "gc.auto": "0"}.items():
        git(folder, "config", name, value)
    if attempt(folder, "var", "GIT_AUTHOR_IDENT").returncode:
        git(folder, "config", "user.name", "PyCUDA fork")
        git(folder, "config", "user.email", "fork@example.invalid")


def commit(folder: Path, files: Mapping[str, File], message: str) -> None:
    tree.write(files, folder)
    if files:
        git(folder, "--literal-pathspecs", "add", "--force", "--pathspec-from-file=-",
            "--pathspec-file-nul", stdin="\0".join(files).encode("utf-8"))
    git(folder, "commit", "--quiet", "--no-verify", "--allow-empty", "--cleanup=whitespace",
        "--file=-", stdin=message.encode("utf-8"))


def create(folder: Path, files: Mapping[str, File]) -> None:
    """Start a repository whose first commit, tagged :data:`BASE`, holds *files*."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet")
    configure(folder)
    commit(folder, files, "PyCUDA source release")
    git(folder, "tag", BASE)
