#!/usr/bin/env python3
"""Draw docs/performance.svg from the table of workloads in docs/performance.md."""

import argparse
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
SERIES = {"Bunny": "#2f6f4f", "Scans": "#e0a030"}
WIDTH, LEFT, RIGHT, TOP, PITCH, BAR = 720, 130, 50, 56, 32, 11


@dataclass
class Workload:
    name: str
    speed_ups: list[float]


def read_table(page: str) -> list[Workload]:
    """The rows of the page's table."""
    lines = page[page.index("| Workload |") :].split("\n\n")[0].splitlines()
    header, _, *rows = [[cell.strip(" *") for cell in line.split("|")[1:-1]] for line in lines]
    columns = [at for at, title in enumerate(header) if title == "Speed-up"]
    return [
        Workload(re.findall(r"`(\w+)`", row[0])[0], [float(row[at]) for at in columns])
        for row in rows
    ]


def text(x: float, y: float, words: object, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'
    )


def draw(workloads: list[Workload]) -> str:
    """Bars start at the peer's speed, and each doubling has the same length."""
    ratios = [ratio for each in workloads for ratio in each.speed_ups]
    low, high = min(1, *ratios), max(ratios)

    def place(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low)

    height = TOP + PITCH * len(workloads) + 24
    title = "Times as fast as the best peer, on two CPU cores"
    parts = [box(0, 0, WIDTH, height, "white"), text(LEFT, 20, title)]
    for at, (name, colour) in enumerate(SERIES.items()):
        parts.append(box(LEFT + 80 * at, 31, BAR, BAR, colour))
        parts.append(text(LEFT + 80 * at + 16, 41, name))
    for tick in (2**power for power in range(int(math.log2(high)) + 1)):
        parts.append(box(place(tick), TOP - 4, 1, height - TOP - 16, "#ddd"))
        parts.append(text(place(tick), height - 6, tick, "middle"))
    for row, workload in enumerate(workloads):
        top = TOP + PITCH * row
        parts.append(text(LEFT - 8, top + BAR + 4, workload.name, "end"))
        for at, (speed_up, colour) in enumerate(
            zip(workload.speed_ups, SERIES.values(), strict=True)
        ):
            y = top + at * (BAR + 1)
            start, end = sorted([place(1), place(speed_up)])
            parts.append(box(start, y, end - start, BAR, colour))
            parts.append(text(end + 6, y + BAR - 1, speed_up))
    size = f'width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="only fail if the chart is out of date"
    )
    chart, path = draw(read_table((DOCS / "performance.md").read_text())), DOCS / "performance.svg"
    if not parser.parse_args().check:
        path.write_text(chart)
    elif path.read_text() != chart:
        sys.exit(f"{path} no longer shows the table: run bench/chart.py")


if __name__ == "__main__":
    main()
