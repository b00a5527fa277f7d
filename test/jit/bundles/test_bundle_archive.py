from __future__ import annotations

import json
import os
import random
import sys
import zipfile

import pytest

from pycuda._jit.bundles import archive
from pycuda._jit.bundles.archive import Archive, BundleError, Record


ENTRIES = {
    "aa": [Record({"gpu": "sm_80"}, b"first"*50), Record({"gpu": "sm_90"}, b"second"*50)],
    "aab": [Record({"log": "caf\xe9 \udcff"}, b"")]}


@pytest.fixture
def path(tmp_path):
    name = str(tmp_path / "José's app.kernels")
    archive.write(name, ENTRIES)
    return name


def last(facts):
    return len(facts) - 1


def rewrite(path, change, compression=zipfile.ZIP_DEFLATED):
    """Pack the members again, each as *change* returns it, or not at all for None."""
    with zipfile.ZipFile(path) as old:
        members = {name: change(name, old.read(name)) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in reversed(members.items()):
            if content is not None:
                new.writestr(name, content)


def test_records_come_back(path):
    bundle = Archive(path)
    assert bundle.read_all() == ENTRIES
    assert bundle.find("aa", last) == ENTRIES["aa"][1]
    assert bundle.find("aa", lambda facts: None) is None
    assert bundle.find("a", last) is None


def test_order_within_facts_is_kept(path):
    archive.write(path, {"aa": [Record({"b": 1, "a": 2}, b"")]})
    assert list(Archive(path).find("aa", last).facts) == ["b", "a"]


def test_it_is_a_zip_with_a_json_manifest(path):
    with zipfile.ZipFile(path) as file:
        assert file.testzip() is None
        assert json.loads(file.read("manifest.json"))["format"] == 1


def test_another_program_may_pack_it_again(path):
    rewrite(path, lambda name, content: content, zipfile.ZIP_STORED)
    assert Archive(path).read_all() == ENTRIES


def test_same_entries_give_the_same_file(path, tmp_path):
    archive.write(str(tmp_path / "again"), dict(reversed(ENTRIES.items())))
    with open(path, "rb") as file:
        assert (tmp_path / "again").read_bytes() == file.read()


def test_many_entries(tmp_path):
    generator = random.Random(1)
    entries = {f"{generator.getrandbits(128):032x}": [Record({"n": n}, generator.randbytes(40))]
               for n in range(2000)}
    archive.write(str(tmp_path / "many"), entries)
    bundle = Archive(str(tmp_path / "many"))
    assert all(bundle.find(key, last) == records[0] for key, records in entries.items())


def test_any_damage_is_named_or_harmless(path, tmp_path):
    with open(path, "rb") as file:
        good = file.read()
    flipped = [good[:at] + bytes([good[at] ^ 0x21]) + good[at + 1:] for at in range(len(good))]
    cut = [good[:size] for size in range(0, len(good), 7)]
    for content in flipped + cut:
        (tmp_path / "bad.kernels").write_bytes(content)
        try:
            bundle = Archive(str(tmp_path / "bad.kernels"))
            found = [bundle.find(key, last) for key in ENTRIES]
        except BundleError as error:
            assert "bad.kernels" in str(error)
        else:
            assert len(content) == len(good)
            assert found == [records[-1] for records in ENTRIES.values()]


@pytest.mark.parametrize("folder", ["data/", "entries/"])
def test_changed_member_fails_its_checksum(path, folder):
    rewrite(path, lambda name, content: content.replace(b"s", b"z")
            if name.startswith(folder) else content)
    with pytest.raises(BundleError, match=r"app\.kernels is damaged.*checksum"):
        Archive(path).find("aa", last)


def test_removed_entry_is_no_miss(path):
    rewrite(path, lambda name, content: None if "/aa-" in name else content)
    with pytest.raises(BundleError, match="not those of the manifest"):
        Archive(path).find("aa", last)


def test_size_is_checked_before_unpacking(path):
    rewrite(path, lambda name, content: bytes(1 << 20) if name.startswith("data/") else content)
    with pytest.raises(BundleError, match="has 1048576 bytes, and may have 300 at most"):
        Archive(path).find("aa", last)


@pytest.mark.parametrize(("manifest", "message"), [
    (b'{"format": 2}', "has format 2.*Update PyCUDA"), (b'{"format": "1"}', "is damaged"),
    (b"[]", "is damaged"), (b"["*100_000, "is damaged"), (b"\xff", "is damaged"),
    (None, "is damaged: it has no manifest")], ids=range(6))
def test_bad_manifest(path, manifest, message):
    rewrite(path, lambda name, content: manifest if name == "manifest.json" else content)
    with pytest.raises(BundleError, match=rf"app\.kernels {message}"):
        Archive(path)


def test_missing_file_and_folder_are_named(tmp_path):
    for name in (tmp_path / "absent.kernels", tmp_path):
        with pytest.raises(BundleError, match=f"{name.name} cannot be read"):
            Archive(str(name))


def test_open_bundle_follows_a_replacement(path):
    bundle = Archive(path)
    archive.write(path, {"new": ENTRIES["aab"]})
    assert bundle.find("new", last) == ENTRIES["aab"][0]


def test_failed_write_leaves_the_file(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_DATA", 1000)
    with pytest.raises(BundleError, match="cannot be written: a result of 1001 bytes"):
        archive.write(path, {"aa": [Record({}, bytes(1001))]})
    assert Archive(path).read_all() == ENTRIES
    assert os.listdir(os.path.dirname(path)) == [os.path.basename(path)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks and modes")
def test_writing_keeps_a_link_and_the_mode(path, tmp_path):
    os.chmod(path, 0o640)
    (tmp_path / "link").symlink_to(path)
    archive.write(str(tmp_path / "link"), {})
    assert Archive(path).read_all() == {}
    assert os.stat(path).st_mode & 0o777 == 0o640
