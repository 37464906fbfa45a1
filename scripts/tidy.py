#!/usr/bin/env python3
"""tidy.py BUILD FILE...: runs clang-tidy on those of the files that the build compiles.

clang-tidy spends nearly all of its time in the standard library, Hana and Catch2, again for every
source. So sources are checked in batches, each as one translation unit with all of their flags.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
BATCH_SIZE = 96

Flags = tuple[str, ...]


def flags_of(command: str) -> list[Flags]:
    """What decides a source's meaning: its standard, its definitions and where its headers are."""
    words = shlex.split(command)
    plain: list[Flags] = [(w,) for w in words if w.startswith(("-std", "-D", "-I", "-m"))]
    return [*plain, *(pair for pair in pairwise(words) if pair[0] == "-isystem")]


def sources_of(file: Path) -> list[Path]:
    """The file itself, or those that it includes if it is one of the build's merged units."""
    if file.parent.name != "Unity":
        return [file]
    names = re.findall(r'^#include "(.+\.cpp)"', file.read_text(), re.MULTILINE)
    return [Path(name) for name in names]


def family_of(source: Path) -> str:
    """Sources of one family have most of their headers in common."""
    if "standin" in source.relative_to(ROOT).parts:
        return "standin"
    if source.relative_to(ROOT).parts[0] in ("core", "jit", "src"):
        return "library"
    if source.relative_to(ROOT).parts[0] == "python":
        # The entries expand differently there, so it shares its headers with nothing.
        return "entries" if "listed" in source.parts else "python"
    return "tests" if source.name.endswith("_test.cpp") else "programs"


def combined(sources: list[Path]) -> str:
    lines = []
    for number, source in enumerate(sources):
        include = f'#include "{source}"  // NOLINT(bugprone-suspicious-include)'
        text = source.read_text()
        if not source.name.endswith("_test.cpp") or re.search(
            r"^namespace \S+ {", text, re.MULTILINE
        ):
            lines += [f"#define main main_{number}", include, "#undef main"]
            continue
        # Tests reuse names and define nothing for others, so each gets a namespace. Its headers
        # come first, and are then skipped inside it.
        for header in re.findall(r"^#include (\S+)", text, re.MULTILINE):
            beside = source.parent / header.strip('"')
            lines.append(f'#include "{beside}"' if beside.is_file() else f"#include {header}")
        lines += [f"namespace source_{number} {{", include, "}"]
    return "\n".join(lines) + "\n"


def clang_tidy(sources: list[Path], flags: Flags) -> str:
    """Its complaints; empty if it has none."""
    with tempfile.TemporaryDirectory() as folder:
        unit = sources[0]
        if len(sources) > 1:
            unit = Path(folder, "batch.cpp")
            unit.write_text(combined(sources))
        command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", str(unit)]
        command += ["--", *flags, "-w", "-ferror-limit=0"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    return done.stdout or f"{done.stderr}clang-tidy ended with status {done.returncode}\n"


def check(sources: list[Path], flags: Flags) -> str:
    complaints = clang_tidy(sources, flags)
    errors = list(
        re.finditer(r"^(.+?):\d+:\d+: error: .*diagnostic-error]", complaints, re.MULTILINE)
    )
    if not errors or len(sources) == 1:
        return complaints

    # Private names may clash. The sources that lose go into a batch of their own.
    print(f"A batch is checked again in parts, which is slow: {errors[0][0]}", file=sys.stderr)
    blamed = {error[1] for error in errors}
    apart = [source for source in sources if str(source) in blamed]
    if len(apart) in (0, len(sources)):
        apart = sources[: len(sources) // 2]
    return check(apart, flags) + check([s for s in sources if s not in apart], flags)


def main() -> int:
    build, *files = sys.argv[1:]
    wanted = {Path(file).resolve() for file in files}
    families: dict[str, dict[Path, list[Flags]]] = defaultdict(dict)
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        for source in wanted.intersection(s.resolve() for s in sources_of(Path(entry["file"]))):
            families[family_of(source)][source] = flags_of(entry["command"])

    batches = []
    for family in families.values():
        sources = sorted(family)
        flags = tuple(chain(*dict.fromkeys(chain(*family.values()))))
        batches += [
            (sources[i : i + BATCH_SIZE], flags) for i in range(0, len(sources), BATCH_SIZE)
        ]
    batches.sort(key=lambda batch: -len(batch[0]))

    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for complaints in pool.map(lambda batch: check(*batch), batches):
            print(complaints, end="", flush=True)
            failed = failed or bool(complaints)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
