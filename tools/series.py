"""Work on the patch series: ``python -m tools.series COMMAND``."""
from __future__ import annotations

import argparse
from pathlib import Path

from tools import BUILD, export, worktree


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.series", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "assemble", help="create build/tree, with one commit per patch"
    ).add_argument("--force", action="store_true", help="discard unsaved work there")
    commands.add_parser("refresh", help="rewrite patches/ from the commits of build/tree")
    commands.add_parser(
        "check", help="check that the series applies, and exports to the tree that pip builds")
    commands.add_parser(
        "pin", help="move to another PyCUDA release, and rebase the series").add_argument("version")
    exporter = commands.add_parser("export", help="write the series for 'git am'")
    exporter.add_argument("--output", type=Path, default=BUILD / "export", metavar="DIR")
    exporter.add_argument("--onto", type=Path, metavar="CHECKOUT",
                          help="an upstream checkout to export against; it is left unchanged")
    exporter.add_argument("--ours", action="store_true",
                          help="where that checkout changed lines that a patch rewrites, "
                          "take the patch's")
    exporter.add_argument("--check", action="store_true",
                          help="build, lint and test after every patch")
    args = parser.parse_args()

    if args.command == "assemble":
        worktree.assemble(args.force)
    elif args.command == "refresh":
        worktree.refresh()
    elif args.command == "check":
        export.check_tree()
    elif args.command == "pin":
        worktree.move_pin(args.version)
    else:
        export.export(args.output.resolve(), args.onto, args.ours, args.check)


if __name__ == "__main__":
    main()
