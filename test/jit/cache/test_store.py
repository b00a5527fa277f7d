from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
import pytest

from pycuda._errors import InputError
from pycuda._jit.base.settings import Settings
from pycuda._jit.cache import lock, space
from pycuda._jit.cache.keys import key
from pycuda._jit.cache.store import Store


KEY = key("x")


def store_in(root):
    return Store(root, Settings.read())


def test_boundaries_and_types_count_in_keys():
    parts = [("ab",), ("a", "b"), (("a",), "b"), ("a", ("b",)), (b"ab",), (None,), ("None",), ()]
    assert len({key(*each) for each in parts}) == len(parts)


def test_any_damage_is_a_miss(cache_dir):
    store = store_in(str(cache_dir))
    store.write(KEY, {"log": "\u00e9\n"}, b"pay\nload")
    assert store.read(KEY) == ({"log": "\u00e9\n"}, b"pay\nload")
    path, = cache_dir.rglob("*.entry")
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]):
            path.write_bytes(damaged)
            assert store.read(KEY) is None
    path.with_name(f"{key('y')}.entry").write_bytes(whole)
    assert store.read(key("y")) is None


def test_least_recently_used_go_and_foreign_files_stay(cache_dir, monkeypatch):
    monkeypatch.setenv("PYCUDA_CACHE_MAX_SIZE", "100K")
    store = store_in(str(cache_dir))
    store.write(KEY, 0)
    foreign = [cache_dir / f"{'a'*32}.cubin", Path(store.folder, "notes.entry")]
    for path in foreign:
        path.touch()
    for number in range(30):
        store.write(key(number), number, bytes(9000))
        time.sleep(0.011)  # a tick of the file system's clock
        assert store.read(KEY) and store.read(key(number))
        assert sum(path.stat().st_size for path in cache_dir.rglob("*.*")) <= 100 << 10
    assert store.read(key(0)) is None and store.read(key(25))
    assert space.clear(store.folder) > 5
    assert sorted(cache_dir.rglob("*.*")) == sorted(foreign)


def test_scans_are_rare(cache_dir, monkeypatch):
    monkeypatch.setenv("PYCUDA_CACHE_MAX_SIZE", "500K")
    store, scanned = store_in(str(cache_dir)), []
    items = space.items
    monkeypatch.setattr(space, "items", lambda at: (scanned.append(i) or i for i in items(at)))
    for number in range(2000):
        store.write(key(number), number)
    assert 0 < len(scanned) < 12*2000


def test_source_files_count_and_the_unused_go(cache_dir, monkeypatch):
    monkeypatch.setenv("PYCUDA_CACHE_MAX_SIZE", "100K")
    store = store_in(str(cache_dir))
    used = Path(store.source_file("sub/used.cuh", b"in use"))
    written = used.stat()
    paths = []
    for number in range(30):
        paths.append(Path(store.source_file("kernel.cu", bytes([number])*9000)))
        time.sleep(0.02)  # a tick of the file system's clock
        assert used.exists() and store.source_file("sub/used.cuh", b"in use") == str(used)
        sizes = [path.stat().st_size for path in cache_dir.rglob("*") if path.is_file()]
        assert 9000 < sum(size for *_, size in space.items(store.folder)) <= sum(sizes) <= 100 << 10
    assert not paths[0].parent.exists() and paths[25].exists()
    assert (used.stat().st_mtime_ns, used.stat().st_ctime_ns) == (
        written.st_mtime_ns, written.st_ctime_ns)
    assert store.source_file("kernel.cu", bytes(200 << 10)) is None
    assert space.clear(store.folder) == 0 and os.listdir(store.folder) == []


def test_edited_source_file_is_restored(cache_dir):
    store = store_in(str(cache_dir))
    path = Path(store.source_file("kernel.cu", b"text"))
    path.write_bytes(b"edited in a debugger")
    assert store.source_file("kernel.cu", b"text") == str(path) and path.read_bytes() == b"text"


@pytest.mark.filterwarnings("error")
def test_threads_on_a_cold_cache_neither_warn_nor_leave_files(cache_dir):
    def work(number):
        store = store_in(str(cache_dir))
        store.write(KEY, 1, bytes(20000))
        store.read(KEY)
        with store.building(key(number % 2)):
            return store.source_file("kernel.cu", b"text")

    with ThreadPoolExecutor(8) as pool:
        path, = set(pool.map(work, range(80)))
    assert Path(path).read_bytes() == b"text"
    assert {path.suffix for path in cache_dir.glob("*/*")} == {".entry", ".size", ".source"}


@pytest.mark.filterwarnings("error")
def test_entry_that_is_open_elsewhere_stays_whole(cache_dir):
    store = store_in(str(cache_dir))
    store.write(KEY, "old")
    with next(cache_dir.rglob("*.entry")).open("rb"):
        store.write(KEY, "new")
    assert store.read(KEY) in [("old", b""), ("new", b"")]


def test_bad_limit(monkeypatch):
    monkeypatch.setenv("PYCUDA_CACHE_MAX_SIZE", "lots")
    with pytest.raises(InputError, match="PYCUDA_CACHE_MAX_SIZE"):
        store_in("folder")


def test_unusable_folder_costs_a_warning(cache_dir):
    (cache_dir / "file").touch()
    store = store_in(str(cache_dir / "file"))
    with pytest.warns(UserWarning, match="PYCUDA_CACHE_DIR"), store.building(KEY):
        store.write(KEY, 1)
    assert store.read(KEY) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
class TestOnLinux:
    def test_default_folder_is_private(self, cache_dir, monkeypatch):
        monkeypatch.delenv("PYCUDA_CACHE_DIR")
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache_dir))
        store = store_in(Settings.read().cache_root())
        store.write(KEY, 1)
        assert Settings.read().user_cache_root == platformdirs.user_cache_dir("pycuda", "pycuda")
        assert os.stat(store.folder).st_mode & 0o777 == 0o700
        monkeypatch.setattr(os, "geteuid", lambda: 54321)
        with pytest.warns(UserWarning, match="another user"):
            assert store_in(Settings.read().cache_root()).read(KEY) is None

    def test_file_system_without_locks(self, cache_dir, monkeypatch):
        def refuse(file, operation):
            raise OSError(errno.ENOLCK, "no locks")

        monkeypatch.setattr(lock.fcntl, "lockf", refuse)
        store = store_in(str(cache_dir))
        with store.building(KEY):
            store.write(KEY, 1)
        assert store.read(KEY) == (1, b"")

    def test_killed_holder_blocks_no_one_though_its_child_lives(self, tmp_path):
        with subprocess.Popen([sys.executable, "-c", """if 1:
            import os, sys, time
            from pycuda._jit.cache import lock
            with lock.held(sys.argv[1]):
                if child := os.fork():
                    print(child, flush=True)
                time.sleep(60)
            """, tmp_path / "a"], stdout=subprocess.PIPE) as holder:
            orphan = int(holder.stdout.readline())
            with lock.held(str(tmp_path / "b")):  # another key does not wait
                assert holder.poll() is None
            holder.kill()
            with lock.held(str(tmp_path / "a")):
                os.kill(orphan, signal.SIGKILL)  # which raises if we had to outwait it
        assert os.listdir(tmp_path) == []
