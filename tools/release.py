"""The pinned PyCUDA release: getting it, checking it and reading it."""
from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from tools import ROOT, ToolError


PIN = ROOT / "patches" / "upstream.json"
DOWNLOADS = ROOT / "upstream"


class File(NamedTuple):
    data: bytes
    executable: bool = False


def pinned() -> tuple[str, str]:
    """Return the release's version and sha256."""
    pin = json.loads(PIN.read_text(encoding="utf-8"))
    return pin["version"], pin["sha256"]


def download(version: str, sha256: str | None) -> Path:
    """Get a source release through pip, and so from pip's configured index."""
    with tempfile.TemporaryDirectory() as scratch:
        # pip runs the release's setup.py. Given a hash, it checks that first.
        wanted = Path(scratch, "requirements.txt")
        wanted.write_text(f"pycuda=={version}" + (f" --hash=sha256:{sha256}" if sha256 else ""),
                          encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps",
             "--no-binary", "pycuda", "--dest", scratch, "--requirement", str(wanted)],
            cwd=scratch, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise ToolError(
                f"pip could not get the source release of PyCUDA {version}. To build offline, "
                f"set PYCUDA_UPSTREAM_SDIST to a copy of it. pip said:\n{done.stderr}")
        DOWNLOADS.mkdir(exist_ok=True)
        path = DOWNLOADS / f"pycuda-{version}.tar.gz"
        shutil.move(next(Path(scratch).glob("*.tar.gz")), path)
        return path


def tarball() -> Path:
    """Return the pinned release's archive, checked against its hash."""
    version, sha256 = pinned()
    given = os.environ.get("PYCUDA_UPSTREAM_SDIST")
    path = Path(given).resolve() if given else DOWNLOADS / f"pycuda-{version}.tar.gz"
    if not path.is_file():
        if given:
            raise ToolError(f"PYCUDA_UPSTREAM_SDIST names {path}, which is not a file.")
        download(version, sha256)

    found = hashlib.sha256(path.read_bytes()).hexdigest()
    if found != sha256:
        raise ToolError(
            f"{path} is not PyCUDA {version}: its sha256 hash is {found}, and {PIN.name} pins "
            f"{sha256}. Replace or remove the file.")
    return path


def read(archive: Path) -> dict[str, File]:
    """Return the files of a source release, by their paths below its top folder."""
    files = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            name = member.name.partition("/")[2]
            content = tar.extractfile(member) if member.isfile() else None
            if content and not name.startswith("pycuda.egg-info/"):
                files[name] = File(content.read(), bool(member.mode & 0o100))
    return files
