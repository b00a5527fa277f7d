"""Work on the patch series: ``python -m tools.series COMMAND``."""
from __future__ import annotations

import argparse
from pathlib import Path

from tools import BUILD, consistency, export, worktree
from tools.onto import Checkout


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.series", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "assemble", help="create build/tree, with one commit per patch"
    ).add_argument("--force", action="store_true", help="discard unsaved work there")
    commands.add_parser("refresh", help="rewrite patches/ from the commits of build/tree")
    commands.add_parser(
        "check", help="check that each request applies, and all give the tree that pip builds")
    commands.add_parser(
        "pin", help="move to another PyCUDA release, and rebase the series").add_argument("version")
    commands.add_parser("list", help="show the requests, with their sizes and what they need")
    exporter = commands.add_parser("export", help="write the series, or a request, for 'git am'")
    exporter.add_argument("--request", metavar="NAME", help="write only this request")
    exporter.add_argument("--without", metavar="NAME", action="append", default=[],
                          help="leave out this request, and those that need it")
    exporter.add_argument("--output", type=Path, default=BUILD / "export", metavar="DIR")
    exporter.add_argument("--onto", type=Path, metavar="CHECKOUT",
                          help="an upstream checkout to export against; it is left unchanged")
    exporter.add_argument("--ours", action="store_true",
                          help="in a conflict, drop that checkout's changes to the file")
    exporter.add_argument("--check", nargs="?", choices=["each", "last"], const="each",
                          help="lint every patch, and build and test after each (the default), "
                          "or only after the last")
    args = parser.parse_args()

    if args.command == "assemble":
        worktree.assemble(args.force)
    elif args.command == "refresh":
        worktree.refresh()
    elif args.command == "check":
        consistency.check()
    elif args.command == "list":
        export.list_requests()
    elif args.command == "pin":
        worktree.move_pin(args.version)
    else:
        if args.ours and not args.onto:
            exporter.error("--ours needs --onto")
        checkout = Checkout(args.onto, args.ours) if args.onto else None
        export.export(args.output.resolve(), args.request, args.without, checkout, args.check)


if __name__ == "__main__":
    main()
