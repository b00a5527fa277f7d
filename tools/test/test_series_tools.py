"""The series tools, on a copy of them with a release of a few files."""
from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest


TEXT = "".join(f"line = {number}\n" for number in range(20)) + "last"
RELEASE = {"pycuda/theirs.py": TEXT, "pycuda/old.py": "old = 1\n", ".gitignore": "build\n"}
SENT, OWN = "patches/upstream/0001-Mend-it.patch", "patches/fork/0001-Extend-it.patch"


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


@pytest.fixture(autouse=True)
def git_settings(tmp_path, monkeypatch):
    """The file that stands for the user's settings of git."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("PYCUDA_UPSTREAM_SDIST", raising=False)
    path = tmp_path / "gitconfig"
    path.write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return path


def python(fork, *arguments):
    """Return what the program says, which starts with "error" if it fails."""
    done = subprocess.run([sys.executable, *arguments], cwd=fork, capture_output=True, text=True,
                          check=False)
    return done.stderr if done.returncode else done.stdout


def series(fork, *arguments):
    return python(fork, "-m", "tools.series", *arguments)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def commit(folder, message):
    git(folder, "add", "--all")
    git(folder, "commit", "--message", message)


def publish(checkout, fork, version):
    """Tag the checkout, give the fork its archive, and return the pin."""
    git(checkout, "tag", f"v{version}")
    archive = fork / f"upstream/pycuda-{version}.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        for name in git(checkout, "ls-files").split():
            tar.add(checkout / name, f"pycuda-{version}/{name}")
    return {"version": version, "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    write(folder, RELEASE)
    git(folder, "init")
    commit(folder, "Their work")
    return folder


@pytest.fixture
def fork(tmp_path, checkout):
    """A fork with one sent patch, made for a main that is two lines longer, and one of its own."""
    fork = tmp_path / "my f\u00f6rk"
    shutil.copytree(Path(__file__).parents[1], fork / "tools")
    (fork / "upstream").mkdir()
    write(fork, {"patches/upstream.json": json.dumps(publish(checkout, fork, "1")),
                 "patches/series": "upstream/0001-Mend-it.patch\n",
                 "pycuda/_jit/build/ours.py": "ours = 1\n"})

    edit(checkout / "pycuda/theirs.py", "line = 0\n", "two = 1\nmore = 2\nline = 0\n")
    commit(checkout, "Move on")
    edit(checkout / "pycuda/theirs.py", "line = 10\n", "mended = 10\n")
    write(checkout, {"test/test_mend.py": "assert 1\n"})
    commit(checkout, "Mend it")
    git(checkout, "format-patch", "-1", "--output-directory", fork / "patches/upstream")
    git(checkout, "reset", "--hard", "HEAD^")

    assert series(fork, "assemble") == ""
    tree = fork / "build/tree"
    edit(tree / "pycuda/theirs.py", "line = 19\nlast", "end\nno_newline")
    write(tree, {"empty.py": "", "run.sh": "-- \n"})
    (tree / "run.sh").chmod(0o755)
    (tree / "pycuda/old.py").unlink()
    commit(tree, "Extend it")
    assert "not in patches/" in series(fork, "assemble")
    assert series(fork, "refresh") == ""
    return fork


def test_a_build_applies_the_series_without_git(fork, monkeypatch):
    monkeypatch.setenv("PATH", "")
    said = python(fork, "-c", "from tools import tree; print({name: (file.data.decode(), "
                  "file.executable) for name, file in sorted(tree.assemble().items())})")
    theirs = TEXT.replace("line = 10", "mended = 10").replace("line = 19\nlast", "end\nno_newline")
    assert said.strip() == str({
        ".gitignore": ("build\n", False), "empty.py": ("", False),
        "pycuda/_jit/build/ours.py": ("ours = 1\n", False), "pycuda/theirs.py": (theirs, False),
        "run.sh": ("-- \n", True), "test/test_mend.py": ("assert 1\n", False)})


def test_round_trip_does_not_depend_on_the_users_settings(fork, git_settings):
    before = [(fork / name).read_bytes() for name in (SENT, OWN, "patches/series")]
    edit(git_settings, "[user]", "[format]\nsuffix = .eml\n[diff]\nnoprefix = true\n[user]")
    assert series(fork, "assemble") == series(fork, "refresh") == ""
    assert [(fork / name).read_bytes() for name in (SENT, OWN, "patches/series")] == before
    assert "All 2 patches" in series(fork, "check")


def test_refresh_loses_nothing(fork):
    tree = fork / "build/tree"
    write(tree, {"empty.py": "not committed"})
    assert "uncommitted changes" in series(fork, "refresh")

    git(tree, "reset", "--hard", "sent")
    git(tree, "commit", "--amend", "--message", "Mend it better")
    assert "patches/upstream/ are edited in a checkout" in series(fork, "refresh")

    assert series(fork, "assemble", "--force") == ""
    edit(fork / OWN, "Extend it", "Extend it by hand")
    assert "would undo that" in series(fork, "refresh")


def test_a_conflict_with_a_new_sent_patch_can_be_resolved(fork, checkout):
    edit(checkout / "pycuda/theirs.py", "line = 19\n", "mended = 19\n")
    commit(checkout, "Mend more")
    git(checkout, "format-patch", "-1", "--start-number=2", "-o", fork / "patches/upstream")
    edit(fork / "patches/series", "fork/", "upstream/0002-Mend-more.patch\nfork/")
    assert "Patch failed at 0001 Extend it" in series(fork, "assemble")

    write(fork / "build/tree", {"pycuda/theirs.py": "resolved = 1\n"})
    git(fork / "build/tree", "add", "pycuda/theirs.py")
    git(fork / "build/tree", "am", "--continue")
    assert series(fork, "refresh") == ""
    assert "+resolved = 1" in (fork / OWN).read_text()
    assert "All 3 patches" in series(fork, "check")


def test_branch_has_the_whole_fork_and_spares_the_checkout(fork, checkout):
    write(checkout, {"pycuda/old.py": "not committed"})
    head = git(checkout, "rev-parse", "HEAD")
    assert "is the branch jit" in series(fork, "branch", checkout)

    assert git(checkout, "log", "--format=%s", "jit").splitlines() == [
        "Add the fork's own files", "Extend it", "Mend it", "Their work"]
    assert git(checkout, "show", "jit:pycuda/_jit/build/ours.py") == "ours = 1\n"
    assert git(checkout, "rev-parse", "HEAD") == head
    assert (checkout / "pycuda/old.py").read_text() == "not committed"
    assert "has a branch jit already" in series(fork, "branch", checkout)


def test_branch_says_what_is_missing(fork, checkout, git_settings, tmp_path):
    assert "not the top folder" in series(fork, "branch", tmp_path / "missing")
    git(checkout, "tag", "--delete", "v1")
    assert "git fetch --tags" in series(fork, "branch", checkout)
    git_settings.write_text("")
    assert "need an author" in series(fork, "branch", checkout)


def test_sent_patches_are_checked_on_the_checkout(fork, checkout):
    def check():
        return python(fork, "-c", "import sys; from pathlib import Path; from tools import checkout"
                      "; checkout.check_sent(Path(sys.argv[1]), Path(sys.executable))", checkout)

    pytest.importorskip("ruff")
    assert "All 1 sent patches apply" in check()
    edit(fork / SENT, "+assert 1", "+import os")
    assert "`os` imported but unused" in check()
    edit(checkout / "pycuda/theirs.py", "line = 11", "changed = 11")
    commit(checkout, "Change it")
    assert "patch does not apply" in check()


@pytest.mark.parametrize("is_merged", [False, True])
def test_pin_rebases_the_series(fork, checkout, is_merged):
    if is_merged:
        git(checkout, "am", fork / SENT)
    pin = publish(checkout, fork, "2")
    python(fork, "-c", "from tools import release, worktree; release.download = lambda *_: "
           "release.DOWNLOADS / 'pycuda-2.tar.gz'; worktree.move_pin('2')")

    assert json.loads((fork / "patches/upstream.json").read_text()) == pin
    assert (fork / SENT).exists() != is_merged
    assert f"All {2 - is_merged} patches" in series(fork, "check")
    theirs = (fork / "build/tree/pycuda/theirs.py").read_text()
    assert theirs.startswith("two") and theirs.count("mended") == 1 and "no_newline" in theirs


@pytest.mark.parametrize(("name", "old", "new", "message"), [
    (SENT, " line = 9", " line = 90", "theirs.py does not match its hunk"),
    (OWN, " line = 18\n", "", "is damaged"),
    (SENT, "test/test_mend.py", "pycuda/old.py", "old.py exists already"),
    (SENT, "pycuda/theirs.py", "pycuda/other.py", "other.py does not exist"),
    (SENT, " b/pycuda/theirs.py\nindex", " b/pycuda/other.py\nindex", "renames a file"),
    (SENT, "\n---\n", "\n", "no git diff"),
    ("patches/series", "fork/0001-Extend-it.patch\n", "", "does not list fork/0001"),
    ("patches/series", "Extend", "Other", "Other-it.patch, which does not exist"),
    ("patches/upstream.json", '256": "', '256": "0', "is not PyCUDA 1")])
def test_faults_get_one_message(fork, name, old, new, message):
    edit(fork / name, old, new)
    said = series(fork, "check")
    assert said.startswith("error: ") and message in said


def test_our_file_may_not_replace_a_patched_one(fork):
    write(fork, {"test/test_mend.py": ""})
    said = python(fork, "-c", "from tools import tree; tree.assemble()")
    assert "already has test/test_mend.py" in said
