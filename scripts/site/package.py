"""Reads the Python package's public names and docstrings, without importing it.

The compiled modules are read from the stubs that a build of the package generates, if there is one.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from entries import Entry

Function = ast.FunctionDef
SPECIAL = ("__init__", "__call__", "__getitem__")


def signature(function: Function, name: str) -> str:
    decorators = [ast.unparse(each) for each in function.decorator_list]
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    if "property" in decorators:
        return name + result.replace(" ->", ":")
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix(", ")
    arguments = re.sub(r"(: [^=:]+)=", r"\1 = ", arguments)
    return f"{name}({arguments}){result * (function.name != '__init__')}"


def entries(body: list[ast.stmt], prefix: str, owner: str = "") -> list[Entry]:
    """Returns the public classes and functions of a module, or the methods of the class `owner`."""
    found: dict[str, Entry] = {}
    private = {c.name: c.body for c in body if isinstance(c, ast.ClassDef) and c.name[0] == "_"}
    for node in body:
        if not isinstance(node, Function | ast.ClassDef):
            continue
        if node.name.startswith("_") and not (owner and node.name in SPECIAL):
            continue
        if any(ast.unparse(each).endswith(".setter") for each in node.decorator_list):
            continue
        entry = found.setdefault(node.name, Entry([prefix + node.name], []))
        doc = ast.get_docstring(node) or ""
        if isinstance(node, Function):
            text = signature(node, owner if node.name == "__init__" else node.name)
        else:
            text = f"class {node.name}({', '.join(map(ast.unparse, node.bases))})".removesuffix(
                "()"
            )
            # A private base has no entry, so its methods are shown with those of its subclasses.
            own = {each.name for each in node.body if isinstance(each, Function)}
            inherited = [
                method
                for base in node.bases
                for method in private.get(ast.unparse(base), [])
                if isinstance(method, Function) and method.name not in own
            ]
            entry.members = entries([*inherited, *node.body], f"{node.name}.", node.name)
        if entry.parts and entry.parts[-1][1] == doc:
            entry.parts[-1][0].append(text)
        else:
            entry.parts.append(([text], doc))

        # A method with no docstring, such as `forward`, is shown with its class.
        for member in [each for each in entry.members if not any(doc for _, doc in each.parts)]:
            entry.members.remove(member)
            entry.parts[0][0].extend(f"  {line}" for lines, _ in member.parts for line in lines)
    return list(found.values())


def module(path: Path, prefix: str, stubs: Path) -> Iterator[Entry]:
    """Yields what a module defines, and what it exports from the package's other modules."""
    tree = ast.parse(path.read_text("utf-8"))
    exported = None
    values = []
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            exported = [prefix + name for name in ast.literal_eval(node.value)]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = ast.unparse(node).partition("=")[0].partition(":")[0]
            values.append(([prefix + name for name in re.findall(r"\w+", targets)], node))
    yield from (e for e in entries(tree.body, prefix) if exported is None or e.names[0] in exported)
    for names, node in values:  # Aliases and constants, which have no docstrings.
        if exported and names[0] in exported:
            yield Entry(names, [([ast.unparse(node)], "")])

    sources = next(folder for folder in path.parents if folder.name == "espalier").parent
    for each in ast.walk(tree):
        if not isinstance(each, ast.ImportFrom) or not each.module or path.suffix == ".pyi":
            continue
        # `import *` and `import x as x` are how a module exports a name.
        wanted = [a.name for a in each.names if a.name in ("*", a.asname)]
        name = each.module.replace(".", "/")
        for origin in (sources / f"{name}.py", stubs / f"{name}.pyi"):
            if wanted and origin.exists():
                for entry in module(origin, prefix, stubs):
                    if "*" in wanted or entry.names[0].removeprefix(prefix) in wanted:
                        yield entry


def read(path: Path, name: str, stubs: Path) -> tuple[str, list[Entry]]:
    """Returns the docstring of the module `name`, and its entries in alphabetical order."""
    prefix = "" if name == "espalier" else name.rpartition(".")[2] + "."
    found = sorted(module(path, prefix, stubs), key=lambda entry: entry.names[0])

    # Most ops are methods too, with the function's own docstring. Those are only named.
    docs = {entry.names[0]: [doc for _, doc in entry.parts] for entry in found}
    for entry in found:
        named = {member.names[0].rpartition(".")[2]: member for member in entry.members}
        ops = sorted(op for op, member in named.items() if member.parts[0][1] in docs.get(op, []))
        if ops:
            entry.members = [member for op, member in named.items() if op not in ops]
            entry.note = f"These functions are also its methods: `{'`, `'.join(ops)}`."
    return ast.get_docstring(ast.parse(path.read_text("utf-8"))) or "", found
