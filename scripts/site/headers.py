"""Reads the public declarations of include/espalier, with their comments.

The preprocessor expands each op's entry as it does for src/catalog/op_list.cpp, and keeps the
comments. libclang then finds the declarations in the same text.

A `///` comment describes the declaration below it. It also describes those that follow before the
next blank line, if they are overloads, or if it names them in backquotes. A class's comment
describes its constructors, its `operator()`, and the members that it names. Any other public
declaration is undocumented.
"""

import ast
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Diagnostic, Index, TranslationUnit
from entries import Entry

# The two bases in `detail` whose members users call, and the headings that they get.
BASES = {
    "Methods": ["Members of tensors and expressions"],
    "Cell": ["Members of parameters and buffers"],
}
CLASSES = (CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE)
FUNCTIONS = (
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
)
VALUES = (CursorKind.FIELD_DECL, CursorKind.VAR_DECL)
TYPES = (CursorKind.ENUM_DECL, CursorKind.TYPE_ALIAS_DECL, CursorKind.TYPE_ALIAS_TEMPLATE_DECL)
DECLARATIONS = (*CLASSES, *FUNCTIONS, *VALUES, *TYPES, CursorKind.CONCEPT_DECL)
# Copies, moves, specialisations, overloads for `scalar_op`, and what only the library calls.
PLUMBING = re.compile(
    r"operator ?=\(|template <>|TermPtr|shared_ptr<const detail|struct BasicFormula"
    r"|IsFormula|FormulaOperands|using EspalierDetail|\) -> Lazy<"
)
STRING = r'"(?:\\.|[^"\\])*"'
# The preprocessor drops blank lines and file names, so these comments stand for them.
BLANK, FILE, OP = "//~", "//@", "/*op*/"


@dataclass
class Header:
    introduction: str
    entries: list[Entry] = field(default_factory=list)


@dataclass
class Op:
    name: str
    doc: str
    result: str
    arguments: list[list[str]]

    def signature(self) -> str:
        kinds = {"const detail::Evaluated&": "tensor", "const detail::Optional&": "dense"}
        arguments = [
            f"{kinds.get(kind, kind)} {name}" + "".join(f" = {each}" for each in default if each)
            for name, kind, *default in self.arguments
        ]
        return plain(f"{self.name}({', '.join(arguments)}) -> {self.result}")


def plain(code: str) -> str:
    """Removes what a caller need not read."""
    code = re.sub(r"\[\[\S+\]\] |\b(inline|friend) |(espalier::)?detail::", "", code)
    return re.sub(r"(?<=[(<]) | (?=[,)])", "", " ".join(code.split()))


def without_body(function: str) -> str:
    """Cuts a function's text at its body, or at a constructor's initialisers."""
    depth = 0
    for mark in re.finditer(r"[(){]|\s:\s", function):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0 and mark[0] != ")":
            return function[: mark.start()]
    return function


def joined(include: Path) -> tuple[str, str]:
    """Returns the system's includes, and all our headers with each after those that it includes."""
    texts: dict[str, str] = {}

    def visit(name: str) -> None:
        if name not in texts:
            text = (include / name).read_text("utf-8")
            for included in re.findall(r'(?m)^#include "(.+)"', text):
                visit(included)
            texts[name] = text

    for path in sorted(include.rglob("*.hpp")):
        visit(path.relative_to(include).as_posix())
    text = "".join(f"{FILE}{name}\n{text}" for name, text in texts.items())
    system = "".join(sorted(set(re.findall(r"(?m)^#include <.+\n", text))))
    text = re.sub(r"(?m)^#(include|pragma once).*\n", "", text)
    return system, re.sub(r"(?m)^$", BLANK, text)


def preprocessed(text: str) -> str:
    command = ["g++", "-std=c++20", "-xc++", "-E", "-C", "-P", "-nostdinc", "-"]
    command += ["-DESPALIER_DETAIL_LIST_OP(...)=op_begins __VA_ARGS__ op_ends"]
    command += ["-DESPALIER_DETAIL_COMPILE_FORMULA(...)="]
    return subprocess.check_output(command, input=text, encoding="utf-8")


def parsed_op(initializer: str) -> Op:
    """An `OpEntry`'s initialiser is Python, with brackets for braces and without its pointer."""
    brackets = {"{": "[", "}": "]"}
    tokens = re.findall(STRING + "|[{},]", initializer)
    name, doc, result, arguments, *_ = ast.literal_eval(
        " ".join(brackets.get(token, token) for token in tokens)
    )
    return Op(name, doc.strip(), result, arguments)


