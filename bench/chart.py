"""Draws the cold and warm times as an SVG bar chart on a logarithmic axis."""
from __future__ import annotations

import math
from typing import TYPE_CHECKING

from bench.targets import NVCC, NVRTC


if TYPE_CHECKING:
    from collections.abc import Mapping

_COLORS = {NVRTC: "#0b6e4f", NVCC: "#5cb88a", "2026.1": "#8a8a8a", "CuPy": "#d98a2b",
           "cuda.core": "#4a74b8"}


def draw(results: Mapping[str, Mapping[str, Mapping[str, float]]]) -> str:
    parts = []
    bottom = 0
    for left, state in [(10, "cold"), (400, "warm")]:
        y = 24
        parts.append(f'<text x="{left}" y="{y}" font-weight="bold">{state}: source to kernel, '
                     "in ms (logarithmic)</text>")
        for task in (task for task in results if task.startswith(state)):
            y += 24
            parts.append(f'<text x="{left}" y="{y}" font-weight="bold">{task.split()[1]}</text>')
            for name, result in results[task].items():
                if name not in _COLORS:
                    continue
                y += 16
                width = round(50*max(0.05, math.log10(result["ms"]) + 0.5))
                label = f"{result['ms']:.1f}" if result["ms"] < 10 else round(result["ms"])
                parts.append(
                    f'<text x="{left}" y="{y}">{name}</text><rect x="{left + 100}" y="{y - 10}" '
                    f'width="{width}" height="12" fill="{_COLORS[name]}"/>'
                    f'<text x="{left + 105 + width}" y="{y}">{label}</text>')
        bottom = max(bottom, y + 14)
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{bottom}" '
            'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" '
            'fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n")
