"""Exports the series for upstream: ordinary commits, with our new files folded in."""
from __future__ import annotations

import tempfile
from pathlib import Path

from tools import ToolError, git, patches, release, stepwise, tree, worktree


COVER_LETTER = patches.FOLDER / "cover-letter.txt"


def _commit_series(folder: Path) -> None:
    worktree.check_new_files()
    files, ours = release.read(release.tarball()), tree.our_files()
    git.create(folder, files)
    for patch in patches.load():
        changed = {path: files[path] for path in patches.apply(patch, files)}
        git.commit(folder, changed | {path: ours[path] for path in patch.new_files},
                   patch.upstream_message)


def _replay(series: Path, checkout: Path, folder: Path, ours: bool) -> None:
    """Clone *checkout* to *folder*, and merge each commit of *series* into that."""
    git.git(series, "clone", "--quiet", "--no-tags", "--config=core.autocrlf=false",
            str(checkout.resolve()), str(folder))
    git.configure(folder)
    git.git(folder, "tag", git.BASE)
    git.git(folder, "fetch", "--quiet", "--no-tags", str(series), "HEAD")
    for line in git.lines(series, "log", "--reverse", "--format=%H %s", f"{git.BASE}.."):
        commit, _, subject = line.partition(" ")
        if not git.attempt(folder, "cherry-pick", commit).returncode:
            continue
        conflicts = ", ".join(git.lines(folder, "diff", "--name-only", "--diff-filter=U"))
        git.git(folder, "cherry-pick", "--abort")
        if not conflicts:
            print(f"{subject}: upstream has this already, so it is left out")
        elif ours:
            print(f"{subject}: taking the patch's side of the conflicts in {conflicts}")
            git.git(folder, "cherry-pick", "--strategy-option=theirs", commit)
        else:
            raise ToolError(f"'{subject}' conflicts with {checkout} in {conflicts}. Pass --ours "
                            "to take the patch's side of each conflict, and --check to test that.")


def _write(folder: Path, output: Path) -> list[Path]:
    """Write the commits of *folder* as mail, and leave it at what ``git am`` makes of that."""
    output.mkdir(parents=True, exist_ok=True)
    for old in output.glob("[0-9][0-9][0-9][0-9]-*.patch"):
        old.unlink()
    git.git(folder, "format-patch", "--cover-letter", "--no-signature", "--patience",
            "--output-directory", str(output), git.BASE)
    template, *mails = sorted(output.glob("[0-9][0-9][0-9][0-9]-*.patch"))
    subject, _, text = COVER_LETTER.read_bytes().partition(b"\n\n")
    template.with_suffix(".txt").write_bytes(
        template.read_bytes().replace(b"*** SUBJECT HERE ***", subject)
        .replace(b"*** BLURB HERE ***", text.strip()))
    template.unlink()  # so that 'git am *.patch' works

    git.git(folder, "reset", "--quiet", "--hard", git.BASE)
    git.git(folder, "am", "--quiet", *map(str, mails))
    return mails


def export(output: Path, onto: Path | None, ours: bool, check: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "series")
        _commit_series(folder)
        if onto:
            _replay(folder, onto, Path(scratch, "onto"), ours)
            folder = Path(scratch, "onto")
        print(f"Wrote {len(_write(folder, output))} patches and a cover letter to {output}.")
        if check:
            stepwise.check(folder)


def check_tree() -> None:
    """Check that ``git am`` of the export gives exactly the tree that ``pip install`` builds."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "series")
        _commit_series(folder)
        count = len(_write(folder, Path(scratch, "mail")))
        found = {name: (folder / name).read_bytes()
                 for name in git.git(folder, "ls-files", "-z").decode("utf-8").split("\0") if name}
    built = {name: file.data for name, file in tree.assemble().items()}
    if differing := sorted(n for n in found.keys() | built.keys() if found.get(n) != built.get(n)):
        raise ToolError(f"the export and the build differ in {', '.join(differing)}.")
    print(f"All {count} patches apply without fuzz, and export to the tree that pip builds.")