def syntax_tree(text: str) -> Cursor:
    # libclang comes without the compiler's own headers, such as stddef.h.
    builtins = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    unit = Index.create().parse(
        "headers.cpp",
        ["-std=c++20", "-idirafter", builtins],
        [("headers.cpp", text)],
        TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    errors = [str(each) for each in unit.diagnostics if each.severity >= Diagnostic.Error]
    if errors:
        raise SystemExit("\n".join(["libclang cannot read the headers:", *errors]))
    return unit.cursor


class Reader:
    def __init__(self, include: Path) -> None:
        self.headers: dict[str, Header] = {}
        self.undocumented: list[str] = []
        system, text = joined(include)
        self.lines = (system + preprocessed(text)).split("\n")
        self.header_at: list[str] = []
        self.ops_at: dict[int, list[Op]] = {}

        name = ""
        for number, line in enumerate(self.lines):
            if line.startswith(FILE):
                name = line.removeprefix(FILE)
                opening = re.match(r"(//.*\n)*", (include / name).read_text("utf-8"))
                self.headers[name] = Header(re.sub(r"(?m)^// ?", "", opening[0] if opening else ""))
            self.header_at.append(name)
            listed = re.compile(r"op_begins(.*?)op_ends")
            if found := listed.findall(line):
                self.ops_at[number] = [parsed_op(each) for each in found]
                self.lines[number] = listed.sub(OP, line)

        text = "\n".join(self.lines)
        self.source = text.encode()
        placed = [*self.ops(), *self.namespace(syntax_tree(text), "")]
        for number, entry in sorted(placed, key=lambda pair: pair[0]):
            add(self.headers[self.header_at[number]].entries, entry)

    def ops(self) -> Iterator[tuple[int, Entry]]:
        for number, ops in self.ops_at.items():
            for op in ops:
                if not op.doc:
                    self.undocumented.append(f"{self.header_at[number]}: {op.name}")
                note = f"Python: `espalier.{op.name}`"
                yield number, Entry([op.name], [([op.signature()], op.doc)], note=note)

    def is_op(self, number: int, name: str) -> bool:
        """Whether an op's entry in the same header describes this function."""
        return any(
            op.name == name and self.header_at[line] == self.header_at[number]
            for line, ops in self.ops_at.items()
            for op in ops
        )

    def span(self, cursor: Cursor) -> tuple[int, int, int]:
        """Returns the line of a declaration, and the offsets at which it starts and ends."""
        start, end = cursor.extent.start, cursor.extent.end
        if start.line > 0:
            return start.line - 1, start.offset, end.offset
        # libclang gives no start to a function that is a template by its `auto` parameters alone.
        name = cursor.location
        first = max(self.source.rfind(mark, 0, name.offset) for mark in (b"\n", b"}", b";"))
        return name.line - 1, first + 1, end.offset

    def comment(self, number: int) -> str:
        """Returns the doc comment that ends a line, or else the one above it."""
        if "///<" in self.lines[number]:
            return self.lines[number].partition("///<")[2].strip()
        above: list[str] = []
        while (line := self.lines[number - 1].strip()).startswith(("///", "// ")):
            if line.startswith("///"):
                above.insert(0, line[4:])
            number -= 1
        return "\n".join(above)

    def signature(self, cursor: Cursor) -> str:
        _, start, end = self.span(cursor)
        text = self.source[start:end].decode()
        if cursor.kind == CursorKind.ENUM_DECL:
            return re.sub(r"(?m)^ (?=\S)", "  ", text.replace(" : std::uint8_t", ""))
        if cursor.kind in CLASSES:
            # Bases in `detail` are left out. The comments say which members those bring.
            text = re.sub(r"\s*:\s+(public )?detail::.*", "", text.partition("{")[0], flags=re.S)
        elif cursor.kind in VALUES:
            text += self.source[end:].partition(b";")[0].decode()
        elif cursor.kind in FUNCTIONS:
            text = without_body(text)
        head = r"^(template <.*?>) (requires(?:\(.*?\)(?= [a-z])| \w+<.*?>) )?"
        return re.sub(
            head, lambda match: f"{match[1]} {match[2] or ''}".strip() + "\n", plain(text)
        )

    def declarations(self, parent: Cursor) -> Iterator[tuple[int, str, Cursor]]:
        """Yields the line, the name and the cursor of each public declaration."""
        for cursor in parent.get_children():
            if cursor.kind == CursorKind.FRIEND_DECL and self.comment(self.span(cursor)[0]):
                cursor = next(cursor.get_children())
            if (
                cursor.kind not in DECLARATIONS
                or cursor.access_specifier == AccessSpecifier.PRIVATE
            ):
                continue
            if cursor.kind in CLASSES and not cursor.is_definition():
                continue
            if cursor.kind in FUNCTIONS and cursor.canonical != cursor:
                continue
            number, start, end = self.span(cursor)
            if re.match(rb"[^;{]*(\{\}[^;{]*)*= delete;", self.source[start:]):
                continue
            text = " ".join(self.source[start:end].decode().split())
            name = re.sub(r"(?<=\w)<.*", "", cursor.spelling) if cursor.spelling else ""
            name = cursor.spelling if name.startswith("operator") else name
            is_copy = re.match(rf"(\S+ )?{re.escape(name)}\((const )?{re.escape(name)}&", text)
            is_plumbing = PLUMBING.search(
                text.partition("{")[0] if cursor.kind in CLASSES else text
            )
            # Hana's macro declares a module's parts, which `parts` shows as they are written.
            is_part = "BOOST_HANA" in self.lines[number]
            if not (is_copy or is_plumbing or is_part or name.startswith("<")):
                yield number, name, cursor

    def namespace(self, parent: Cursor, prefix: str) -> Iterator[tuple[int, Entry]]:
        for cursor in parent.get_children():
            if parent.kind == CursorKind.TRANSLATION_UNIT:
                if cursor.spelling == "espalier":
                    yield from self.namespace(cursor, "")
            elif cursor.kind == CursorKind.NAMESPACE and cursor.spelling == "detail":
                for number, name, base in self.declarations(cursor):
                    if name in BASES and base.kind in CLASSES:
                        entry = Entry(BASES[name], [([], self.comment(number))])
                        self.add_members(entry, base, name, inherited=True)
                        yield number, entry
            elif cursor.kind == CursorKind.NAMESPACE and cursor.spelling != "op":
                yield from self.namespace(cursor, f"{prefix}{cursor.spelling}::")
        if parent.kind == CursorKind.NAMESPACE:
            prefix = prefix.removeprefix("models::") if "trellis" in prefix else prefix
            for number, _, entry in self.groups(parent, prefix, None):
                yield number, entry

    def groups(
        self, parent: Cursor, prefix: str, owner: Entry | None
    ) -> Iterator[tuple[int, Cursor, Entry]]:
        """Yields an entry for each comment, with all the declarations that it describes."""
        group, first, offset = None, 0, -1
        for number, name, cursor in self.declarations(parent):
            # An op's entry describes what it expands to, and the `a` of `int a, b;` stands for `b`.
            if number in self.ops_at or self.span(cursor)[1] == offset:
                continue
            offset, signature = self.span(cursor)[1], self.signature(cursor)
            comment = "" if group and number == first else self.comment(number)
            if comment:
                group, first = Entry([prefix + name], [([signature], comment)]), number
                if cursor.kind in CLASSES:
                    self.add_members(group, cursor, prefix + name)
                yield number, cursor, group
            elif (
                group
                and BLANK not in self.lines[first:number]
                and (number == first or describes(group, prefix, name))
            ):
                group.names += [prefix + name] * (prefix + name not in group.names)
                group.parts[0][0].append(signature)
            elif owner and (
                name in ("operator()", parent.spelling) or mentions(owner.parts[0][1], name)
            ):
                owner.parts[0][0].append("  " + signature.replace("\n", "\n  "))
            elif owner or not self.is_op(number, name):
                where = f"{parent.spelling}::" if owner else ""
                self.undocumented.append(f"{self.header_at[number]}: {where}{name}")

    def add_members(self, entry: Entry, cursor: Cursor, name: str, inherited: bool = False) -> None:
        _, start, end = self.span(cursor)
        macro = rf"BOOST_HANA_DEFINE_STRUCT\({cursor.spelling},(.*?)\);"
        if parts := re.search(macro, self.source[start:end].decode(), re.S):
            for kind, part in re.findall(r"\((.*?), (\w+)\)", parts[1]):
                entry.parts[0][0].append(f"  {kind} {part}")

        prefix = "" if inherited else name.rpartition("::")[2] + "::"
        for _, member, group in self.groups(cursor, prefix, entry):
            if member.kind in VALUES:
                entry.options.append(group)
            else:
                add(entry.members, group)
        if inherited:
            entry.parts[0][0].clear()


def mentions(comment: str, name: str) -> bool:
    spelling = re.escape(name.removeprefix("operator"))
    return any(re.search(rf"(?<!\w){spelling}(?!\w)", code) for code in comment.split("`")[1::2])


def describes(group: Entry, prefix: str, name: str) -> bool:
    return prefix + name in group.names or mentions(group.parts[0][1], name)


def add(entries: list[Entry], entry: Entry) -> None:
    """Overloads that have comments of their own share one heading."""
    for earlier in entries:
        if earlier.names == entry.names:
            earlier.parts += entry.parts
            earlier.note = earlier.note or entry.note
            return
    entries.append(entry)
