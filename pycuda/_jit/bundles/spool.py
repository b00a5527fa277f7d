"""The folder through which the processes of a recorded program report to the ``bundle`` command.

Each record is a file at once, so that it does not matter how a process ends.
"""
from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pycuda._jit.base.arch import Arch, parse_arch
from pycuda._jit.bundles import keys
from pycuda._jit.bundles.archive import Record


#: The command reports the architectures to build for, and its program the others.
Topic = Literal["arch", "warning", "error"]


def identity(record: Record) -> str:
    """Return what a record has in common with another of its key that it replaces."""
    return keys.digest_of_json(
        {name: value for name, value in record.facts.items() if name != "answer"})


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def _write(self, name: str, content: bytes) -> None:
        temporary = self._folder / f"{os.urandom(8).hex()}.tmp"
        temporary.write_bytes(content)
        temporary.replace(self._folder / name)

    def archs(self) -> list[Arch]:
        return [arch for arch in map(parse_arch, self.reports("arch")) if arch]

    def add(self, key: str, record: Record) -> None:
        self._write(f"{key}-{identity(record)}.record",
                    json.dumps(record.facts).encode() + b"\n" + record.data)

    def records(self) -> Iterator[tuple[str, Record]]:
        for path in sorted(self._folder.glob("*.record")):
            facts, _, data = path.read_bytes().partition(b"\n")
            yield path.name.partition("-")[0], Record(json.loads(facts), data)

    def report(self, topic: Topic, message: str) -> None:
        self._write(f"{keys.digest_of_json(message)}.{topic}", json.dumps(message).encode())

    def reports(self, topic: Topic) -> list[str]:
        return sorted(json.loads(path.read_bytes()) for path in self._folder.glob(f"*.{topic}"))
