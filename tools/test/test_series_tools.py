"""The series tools, on a copy of them with a release of two files."""
from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest


TEXT = "".join(f"line = {number}\n" for number in range(20)) + "last"
OURS = """import pycuda.extra


def first():
    return "plain" + " and extra"


@decorator
def second(
    argument,
):
    return pycuda.extra
"""
PLAIN = 'def first():\n    return "plain"\n'


def git(folder, *arguments):
    subprocess.run(["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid",
                    *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture(autouse=True)
def git_settings(tmp_path, monkeypatch):
    """The file that stands for the user's settings of git."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    path = tmp_path / "gitconfig"
    path.write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return path


def series(fork, *arguments):
    """Return what the command says, which starts with "error" if it fails."""
    env = {name: value for name, value in os.environ.items() if name != "PYCUDA_UPSTREAM_SDIST"}
    done = subprocess.run([sys.executable, "-m", "tools.series", *arguments], cwd=fork, env=env,
                          capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else done.stdout


def commit(fork, old, new, message):
    theirs = fork / "build/tree/theirs.py"
    theirs.write_text(theirs.read_text().replace(old, new))
    git(fork / "build/tree", "commit", "-am", message)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def fork(tmp_path):
    """A fork with three requests: base, and extra and more, which both need it."""
    fork, archive = tmp_path / "my f\u00f6rk", tmp_path / "my f\u00f6rk/upstream/pycuda-1.tar.gz"
    shutil.copytree(Path(__file__).parents[1], fork / "tools")
    for name in ("upstream", "patches/base", "patches/extra", "patches/more", "pycuda"):
        (fork / name).mkdir(parents=True)
    (tmp_path / "theirs.py").write_text(TEXT)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(tmp_path / "theirs.py", "pycuda-1/theirs.py")
        tar.add(tmp_path / "theirs.py", "pycuda-1/pycuda/driver.py")
    for name, text in {
        "patches/upstream.json": json.dumps(
            {"version": "1", "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}),
        "patches/series": "",
        "patches/cover-letter.txt": "Subject: All\n\nWhy all.",
        "patches/base/cover-letter.txt": "Subject: Base\n\nWhy base.",
        "patches/extra/cover-letter.txt": "Subject: Extra\nNeeds: base\n\nWhy extra.",
        "patches/more/cover-letter.txt": "Subject: More\nNeeds: base\n\nWhy more.",
        "pycuda/ours.py": OURS, "pycuda/extra.py": "extra = 1\n", "pycuda/both.py": "both = 1\n",
    }.items():
        (fork / name).write_text(text)

    assert series(fork, "assemble") == ""
    commit(fork, "line = 19\nlast", "end\n", "Change it\n\nRequest: base\nNew-file: pycuda/")
    commit(fork, "end\n", "end\nextra\n", """Add extra

Request: extra
New-file: pycuda/extra.py
New-file: pycuda/both.py
New-block: pycuda/ours.py 'import pycuda.extra'
New-block: pycuda/ours.py 'def second('
New-text: pycuda/ours.py '"plain" + " and extra"' for '"plain"'""")
    commit(fork, "extra\n", "extra\nmore\n", "Add more\n\nRequest: more\nNew-file: pycuda/both.py")
    assert "not in patches/" in series(fork, "assemble")
    assert series(fork, "refresh") == ""
    return fork


def make_checkout(folder, text=TEXT):
    (folder / "pycuda").mkdir(parents=True)
    (folder / "pycuda/driver.py").write_text(TEXT)
    (folder / "theirs.py").write_text(text)
    for command in (["init"], ["add", "."], ["commit", "-m", "Their work"]):
        git(folder, *command)
    return folder


def merge(fork, checkout, *arguments):
    """Export with these arguments, apply the mails to the checkout, and return what was said."""
    said = series(fork, "export", *arguments)
    assert "Wrote" in said
    git(checkout, "am", *sorted((fork / "build/export").glob("*.patch")))
    return said


def test_round_trip(fork):
    before = (fork / "patches/base/change-it.patch").read_bytes()
    assert series(fork, "assemble") == series(fork, "refresh") == ""
    assert (fork / "patches/base/change-it.patch").read_bytes() == before
    assert "All 3 patches apply" in series(fork, "check")


def test_list_gives_sizes_and_needs(fork):
    rows = [line.split() for line in series(fork, "list").splitlines()[1:4]]
    assert rows == [["base", "1", "3", "0"], ["extra", "1", "13", "0", "base"],
                    ["more", "1", "2", "0", "base"]]


def test_requests_are_merged_one_by_one(fork, tmp_path):
    checkout = make_checkout(tmp_path / "checkout")
    assert "Wrote 1 patches" in merge(fork, checkout, "--request", "base")
    assert (checkout / "pycuda/ours.py").read_text() == PLAIN
    mail, letter = sorted((fork / "build/export").iterdir(), reverse=True)
    assert "New-file" not in mail.read_text() and "Request" not in mail.read_text()
    assert "] Base" in letter.read_text() and "Why base." in letter.read_text()

    merge(fork, checkout, "--request", "more")
    assert (checkout / "theirs.py").read_text().endswith("end\nmore\n")
    assert not (checkout / "pycuda/both.py").exists()

    # Out of order, and beside a line that the request before has added.
    assert "Wrote 1 patches" in merge(fork, checkout, "--onto", checkout)
    assert (checkout / "theirs.py").read_text().endswith("end\nextra\nmore\n")
    assert (checkout / "pycuda/ours.py").read_text() == OURS
    assert (checkout / "pycuda/both.py").exists()
    assert "nothing left to send" in series(fork, "export", "--onto", checkout)


def test_a_declined_request_leaves_nothing_behind(fork, tmp_path):
    checkout = make_checkout(tmp_path / "checkout")
    assert "Wrote 2 patches" in merge(fork, checkout, "--without", "extra")
    assert not any("extra" in path.read_text() for path in checkout.rglob("*.py"))
    assert "cannot be merged" in series(fork, "export", "--request", "more", "--without", "base")
    assert "in both" in series(fork, "export", "--request", "base", "--without", "base")
    assert "There are: base, extra, more" in series(fork, "export", "--request", "other")


def test_export_keeps_upstreams_other_changes(fork, tmp_path):
    checkout = make_checkout(tmp_path / "checkout", "new\n" + TEXT)
    merge(fork, checkout, "--onto", checkout, "--request", "base")
    expected = "new\n" + TEXT.replace("line = 19\nlast", "end\n")
    assert (checkout / "theirs.py").read_text() == expected


def test_a_conflict_needs_a_patch_that_covers_this_version(fork, tmp_path):
    checkout = make_checkout(tmp_path / "checkout", TEXT.replace("line = 19", "line = 91"))
    said = series(fork, "export", "--onto", checkout)
    assert "conflicts with" in said
    assert "dropping upstream's changes" in series(fork, "export", "--onto", checkout, "--ours")

    field = re.search(r"'(Replaces: .*?)'", said)[1]
    edit(fork / "patches/base/change-it.patch", "Request: base", f"Request: base\n{field}")
    later = make_checkout(tmp_path / "later", TEXT.replace("line = 19", "line = 92"))
    assert "conflicts with" in series(fork, "export", "--onto", later)
    merge(fork, checkout, "--onto", checkout)
    assert (checkout / "theirs.py").read_text().endswith("line = 18\nend\nextra\nmore\n")


def test_export_spares_the_users_own_patches(fork, tmp_path):
    mine = tmp_path / "0001-mine.patch"
    mine.write_text("my work")
    assert "is not from an export" in series(fork, "export", "--output", tmp_path)
    assert "not a folder" in series(fork, "export", "--output", mine / "below")
    assert mine.read_text() == "my work"


def test_export_is_under_the_users_name_or_not_at_all(fork, git_settings):
    git_settings.write_text("")
    assert "need an author" in series(fork, "export")
    assert "All 3 patches apply" in series(fork, "check")

    git(fork, "init")
    git(fork, "config", "user.name", "Local")
    git(fork, "config", "user.email", "local@example.invalid")
    assert "Wrote" in series(fork, "export")
    mail = fork / "build/export/0001-Change-it.patch"
    assert "From: Local <local@example.invalid>" in mail.read_text()


def test_export_does_not_depend_on_the_users_settings(fork, tmp_path, git_settings):
    edit(git_settings, "[user]",
         "[format]\nsuffix = .eml\nuseAutoBase = true\n[diff]\nnoprefix = true\n[user]")
    assert "Wrote 3 patches" in merge(fork, make_checkout(tmp_path / "checkout"))


def test_export_says_what_is_wrong_with_the_checkout(fork, tmp_path):
    assert "not the top folder" in series(fork, "export", "--onto", tmp_path / "missing")
    assert "--ours needs --onto" in series(fork, "export", "--ours")
    git(fork, "init")
    assert "not a checkout of upstream's" in series(fork, "export", "--onto", fork)

    checkout = make_checkout(tmp_path / "checkout")
    (checkout / "theirs.py").write_text("not committed")
    said = series(fork, "export", "--onto", checkout)
    assert "uncommitted changes" in said and "Wrote 3 patches" in said
    assert (checkout / "theirs.py").read_text() == "not committed"


@pytest.mark.parametrize(("name", "old", "new", "message"), [
    ("patches/base/change-it.patch", " line = 17", " line = 71", "change-it.patch does not apply"),
    ("patches/base/change-it.patch", "@@ -17,", "@@ -16,", "change-it.patch does not apply"),
    ("patches/base/change-it.patch", "file: pycuda/", "file: other.py", "ours.py is in no patch"),
    ("patches/base/change-it.patch", "Request: base", "", "needs a line 'Request: NAME'"),
    ("patches/extra/cover-letter.txt", "Needs: base", "Needs: more", "not an earlier request"),
    ("patches/extra/add-extra.patch", "'def second('", "second", "is not PATH 'TEXT'"),
    ("pycuda/ours.py", "def second(", "def other(", "'def second(' 0 times"),
    ("pycuda/ours.py", "@decorator", "from pycuda import extra\n@decorator",
     "ours.py imports pycuda.extra"),
    ("patches/upstream.json", '256": "', '256": "0', "is not PyCUDA 1")])
def test_faults_get_one_message(fork, name, old, new, message):
    edit(fork / name, old, new)
    said = series(fork, "check")
    assert said.startswith("error: ") and message in said


def test_a_change_to_another_requests_line_is_a_need(fork):
    commit(fork, "extra\n", "changed\n", "Change extra\n\nRequest: more")
    assert series(fork, "refresh") == ""
    assert "must say 'Needs: extra'" in series(fork, "check")
