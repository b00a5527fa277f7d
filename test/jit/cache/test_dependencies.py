from __future__ import annotations

import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pycuda._jit.cache import dependencies, recording, stability, stamps


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks and change times")
TESTS_FOR_MAYBE = b'#if __has_include( "sub/maybe.h")'


def write(name, text="2"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def link(name, target):
    Path(name).unlink(missing_ok=True)
    Path(name).symlink_to(target)


def swap(first, second):
    os.rename(first, "aside")
    os.rename(second, first)
    os.rename("aside", second)


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Record a compile that read late/sub/a.h, and through it late/b.h, below the folder top.

    The tests work in that folder's parent, where the folder other has the same files.
    """
    monkeypatch.chdir(tmp_path)
    for top in ("top", "other"):
        for name in ("early/sub/other.h", "late/sub/a.h", "late/b.h"):
            write(f"{top}/{name}", f"// {top} {name}")

    def make(text=b"", meanwhile=lambda: None, top="top"):
        headers = [str(tmp_path / top / name) for name in ("late/sub/a.h", "late/b.h")]
        folders = [str(tmp_path / top / name) for name in ("absent", "early", "late")]
        start = stability.begin(folders, [])
        meanwhile()
        found = recording.record([text], headers, folders, [], start)
        return found and dependencies.Dependencies.from_json(
            json.loads(json.dumps(found.to_json())))
    return make


@pytest.fixture(params=["just written", "old"])
def age(request):
    """Return a function that lets files grow old enough to be known by their status, or not."""
    return lambda: time.sleep(0.05 if request.param == "old" else 0)


@pytest.mark.parametrize(("name", "matters"), [
    ("late/b.h", True), ("early/b.h", True), ("early/sub/a.h", True), ("absent/sub/a.h", True),
    ("late/sub/b.h", True), ("early/sub/maybe.h", True), ("early/notes.txt", False),
    ("late/sub/a.h.bak", False)])
def test_new_or_edited_file(record, age, name, matters):
    age()
    found = record(TESTS_FOR_MAYBE)
    assert found.changed() is None
    write(f"top/{name}")
    assert bool(found.changed()) == matters


def test_content_decides(record, age, tmp_path):
    header = tmp_path / "top" / "late" / "b.h"
    header.write_text("1")
    age()
    found, times = record(), header.stat()
    for text, changed in [("1", None), ("2", str(header))]:
        header.write_text(text)
        os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert found.changed() == changed
    assert record().files != found.files


def test_folder_becomes_a_header(record):
    os.mkdir("top/early/b.h")
    found = record()
    os.rmdir("top/early/b.h")
    write("top/early/b.h")
    assert found.changed()


@posix
@pytest.mark.parametrize(("name", "target"), [
    ("early/b.h", "made"), ("absent", "made/b.h"), ("early/sub/maybe.h", "made")])
def test_dangling_symlink_gets_its_target(record, age, tmp_path, name, target):
    link(f"top/{name}", tmp_path / "made")
    age()
    found = record(TESTS_FOR_MAYBE)
    assert found.changed() is None
    write(target)
    assert found.changed()


@posix
def test_symlink_that_was_tested_for_loses_its_target(record, age, tmp_path):
    write("made")
    link("top/early/sub/maybe.h", tmp_path / "made")
    age()
    found = record(TESTS_FOR_MAYBE)
    assert found.changed() is None
    os.remove("made")
    assert found.changed()


def test_absolute_name_that_was_tested_for(record, tmp_path):
    found = record(os.fsencode(f'#if __has_include("{tmp_path}/far/away.h")'))
    assert found.changed() is None
    write("far/away.h")
    assert found.changed()


@pytest.mark.parametrize("text", [b"__TIME__", b"#if __has_include(NAME)"])
def test_uncacheable_record_keeps_the_paths_and_survives_a_merge(record, text):
    found, certain = record(text), record()
    assert found.uncacheable and found.changed() and found.paths() == certain.paths()
    assert dependencies.merge([certain, found]).uncacheable == found.uncacheable
    assert dependencies.merge([certain, None]) is None


def test_clock_does_not_hide_a_change_during_the_compile(record):
    raced = record(b"__TIME__", lambda: write("top/late/b.h"))
    assert not raced.only_uses_clock()
    assert not dependencies.merge([record(b"__TIME__"), raced]).only_uses_clock()


def test_listed_header_must_exist_unless_a_line_directive_names_it(record):
    os.remove("top/late/b.h")
    assert record() is None
    assert record(b'#line 7 "late/b.h"\n').changed() is None


@pytest.mark.parametrize("change", [
    lambda: write("top/late/b.h"),
    lambda: write("top/early/b.h"),
    lambda: os.rename("other/late/b.h", "top/early/b.h"),
    lambda: write("top/absent/sub/a.h"),
    lambda: os.remove("top/early/sub/maybe.h"),
    lambda: shutil.rmtree("top/early/sub"),
    lambda: shutil.rmtree("top/early"),
    lambda: os.rename("other/late", "top/absent"),
    lambda: swap("top", "other"),
    lambda: swap("top/late", "other/late"),
    lambda: (swap("top/late", "other/late"), write("top/late/log")),
    lambda: swap("top/late/sub", "other/late/sub"),
    lambda: swap("top/late/b.h", "other/late/b.h"),
    lambda: shutil.copy2("other/late/b.h", "top/late/b.h"),
    lambda: (swap("top", "other"), swap("top", "other"))])
def test_change_during_the_compile(record, change):
    write("top/early/sub/maybe.h")
    assert "during the build" in record(TESTS_FOR_MAYBE, change).uncacheable


@posix
@pytest.mark.parametrize("change", [
    lambda: link("current", "other"),
    lambda: link("next", "other"),
    lambda: (link("next", "other"), link("next", "top")),
    lambda: link("top/late/b.h", "../../other/late/b.h"),
    lambda: link("b.h", "other/late/b.h"),
    lambda: swap("top", "other")])
def test_symlink_is_moved_during_the_compile(record, change):
    link("current", "next")
    link("next", "top")
    link("b.h", "top/late/sub/a.h")
    link("top/late/b.h", "../../b.h")
    assert record(top="current").changed() is None
    assert "during the build" in record(meanwhile=change, top="current").uncacheable


def test_busy_folders_do_no_harm(record):
    def log():
        for folder in (".", "top", "top/early", "top/late"):
            write(f"{folder}/log")

    assert record(b'#if __has_include("maybe.h")', log).changed() is None


@posix
def test_threads_read_each_header_once(record, monkeypatch):
    read, paths = stamps.read, []
    monkeypatch.setattr(stamps, "read", lambda path: paths.append(path) or read(path))
    time.sleep(0.05)
    with ThreadPoolExecutor(8) as pool:
        found = {each.files for each in pool.map(record, [b""]*16)}
    assert len(found) == 1 and len(paths) == 2
