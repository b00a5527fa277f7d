"""What is done with a checkout of upstream's repository. Its files and its HEAD never change."""
from __future__ import annotations

import json
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tools import ToolError, git, patches, release, tree


if TYPE_CHECKING:
    from collections.abc import Generator

_SUBMODULE = re.compile(rb"^diff --git a/(bpl-subset|pycuda/compyte)/", re.MULTILINE)


@contextmanager
def _copy(checkout: Path, revision: str) -> Generator[Path]:
    """Yield a scratch repository that is at this *revision* of the *checkout*."""
    if not (checkout / ".git").exists() or not (checkout / "pycuda").is_dir():
        raise ToolError(f"{checkout} is not the top folder of a git checkout of PyCUDA.")
    if git.attempt(checkout, "rev-parse", "--verify", revision).returncode:
        raise ToolError(f"{checkout} has no {revision}. Run 'git fetch --tags' there.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        git.create(folder)
        git.git(folder, "fetch", "--quiet", "--update-shallow", str(checkout.resolve()), revision)
        git.git(folder, "checkout", "--quiet", "--detach", "FETCH_HEAD")
        yield folder


def add_branch(checkout: Path, name: str) -> None:
    """Add the fork as a new branch: the pinned release's tag, the series, and our own files."""
    if not git.identity():
        raise ToolError("the commits need an author. Set git's user.name and user.email.")
    with _copy(checkout, f"v{release.pinned()[0]}") as folder:
        if not git.attempt(checkout, "rev-parse", "--verify", f"refs/heads/{name}").returncode:
            raise ToolError(f"{checkout} has a branch {name} already. Pass another --name.")
        for patch in patches.series():
            if _SUBMODULE.search((patches.FOLDER / patch).read_bytes()):
                print(f"Note: patches/{patch} is left out, because it is for a submodule.")
            else:
                git.am(folder, [patch])
        git.commit(folder, tree.our_files(), "Add the fork's own files")
        git.git(checkout, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
                str(folder), f"HEAD:refs/heads/{name}")
    print(f"The fork is the branch {name} of {checkout}.")


def check_sent(checkout: Path, python: Path) -> None:
    """Check that all of ``patches/upstream/`` applies to HEAD, and adds no finding of ruff.

    *python* has ruff installed. The settings are the checkout's.
    """
    names = patches.sent()
    with _copy(checkout, "HEAD") as folder:
        before = _ruff_findings(folder, python)
        for name in names:
            git.am(folder, [name])
            if added := _ruff_findings(folder, python) - before:
                raise ToolError(f"patches/{name} adds findings of ruff:\n" + "\n".join(added))
    print(f"All {len(names)} sent patches apply to {checkout}, and add no finding of ruff.")


def _ruff_findings(folder: Path, python: Path) -> Counter[str]:
    """Count the findings, without their line numbers. Upstream has some under a newer ruff."""
    output = subprocess.check_output([python, "-m", "ruff", "check", "--no-cache", "--exit-zero",
                                      "--output-format=json"], cwd=folder)
    return Counter(f"{Path(item['filename']).name}: {item['message']}"
                   for item in json.loads(output))
