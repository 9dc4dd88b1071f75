#!/usr/bin/env python3
"""Draws the lines of `./dev bench --json`, read from standard input, as an SVG chart."""

import argparse
import json
import math
import re
import sys
from dataclasses import dataclass, fields
from html import escape

WIDTH, TOP, ROW = 820, 52, 20
NAMES_END, TARGET_X, VALUES_X = 210, 410, 610
PIXELS_PER_DOUBLING, DOUBLINGS = 90, 2

STYLE = """
text { font: 12px sans-serif; fill: #222 } line { stroke: #222 } .grid { stroke: #ddd }
.met { fill: #5b9bd5 } .missed { fill: #e8842c } text.missed { fill: #b35400; font-weight: bold }
"""


@dataclass(frozen=True)
class Result:
    name: str
    ratio: float
    ratio_min: float
    ratio_max: float
    target: float
    better: str
    met: bool

    def x_of(self, ratio: float) -> float:
        """Results differ in their units, so each is placed by how far it is from its target."""
        lead = math.log2(max(ratio, sys.float_info.min) / self.target)
        if self.better == "lower":
            lead = -lead
        return TARGET_X + PIXELS_PER_DOUBLING * max(-DOUBLINGS, min(DOUBLINGS, lead))


def read_result(line: str) -> Result:
    given = json.loads(line)
    return Result(**{field.name: given[field.name] for field in fields(Result)})


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "plain") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" class="{style}">{escape(words)}</text>'


def axis(bottom: int) -> list[str]:
    shapes = [text(TARGET_X, 18, "Median and range, against each target", "middle")]
    for step in range(-DOUBLINGS, DOUBLINGS + 1):
        x = TARGET_X + step * PIXELS_PER_DOUBLING
        label = f"{2 ** abs(step)}× {'better' if step > 0 else 'worse'}" if step else "target"
        style = "grid" if step else "plain"
        shapes.append(text(x, TOP - 10, label, "middle"))
        shapes.append(f'<line x1="{x}" x2="{x}" y1="{TOP - 4}" y2="{bottom}" class="{style}"/>')
    return shapes


def row(result: Result, top: int) -> list[str]:
    median, middle = result.x_of(result.ratio), top + ROW // 2
    least, most = result.x_of(result.ratio_min), result.x_of(result.ratio_max)
    figures = f"{result.ratio:.2f}, target {'≤' if result.better == 'lower' else '≥'} "
    figures += f"{result.target:.3g}" + ("" if result.met else ": missed")
    return [
        text(NAMES_END, middle + 4, result.name, "end"),
        f'<rect x="{min(median, TARGET_X):.1f}" width="{abs(median - TARGET_X):.1f}"'
        f' y="{top + 3}" height="{ROW - 6}" class="{"met" if result.met else "missed"}"/>',
        f'<line x1="{least:.1f}" x2="{most:.1f}" y1="{middle}" y2="{middle}"/>',
        text(VALUES_X, middle + 4, figures, style="plain" if result.met else "missed"),
    ]


def chart(results: list[Result]) -> str:
    bottom = TOP + ROW * len(results)
    shapes = [f"<style>{STYLE}</style>", '<rect width="100%" height="100%" fill="white"/>']
    shapes += axis(bottom)
    for index, result in enumerate(results):
        shapes += row(result, TOP + ROW * index)
    size = f'width="{WIDTH}" height="{bottom + 10}" viewBox="0 0 {WIDTH} {bottom + 10}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--omit", metavar="PATTERN", type=re.compile, help="leave out the names that match"
    )
    omit = parser.parse_args().omit
    results = [read_result(line) for line in sys.stdin if line.strip()]
    shown = [result for result in results if not (omit and omit.search(result.name))]
    if not shown:
        parser.error("there are no results to draw")
    print(chart(shown))


if __name__ == "__main__":
    main()
