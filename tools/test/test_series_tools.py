"""The series tools, on a copy of them with a release of one file."""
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


TEXT = "".join(f"line {number}\n" for number in range(20)) + "last"


def git(folder, *arguments):
    subprocess.run(["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid",
                    *arguments], cwd=folder, check=True, capture_output=True)


def series(fork, *arguments):
    """Return what the command says, which starts with "error" if it fails."""
    env = {name: value for name, value in os.environ.items() if name != "PYCUDA_UPSTREAM_SDIST"}
    done = subprocess.run([sys.executable, "-m", "tools.series", *arguments], cwd=fork, env=env,
                          capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else done.stdout


@pytest.fixture
def fork(tmp_path):
    """A fork with one patch, which changes the last lines and adds a file."""
    fork, archive = tmp_path / "my f\u00f6rk", tmp_path / "my f\u00f6rk/upstream/pycuda-1.tar.gz"
    shutil.copytree(Path(__file__).parents[1], fork / "tools")
    for name in ("upstream", "patches", "pycuda"):
        (fork / name).mkdir()
    (tmp_path / "theirs.py").write_text(TEXT)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(tmp_path / "theirs.py", "pycuda-1/theirs.py")
    (fork / "patches/upstream.json").write_text(json.dumps(
        {"version": "1", "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}))
    (fork / "patches/series").touch()
    (fork / "patches/cover-letter.txt").write_text("Title\n\nWhy.")
    (fork / "pycuda/ours.py").write_text("ours\n")

    assert series(fork, "assemble") == ""
    (fork / "build/tree/theirs.py").write_text(TEXT.replace("line 19\nlast", "end\n"))
    git(fork / "build/tree", "commit", "-am", "Change it\n\nNew-file: pycuda/ours.py")
    assert "not in patches/" in series(fork, "assemble")
    assert series(fork, "refresh") == ""
    return fork


def test_round_trip(fork):
    before = (fork / "patches/change-it.patch").read_bytes()
    assert series(fork, "assemble") == series(fork, "refresh") == ""
    assert (fork / "patches/change-it.patch").read_bytes() == before
    assert "All 1 patches apply" in series(fork, "check")


def test_export_onto_a_checkout_that_moved_on(fork, tmp_path):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    (checkout / "theirs.py").write_text("new\n" + TEXT.replace("line 19", "line nineteen"))
    for command in (["init"], ["add", "."], ["commit", "-m", "Move on"]):
        git(checkout, *command)
    assert "conflicts with" in series(fork, "export", "--onto", checkout)
    assert "Wrote 1 patches" in series(fork, "export", "--onto", checkout, "--ours")

    mail, = (fork / "build/export").glob("*.patch")
    git(checkout, "am", mail)
    assert (checkout / "theirs.py").read_text() == "new\n" + TEXT.replace("line 19\nlast", "end\n")
    assert (checkout / "pycuda/ours.py").exists() and "New-file" not in mail.read_text()
    assert "Why." in (fork / "build/export/0000-cover-letter.txt").read_text()


@pytest.mark.parametrize(("name", "old", "new", "message"), [
    ("patches/change-it.patch", " line 17", " line 71", "change-it.patch does not apply"),
    ("patches/change-it.patch", "@@ -17,", "@@ -16,", "change-it.patch does not apply"),
    ("patches/change-it.patch", "ours.py", "other.py", "ours.py is in no patch"),
    ("patches/upstream.json", '256": "', '256": "0', "is not PyCUDA 1")])
def test_faults_get_one_message(fork, name, old, new, message):
    (fork / name).write_text((fork / name).read_text().replace(old, new))
    said = series(fork, "check")
    assert said.startswith("error: ") and message in said
