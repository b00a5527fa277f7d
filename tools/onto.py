"""Moves the series' commits from the release onto a checkout of upstream's repository."""
from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tools import ToolError, git


if TYPE_CHECKING:
    from collections.abc import Collection
    from pathlib import Path

    from tools.patches import Patch


class Checkout(NamedTuple):
    path: Path
    ours: bool  # in any conflict, take the patch's form of the file


def check(checkout: Checkout, released: Collection[str]) -> None:
    """Refuse all but the top of a repository that has committed some of the *released* files."""
    path = checkout.path
    if not (path / ".git").exists():
        raise ToolError(f"{path} is not the top folder of a git checkout.")
    committed = git.attempt(path, "ls-tree", "-r", "--name-only", "HEAD").stdout.decode("utf-8")
    # Any project may have a setup.py or a README, so only the package's files count.
    if not any(name.startswith("pycuda/") and name in released for name in committed.splitlines()):
        raise ToolError(f"{path} is not a checkout of upstream's PyCUDA.")
    if git.lines(path, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"):
        print(f"Note: {path} has uncommitted changes. The export is for its last commit.")


def clone(checkout: Checkout, folder: Path) -> set[str]:
    """Copy the checkout to *folder*, and return the subjects of its commits."""
    git.git(folder.parent, "clone", "--quiet", "--no-tags", "--config=core.autocrlf=false",
            str(checkout.path.resolve()), str(folder))
    git.configure(folder)
    git.git(folder, "tag", "upstream")
    return set(git.git(folder, "log", "--format=%s").decode("utf-8", "replace").splitlines())


def pick(checkout: Checkout, folder: Path, patch: Patch, commit: str) -> bool:
    """Add *commit* to *folder*. Return False if that changes nothing.

    A file with a conflict is taken whole from the patch, because a mix of both sides need not
    run. That drops upstream's changes to it, so the patch has to say that it covers them.
    """
    picked = git.attempt(folder, "cherry-pick", "--no-commit", commit)
    conflicts = git.lines(folder, "diff", "--name-only", "--diff-filter=U")
    if picked.returncode and not conflicts:
        raise ToolError(f"git cannot apply '{patch.subject}':\n{picked.stderr.decode('utf-8')}")

    for path in conflicts:
        field = f"{path} {_upstream_version(folder, path)}"
        if field not in patch.values("Replaces"):
            if not checkout.ours:
                raise ToolError(
                    f"'{patch.subject}' conflicts with {checkout.path} in {path}. Make upstream's "
                    f"changes to that file in the patch too, and add 'Replaces: {field}' to its "
                    "message. Or pass --ours to drop them.")
            print(f"{patch.subject}: dropping upstream's changes to {path}")
        git.git(folder, "checkout", commit, "--", path)

    if not git.lines(folder, "diff", "--cached", "--name-only"):
        return False
    git.git(folder, "commit", "--quiet", "--no-verify", "--cleanup=whitespace",
            f"--reuse-message={commit}")
    return True


def _upstream_version(folder: Path, path: str) -> str:
    """Return the start of git's hash of the file in the checkout."""
    found = git.attempt(folder, "rev-parse", "--verify", f"upstream:{path}")
    return found.stdout.decode("ascii")[:12] or "removed"
