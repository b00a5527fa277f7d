#!/usr/bin/env python3
"""Takes upstream's build options, such as --cuda-root. The defaults find the toolkit."""
from __future__ import annotations

from tools.upstream_setup import configure


if __name__ == "__main__":
    configure()
