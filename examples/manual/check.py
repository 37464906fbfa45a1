"""check.py BIN: holds README.md and docs/ to the code, and to what the programs in BIN print.

- A `cpp` or `python` block is a run of lines from an example or a header, or from a program's
  output. A `text` block is a run of output. Indentation and blank lines do not count, and a line
  of `// …` or `# …` separates runs.
- Every relative link, anchor and mention of a page in the code leads somewhere.
- docs/limits.md names every variable that the library reads.

scripts/docs checks the rest: that every public name has a doc comment and a place in the reference.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = (["espalier-readme", "--source"], ["espalier-tutorial"], ["espalier-manual"])
QUOTABLE = ("examples", "include", "tests/package/consumer", "tests/support")
FOLDERS = (
    "bench",
    "cmake",
    "core",
    "examples",
    "include",
    "jit",
    "python",
    "scripts",
    "src",
    "tests",
)
# Commands, build files, and output that differs from run to run.
UNCHECKED = ("sh", "cmake", "console")
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def texts(folders: tuple[str, ...], *suffixes: str) -> dict[Path, str]:
    found = (path for folder in folders for path in sorted((ROOT / folder).rglob("*")))
    return {p: p.read_text("utf-8") for p in found if p.suffix in suffixes and p.is_file()}


def lines(text: str) -> str:
    """With a newline at each end, so that one is in another only as whole lines."""
    return (
        "".join(f"\n{' '.join(line.split())}" for line in text.splitlines() if line.strip()) + "\n"
    )


def stale_blocks(page: str, known: dict[str, str]) -> Iterator[str]:
    for language, block in BLOCK.findall(page):
        if language in UNCHECKED:
            continue
        if language not in known:
            yield f"a block's language is none of {[*known, *UNCHECKED]}:\n{block}"
            continue
        for run in re.split(r"^ *(?://|#) …$", block, flags=re.MULTILINE):
            if lines(run) not in known[language]:
                yield f"no example has or prints these lines:\n{run}"


def anchors(page: Path) -> list[str]:
    """As GitHub makes them. A link to a source file may name any word in it, such as an op."""
    if page.suffix != ".md":
        return re.findall(r"\w+", page.read_text("utf-8"))
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    titles = (re.sub(r"\]\(.*\)", "", heading).lower() for heading in headings)
    return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def broken_links(page: Path) -> Iterator[str]:
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {link} is broken"


def unnamed(page: str, names: set[str]) -> Iterator[str]:
    assert names, f"nothing was found for {page} to name"
    spans = re.findall(r"`([^`]+)`", BLOCK.sub("", (ROOT / page).read_text("utf-8")))
    for name in sorted(names - set(re.findall(r"\w+", " ".join(spans)))):
        yield f"{page}: {name} is missing"


def faults(output: str) -> Iterator[str]:
    known = {
        "cpp": lines("\n".join([*texts(QUOTABLE, ".cpp", ".hpp").values(), output])),
        "python": lines("\n".join(texts(QUOTABLE, ".py").values())),
        "text": lines(output),
    }
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for fault in [*stale_blocks(page.read_text("utf-8"), known), *broken_links(page)]:
            yield f"{page.relative_to(ROOT)}: {fault}"

    for path, text in texts(FOLDERS, ".cpp", ".hpp", ".h", ".cuh", ".py", ".sh").items():
        for name in re.findall(r"\bdocs/[\w/-]+\.md", text):
            if not (ROOT / name).exists():
                yield f"{path.relative_to(ROOT)}: there is no {name}"

    library = "\n".join(texts(("core", "jit", "src"), ".cpp").values())
    yield from unnamed("docs/limits.md", set(re.findall(r'\("(ESPALIER_[A-Z_]+)"[,)]', library)))


def main() -> int:
    built = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        output = "".join(
            subprocess.check_output([built / name, *options], cwd=folder, encoding="utf-8")
            for name, *options in PROGRAMS
        )
    found = list(faults(output))
    print("\n".join(found) or "The manual agrees with the code.")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
