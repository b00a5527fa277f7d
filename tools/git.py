"""Runs git for the series tools."""
from __future__ import annotations

import re
import subprocess
from typing import TYPE_CHECKING

from tools import ROOT, ToolError, tree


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


def identity() -> tuple[str, str] | None:
    """Return the name and address that the user has set for commits in our own repository."""
    done = attempt(ROOT, "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
    match = re.match(r"(.+) <(.+)>", done.stdout.decode("utf-8"))
    return (match[1], match[2]) if match else None


def configure(folder: Path) -> None:
    """Make a scratch repository independent of the user's settings, except their name."""
    author, address = identity() or ("unknown", "unknown@example.invalid")
    for name, value in {"user.name": author, "user.email": address,
                        "core.autocrlf": "false", "commit.gpgsign": "false",
                        "tag.gpgsign": "false", "gc.auto": "0"}.items():
        git(folder, "config", name, value)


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
