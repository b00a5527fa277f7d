"""A hit with a large image is loaded while it is checked."""
from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import pytest

from pycuda._errors import Error
from pycuda._jit import cache, depends, elf, result


@pytest.fixture
def fetch(tmp_path):
    """Return a result whose image starts with *start*, and ends with the text of 0.h."""
    headers = [tmp_path / f"{number}.h" for number in range(result._MANY_FILES)]
    for header in headers:
        header.write_bytes(b"old")
    time.sleep(0.011)  # a tick of the file system's clock

    def through_cache(load, start=elf.MAGIC):
        def build():
            contents = {str(header): header.read_bytes() for header in headers}
            return result.Result(start + bytes(result._LARGE_IMAGE) + headers[0].read_bytes(), "",
                                 {}, [], depends.of_files(contents, time.time_ns()))
        return result.cached(cache.Cache(str(tmp_path / "cache")), "a"*40, build, load)
    return through_cache


def test_only_a_fresh_module_is_returned(fetch, tmp_path):
    def load(image):
        return image[-3:]

    assert fetch(load).module is None
    assert fetch(load).module == b"old"
    (tmp_path / "0.h").write_bytes(b"new")
    rebuilt = fetch(load)
    assert rebuilt.image.endswith(b"new") and rebuilt.module is None


def test_failed_load_is_left_to_the_caller(fetch, tmp_path):
    def load(image):
        raise Error("out of memory")

    assert fetch(load) == fetch(load)
    (tmp_path / "0.h").write_bytes(b"new")
    assert fetch(load).image.endswith(b"new")


def test_ptx_is_not_loaded_early(fetch):
    loaded = []
    assert fetch(loaded.append, b".version") == fetch(loaded.append, b".version")
    assert not loaded


def test_mapped_image_is_checked_first_and_returned_as_bytes(tmp_path):
    if sys.platform != "linux" or not os.major(tmp_path.stat().st_dev):
        pytest.skip("only files on a disk are mapped")
    image = elf.MAGIC + os.urandom(cache._WORTH_MAPPING)
    built = result.Result(image, "", {}, [], depends.Depends())

    def fetch():
        return result.cached(cache.Cache(str(tmp_path)), "a"*40, lambda: built, bytes)

    assert fetch() is built
    hit = fetch()
    assert hit == built._replace(module=image) and type(hit.image) is bytes
    deadline = time.monotonic() + 30
    while os.fsencode(tmp_path) in Path("/proc/self/maps").read_bytes():
        assert time.monotonic() < deadline, "the entry stays mapped"

    [entry] = tmp_path.rglob("*.entry")
    entry.write_bytes(entry.read_bytes()[:-1] + bytes([image[-1] ^ 1]))
    assert fetch() is built
