"""The fork's own tools: packaging, the patch series and the developer commands."""
from __future__ import annotations

from pathlib import Path


ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


class ToolError(SystemExit):
    """Stops a build or a command with one message and no traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(f"error: {message}")
