"""``build/tree``: the release as a git repository with one commit per patch, to edit in.

The tag ``release`` marks the release, and ``sent`` the last patch of ``patches/upstream/``.
"""
from __future__ import annotations

import hashlib
import json
import shutil
from pathlib import Path

from tools import BUILD, ROOT, ToolError, git, patches, release, tree


TREE = BUILD / "tree"
_SYNCED = TREE / ".git" / "synced-series"


def _digest() -> str:
    """Return a hash of the series as ``patches/`` has it."""
    contents = [(patches.FOLDER / name).read_bytes() for name in patches.series()]
    return hashlib.sha256(repr([release.pinned(), contents]).encode()).hexdigest()


def _mark_synced() -> None:
    _SYNCED.write_text(f"{git.git(TREE, 'rev-parse', 'HEAD')} {_digest()}")


def _uncommitted() -> bool:
    return bool(git.git(TREE, "status", "--porcelain")) or any(TREE.glob(".git/rebase-*"))


def has_unsaved_work() -> bool:
    return _SYNCED.exists() and (
        _uncommitted() or git.git(TREE, "rev-parse", "HEAD") not in _SYNCED.read_text())


def assemble(force: bool = False) -> None:
    """Create the tree from ``patches/``."""
    if not force and has_unsaved_work():
        raise ToolError(f"{TREE} has work that is not in patches/. Commit it there and run "
                        "'refresh', or pass --force to discard it.")
    shutil.rmtree(TREE, ignore_errors=True)
    sent, own = patches.parts()
    git.create(TREE)
    git.commit(TREE, release.read(release.tarball()), "PyCUDA source release")
    git.git(TREE, "tag", "release")
    git.am(TREE, sent)
    git.git(TREE, "tag", "sent")
    _mark_synced()  # so that a conflict below can be resolved with git, and then refreshed
    git.am(TREE, own, "--3way")
    _mark_synced()
    _link_our_files()


def _link_our_files() -> None:
    """Show our own files in the tree, which makes its Python importable as it stands."""
    ours = tree.our_files()
    (TREE / ".git" / "info").mkdir(exist_ok=True)
    (TREE / ".git" / "info" / "exclude").write_text(
        "".join(f"/{name}\n" for name in ours), encoding="utf-8")
    for folder in tree.OUR_FOLDERS:
        for path in (TREE / folder).rglob("*"):
            if path.is_symlink():
                path.unlink()
    for name in ours:
        (TREE / name).parent.mkdir(parents=True, exist_ok=True)
        (TREE / name).symlink_to(ROOT / name)


def refresh() -> None:
    """Rewrite ``patches/fork/`` from the tree's commits after ``sent``."""
    if not _SYNCED.exists():
        raise ToolError(f"{TREE} does not exist. Run 'assemble' first.")
    if _uncommitted():
        raise ToolError(f"{TREE} has uncommitted changes or an unfinished rebase.")
    if _digest() not in _SYNCED.read_text():
        raise ToolError(f"patches/ changed since {TREE} was assembled, and a refresh would undo "
                        "that. Save your commits with 'git format-patch', and assemble again.")
    if git.attempt(TREE, "merge-base", "--is-ancestor", "sent", "HEAD").returncode:
        raise ToolError("a commit up to the tag 'sent' was changed. The patches in "
                        "patches/upstream/ are edited in a checkout of upstream's main.")

    sent, own = patches.parts()
    for name in own:
        (patches.FOLDER / name).unlink()
    written = git.git(TREE, "format-patch", "--zero-commit", "--abbrev=12", "--no-signature",
                      "--no-numbered", "--no-renames", "--patience",
                      "--output-directory", str(patches.FOLDER / "fork"), "sent")
    patches.write_series([*sent, *(f"fork/{Path(path).name}" for path in written.splitlines())])
    _mark_synced()
    _link_our_files()


def move_pin(version: str) -> None:
    """Pin another release, delete the sent patches that it has, and rebase the others onto it."""
    assemble()
    archive = release.download(version, None)
    old_sent, old_head = git.git(TREE, "rev-parse", "sent", "HEAD").split()
    git.git(TREE, "checkout", "--quiet", "--detach", "release")
    git.git(TREE, "rm", "--quiet", "-r", ".")
    git.commit(TREE, release.read(archive), "PyCUDA source release")
    git.git(TREE, "tag", "--force", "release")
    _SYNCED.unlink()  # so that a failure below leaves nothing to refresh from

    merged = [name for name in patches.sent() if not git.attempt(
        TREE, "apply", "--reverse", "--check", str(patches.FOLDER / name)).returncode]
    kept = [name for name in patches.sent() if name not in merged]
    git.am(TREE, kept)
    git.git(TREE, "tag", "--force", "sent")

    _, own = patches.parts()
    patches.write_series([*kept, *own])
    for name in merged:
        print(f"PyCUDA {version} has patches/{name}, which is deleted.")
        (patches.FOLDER / name).unlink()
    pin = {"version": version, "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    release.PIN.write_text(json.dumps(pin, indent=2) + "\n", encoding="utf-8")
    _mark_synced()

    rebase = git.attempt(TREE, "rebase", "--onto", "sent", old_sent, old_head)
    if rebase.returncode:
        raise ToolError(
            f"the pin is moved, but a patch conflicts:\n{rebase.stdout.decode('utf-8', 'replace')}"
            f"Resolve it in {TREE}, run 'git rebase --continue' there, and then 'refresh'.")
    refresh()
