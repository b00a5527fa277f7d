"""Work on the patch series: ``python -m tools.series COMMAND``."""
from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from tools import ToolError, checkout, environment, git, patches, release, tree, worktree


def check() -> None:
    """Check that ``git am`` makes of the series the same files as a build does."""
    listed = patches.series()
    for path in patches.FOLDER.glob("fork/*.patch"):
        if f"fork/{path.name}" not in listed:
            raise ToolError(f"patches/series does not list fork/{path.name}.")

    files = tree.patched_release()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        git.create(folder)
        git.commit(folder, release.read(release.tarball()), "PyCUDA source release")
        git.am(folder, listed)
        tree.mirror(files, folder)
        if differing := git.git(folder, "status", "--porcelain"):
            raise ToolError(f"a build and 'git am' disagree on:\n{differing}")
    print(f"All {len(listed)} patches of the series apply to the release.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.series", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "assemble", help="create build/tree, with one commit per patch"
    ).add_argument("--force", action="store_true", help="discard unsaved work there")
    commands.add_parser("refresh", help="rewrite patches/fork/ from the commits of build/tree")
    commands.add_parser(
        "check", help="check that the series applies to the release"
    ).add_argument("checkout", type=Path, nargs="?",
                   help="also apply patches/upstream/ to this checkout of upstream, and lint it")
    branch = commands.add_parser("branch", help="add the whole fork to a checkout of upstream")
    branch.add_argument("checkout", type=Path)
    branch.add_argument("--name", default="jit", help="of the new branch (default: jit)")
    commands.add_parser(
        "pin", help="move to another PyCUDA release, and rebase the series").add_argument("version")
    args = parser.parse_args()

    if args.command == "assemble":
        worktree.assemble(args.force)
    elif args.command == "refresh":
        worktree.refresh()
    elif args.command == "check":
        check()
        if args.checkout:
            environment.install_tools()
            checkout.check_sent(args.checkout, environment.PYTHON)
    elif args.command == "branch":
        checkout.add_branch(args.checkout, args.name)
    else:
        worktree.move_pin(args.version)


if __name__ == "__main__":
    main()
