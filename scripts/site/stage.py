"""stage.py PAGES STUBS: writes the Markdown that Sphinx turns into the site, to the folder PAGES.

- README.md, CHANGELOG.md and docs/ are copied. The links under the README's "Documentation" heading
  give the navigation, and those under "Contents" in docs/reference/README.md give the reference's.
- In docs/reference, a heading that is a link to a header or to a Python module gets that file's
  reference below it. STUBS is the built Python package, which need not exist.
- Any other link to such a file leads to that section, or with `#name` to one entry of it. A link to
  any other file of the repository leads to a page that shows the file.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import package
from entries import Entry, markdown
from headers import Reader

ROOT = Path(__file__).resolve().parents[2]
README, INCLUDE = ROOT / "README.md", ROOT / "include"
SECTION = re.compile(r"(?m)^## \[(.+)\]\((\S+\.(?:hpp|py))\)$")
# Code is matched too, so that what looks like a link inside it is left alone.
LINK = re.compile(r"(?s)```.*?```|`[^`]*`|(?<=\]\()(?!https?:)(?P<link>[^)\s]+)(?=\))")
LANGUAGES = {
    ".cpp": "cpp",
    ".hpp": "cpp",
    ".h": "cpp",
    ".cuh": "cuda",
    ".py": "python",
    ".sh": "sh",
}
NO_STUBS = """```{note}
This site was built without the compiled package, so the compiled classes and functions are not
listed on this page. Run `scripts/test --python` and then `scripts/docs` to add them.
```"""


class Site:
    def __init__(self, folder: Path, stubs: Path) -> None:
        self.folder, self.stubs = folder, stubs
        self.pages = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
        reader = Reader(INCLUDE)
        self.faults = [f"include/{each} has no doc comment" for each in reader.undocumented]

        # Each file that has a section, with its introduction and its entries.
        self.sections: dict[Path, tuple[str, list[Entry]]] = {}
        for page in self.pages:
            for title, link in SECTION.findall(page.read_text("utf-8")):
                path = (page.parent / link).resolve()
                if not path.exists():
                    self.faults.append(f"{page.relative_to(ROOT)}: there is no {link}")
                elif path.suffix == ".py":
                    self.sections[path] = package.read(path, title, stubs)
                else:
                    header = reader.headers.pop(path.relative_to(INCLUDE).as_posix())
                    self.sections[path] = (header.introduction, header.entries)
        self.faults += [
            f"include/{name} is on no page of docs/reference"
            for name, header in reader.headers.items()
            if header.entries
        ]

        # For each language, the first entry that has each name. Ops come before their overloads.
        self.named: dict[str, dict[str, Entry]] = {".hpp": {}, ".py": {}}
        listed = [(path, entry) for path, (_, found) in self.sections.items() for entry in found]
        labels: set[str] = set()
        for path, entry in sorted(listed, key=lambda pair: not pair[1].note):
            entry.label = f"{label(path)}-{spelled(entry.names[0])}"
            while entry.label in labels:  # As for `Masked` and `masked`.
                entry.label += "-2"
            labels.add(entry.label)
            for name in entry.names:
                self.named[path.suffix].setdefault(name, entry)

    def staged(self, path: Path) -> Path:
        if path == README:
            return self.folder / "index.md"
        if path in self.pages:
            return self.folder / path.relative_to(ROOT)
        return self.folder / "source" / f"{path.relative_to(ROOT)}.md"

    def write(self, path: Path, text: str) -> None:
        self.staged(path).parent.mkdir(parents=True, exist_ok=True)
        self.staged(path).write_text(text, "utf-8")

    def show(self, path: Path) -> None:
        """Writes the page of a source file, or of a folder."""
        if self.staged(path).exists():
            return
        if path.is_dir():
            files = sorted(each for each in path.iterdir() if each.suffix in LANGUAGES)
            body = "\n".join(f"- [{f.name}]({self.target(path, f, '')})" for f in files)
            body += "".join(f"\n- {each.name}/" for each in sorted(path.glob("[!_]*/")))
        else:
            body = f"`````{LANGUAGES.get(path.suffix, 'text')}\n{path.read_text('utf-8')}`````"
        title = path.relative_to(ROOT)
        self.write(path, f"---\norphan: true\nnosearch: true\n---\n# {title}\n\n{body}\n")

    def target(self, page: Path, path: Path, anchor: str) -> str | None:
        """Returns the link from a page to a file of the repository, or None if it is broken."""
        if path in self.sections:
            labels = {
                re.split(r"::|\.", name)[-1]: entry.label
                for entry in reversed(self.sections[path][1])
                for name in entry.names
            }
            if anchor not in labels and anchor and path.suffix == ".hpp":
                return None
            # A compiled Python name is absent without the stubs, so its section stands in for it.
            return "#" + labels.get(anchor, label(path))
        if not path.exists():
            return None
        if path.suffix in (".svg", ".jpg", ".png"):
            copy = self.folder / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            return os.path.relpath(shutil.copy(path, copy), self.staged(page).parent)
        if path not in self.pages:
            self.show(path)
            anchor = ""
        link = os.path.relpath(self.staged(path), self.staged(page).parent)
        return f"{link}#{anchor}" if anchor else link  # Sphinx checks the anchor.

    def relinked(self, page: Path, text: str) -> str:
        def replace(match: re.Match[str]) -> str:
            if not match["link"]:
                return match[0]
            name, _, anchor = match["link"].partition("#")
            link = self.target(page, (page.parent / name).resolve() if name else page, anchor)
            if link is None:
                self.faults.append(f"{page.relative_to(ROOT)}: the link to {match[0]} is broken")
            return link or ""

        return LINK.sub(replace, text)

    def section(self, page: Path, title: str, path: Path) -> str:
        introduction, entries = self.sections.get(path, ("", []))
        named = self.named[path.suffix]

        def link(text: str, entry: Entry) -> str:
            """Links the pages that a comment names, and the names that are not its own."""
            signatures = [s for e in (entry, *entry.options) for part in e.parts for s in part[0]]
            own = set(re.findall(r"\w+", " ".join(signatures)))
            scope = entry.names[0].rpartition("::")[0] if entry.names else ""

            def replace(match: re.Match[str]) -> str:
                if match["page"]:
                    target = self.target(page, ROOT / match["page"], "")
                    if target is None:
                        self.faults.append(f"{path.relative_to(ROOT)}: there is no {match[0]}")
                    return f"[]({target})"
                name = match["name"] or ""
                other = named.get(f"{scope}::{name}") or named.get(name)
                if name.startswith("espalier."):
                    other = self.named[".py"].get(name.removeprefix("espalier."))
                if not other or other is entry or (name in own and name.islower()):
                    return match[0]
                return f"[{match[0]}](#{other.label})"

            return re.sub(
                r"(?m)^    .*|`(?P<name>[^`]+)`|(?P<page>docs/[\w/-]+\.md)", replace, text
            )

        blocks = [f"({label(path)})=\n## {title}", link(introduction, Entry([], []))]
        if path.suffix == ".hpp":
            self.show(path)
            source = os.path.relpath(self.staged(path), self.staged(page).parent)
            blocks.append(f"Declared in [{path.relative_to(INCLUDE)}]({source}).")
        elif title == "espalier" and not (self.stubs / "espalier/_native.pyi").exists():
            blocks.append(NO_STUBS)
        blocks += [markdown(entry, LANGUAGES[path.suffix], link) for entry in entries]
        return "\n\n".join(blocks) + "\n"

    def navigation(self, page: Path, heading: str, last: str = "") -> str:
        """Lists the pages that a section links to. Each row of a table is a captioned group."""
        section = page.read_text("utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        groups: dict[str, list[str]] = {}
        seen = set()
        for line in [*section.splitlines(), last]:
            caption = re.match(r"\| ([^|\[]+) \|", line)
            for name in re.findall(r"\]\(([\w/.-]+\.md)", line):
                if name not in seen:
                    groups.setdefault(caption[1] if caption else "", []).append(name)
                seen.add(name)
        return "".join(
            "\n```{toctree}\n:hidden:\n:titlesonly:\n"
            + f":caption: {caption}\n" * bool(caption)
            + "".join(f"\n{name}" for name in names)
            + "\n```\n"
            for caption, names in groups.items()
        )

    def stage(self, page: Path) -> None:
        first, *rest = SECTION.split(page.read_text("utf-8"))
        text = self.relinked(page, first)
        for title, link, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            text += self.section(page, title, (page.parent / link).resolve())
            text += self.relinked(page, after)
        if page == README:
            text += self.navigation(page, "Documentation", last="| Releases | [](CHANGELOG.md)")
        elif page.name == "README.md":
            text += self.navigation(page, "Contents")
        self.write(page, text)


def label(path: Path) -> str:
    return re.sub(r"[\W_]+", "-", path.as_posix().rpartition("/espalier/")[2]).strip("-")


def spelled(name: str) -> str:
    """Returns a name without its namespace, in the characters that a label may have."""
    return "-".join(re.findall(r"[a-z0-9]+", re.split(r"::|\.", name)[-1].lower()))


def main() -> int:
    folder, stubs = (Path(argument).resolve() for argument in sys.argv[1:])
    shutil.rmtree(folder, ignore_errors=True)
    site = Site(folder, stubs)
    for page in site.pages:
        site.stage(page)
    for fault in site.faults:
        print(fault, file=sys.stderr)
    return int(bool(site.faults))


if __name__ == "__main__":
    sys.exit(main())
