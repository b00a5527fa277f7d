"""Exports the series, or some of it, for upstream: ordinary commits, with our files folded in."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tools import ToolError, git, merge_requests, onto, stepwise
from tools.subsets import Series


if TYPE_CHECKING:
    from collections.abc import Sequence

    from tools.merge_requests import Letter
    from tools.onto import Checkout
    from tools.patches import Patch

_MAILS = "[0-9][0-9][0-9][0-9]-*.patch"
_LETTER = "0000-cover-letter.txt"
_NOT_CODE = ("test/", "doc/", "examples/")


class Selection(NamedTuple):
    letter: Letter
    needed: list[Patch]  # which upstream has to merge first
    sent: list[Patch]


def select(series: Series, name: str | None, declined: Sequence[str] = ()) -> Selection:
    """Return the request called *name*, or else all that need none of the *declined*."""
    known = merge_requests.load(series.patches)
    chosen = merge_requests.without(known, declined)
    if name is None:
        letter = merge_requests.read_letter()
        contents = "\n".join(f"  {request.name}: {request.letter.subject}" for request in chosen)
        if left_out := [other for other, request in known.items() if request not in chosen]:
            contents += "\n\nLeft out here:\n\n" + "\n".join(f"  {other}" for other in left_out)
        return Selection(letter._replace(text=f"{letter.text}\n\nThe requests:\n\n{contents}"), [],
                         [patch for request in chosen for patch in request.patches])

    request = merge_requests.named(known, name)
    if name in declined:
        raise ToolError(f"{name} is named in both --request and --without.")
    if request not in chosen:
        raise ToolError(f"{name} cannot be merged without {', '.join(declined)}.")
    letter = request.letter
    if letter.needs:
        letter = letter._replace(text=f"{letter.text}\n\nThis needs: {', '.join(letter.needs)}.")
    return Selection(letter, merge_requests.needed_by(known, name), request.patches)


def _commit(series: Series, patches: Sequence[Patch], folder: Path) -> dict[Patch, str]:
    """Create a repository with the release and *patches* in this order. Return their commits."""
    git.create(folder, series.release)
    commits = {}
    before = series.changed_files([])
    for count, patch in enumerate(patches, 1):
        files = series.changed_files(patches[:count])
        git.commit(folder, {path: file for path, file in files.items() if file != before.get(path)},
                   patch.upstream_message)
        commits[patch], = git.lines(folder, "rev-parse", "HEAD")
        before = files
    return commits


def prepare(series: Series, selection: Selection, scratch: Path,
            checkout: Checkout | None = None) -> Path:
    """Return a repository in *scratch*, whose commits after :data:`git.BASE` are those to send."""
    wanted = [*selection.needed, *selection.sent]
    if not checkout:
        folder = scratch / "release"
        _commit(series, wanted, folder)
        git.git(folder, "tag", "--force", git.BASE, f"HEAD~{len(selection.sent)}")
        return folder

    folder = scratch / "checkout"
    subjects = onto.clone(checkout, folder)
    merged = [patch for patch in series.patches if patch.subject in subjects]
    commits = _commit(series, list(dict.fromkeys([*merged, *wanted])), scratch / "release")
    git.git(folder, "fetch", "--quiet", "--no-tags", str(scratch / "release"), "HEAD")
    for patch in wanted:
        if patch == selection.sent[0]:
            git.git(folder, "tag", "--force", git.BASE)
        if patch in merged or not onto.pick(checkout, folder, patch, commits[patch]):
            print(f"{patch.subject}: upstream has this already, so it is left out")
    return folder


def _check_output(output: Path) -> None:
    """Refuse a folder with patches that are not those of an earlier export, which are replaced."""
    if any(path.exists() and not path.is_dir() for path in (output, *output.parents)):
        raise ToolError(f"cannot write to {output}, because that is not a folder.")
    exported = set(output.glob(_MAILS)) if (output / _LETTER).exists() else set()
    if others := sorted(set(output.glob("*.patch")) - exported):
        raise ToolError(f"{others[0]} is not from an export. Pass another folder as --output.")


def write(folder: Path, letter: Letter, output: Path) -> list[Path]:
    """Write the commits of *folder* as mail, and leave it at what ``git am`` makes of that."""
    if not git.lines(folder, "rev-list", f"{git.BASE}.."):
        raise ToolError("there is nothing left to send.")
    output.mkdir(parents=True, exist_ok=True)
    for old in output.glob(_MAILS):
        old.unlink()
    git.git(folder, "format-patch", "--cover-letter", "--no-signature", "--patience",
            "--suffix=.patch", "--src-prefix=a/", "--dst-prefix=b/", "--no-base",
            f"--unified={letter.context}", "--output-directory", str(output), git.BASE)
    template, *mails = sorted(output.glob(_MAILS))
    (output / _LETTER).write_bytes(
        template.read_bytes().replace(b"*** SUBJECT HERE ***", letter.subject.encode("utf-8"))
        .replace(b"*** BLURB HERE ***", letter.text.encode("utf-8")))
    template.unlink()  # so that 'git am *.patch' works

    git.git(folder, "reset", "--quiet", "--hard", git.BASE)
    git.git(folder, "am", "--quiet", "--whitespace=nowarn", *map(str, mails))
    return mails


def export(output: Path, name: str | None, declined: Sequence[str], checkout: Checkout | None,
           check: str | None) -> None:
    """*check* is "each" or "last", for the patches after which to build and test."""
    series = Series()
    selection = select(series, name, declined)
    _check_output(output)
    if not git.identity():
        raise ToolError("the patches need an author. Set user.name and user.email with "
                        "'git config'.")
    if checkout:
        onto.check(checkout, series.release)
    with tempfile.TemporaryDirectory() as scratch:
        folder = prepare(series, selection, Path(scratch), checkout)
        count = len(write(folder, selection.letter, output))
        code, rest = _added_lines(folder, git.BASE, "HEAD")
        print(f"Wrote {count} patches and a cover letter to {output}. They add {code} lines of "
              f"code, and {rest} of tests, docs and examples.")
        if check == "last":
            stepwise.Checker(series.release).check_last(folder)
        elif check and name:
            stepwise.Checker(series.release).check_each(folder)
        elif check:
            checker = stepwise.Checker(series.release)
            checker.check_each(folder, with_tests=False)
            _check_each_alone(series, declined, checkout, checker)


def _check_each_alone(series: Series, declined: Sequence[str], checkout: Checkout | None,
                      checker: stepwise.Checker) -> None:
    """Test each request with only those that it needs, so that upstream can decline the others."""
    for request in merge_requests.without(merge_requests.load(series.patches), declined):
        print(f"{request.name}, with only what it needs:", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            selection = select(series, request.name)
            checker.check_each(prepare(series, selection, Path(scratch), checkout))


def _added_lines(folder: Path, old: str, new: str) -> tuple[int, int]:
    """Return how many lines are added to the code, and how many elsewhere."""
    code = rest = 0
    for line in git.lines(folder, "diff", "--numstat", "--patience", "--no-renames", old, new):
        added, _removed, path = line.split("\t")
        count = int(added) if added.isdigit() else 0  # a binary file has no lines
        if path.startswith(_NOT_CODE):
            rest += count
        else:
            code += count
    return code, rest


def list_requests() -> None:
    """Print each request's size, and what it needs."""
    series = Series()
    print(f"{'request':<18}{'patches':>8}{'code':>7}{'other':>7}  needs")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "release")
        commits = _commit(series, series.patches, folder)
        for name, request in merge_requests.load(series.patches).items():
            code, rest = _added_lines(
                folder, f"{commits[request.patches[0]]}~", commits[request.patches[-1]])
            print(f"{name:<18}{len(request.patches):>8}{code:>7}{rest:>7}  "
                  f"{', '.join(request.letter.needs)}".rstrip())
    print("The sizes are added lines. 'other' is tests, docs and examples.")
