"""An entry of the reference, in either language, and its Markdown."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

WIDTH = 92


@dataclass
class Entry:
    """A class, an op, or the functions or options that share one comment."""

    names: list[str]
    # Signatures, each list followed by the text that describes it.
    parts: list[tuple[list[str], str]]
    options: list["Entry"] = field(default_factory=list)
    members: list["Entry"] = field(default_factory=list)
    note: str = ""
    label: str = ""


def wrapped(signature: str) -> str:
    """Breaks a signature's long lines after commas."""
    lines = []
    for line in signature.splitlines():
        first, *rest = re.split(r"(?<=,) ", line)
        lines.append(first)
        for piece in rest:
            if len(lines[-1]) + len(piece) < WIDTH:
                lines[-1] += " " + piece
            else:
                lines.append("    " + piece)
    return "\n".join(lines)


def markdown(entry: Entry, language: str, link: Callable[[str, Entry], str], level: int = 3) -> str:
    """`link` turns the names in an entry's text into links."""
    blocks = [f"({entry.label})="] if entry.label else []
    names = (name if " " in name else f"`{name}`" for name in entry.names)
    blocks.append("#" * level + " " + ", ".join(names))
    for signatures, text in entry.parts:
        if signatures:
            blocks.append("\n".join([f"```{language}", *map(wrapped, signatures), "```"]))
        blocks.append(link(text, entry))
    blocks.append(link(entry.note, entry))
    for option in entry.options:
        for signatures, text in option.parts:
            terms = " ".join(f"`{signature}`" for signature in signatures)
            blocks.append(f"{terms}\n: " + link(text, entry).replace("\n", "\n  "))
    blocks += [markdown(member, language, link, 4) for member in entry.members]
    return "\n\n".join(filter(None, blocks))
