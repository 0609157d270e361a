#!/usr/bin/env python3
"""Fails if the miner's layers are broken, and says where.

Cargo already forbids a circle of crates. This also forbids a circle of imports inside a crate under
miner/, between its files or between its folders, and a dependency that a layer must not have.
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ModulePath = tuple[str, ...]
Graph = dict[ModulePath, set[ModulePath]]

# The terminal, TLS, the async runtime, flags and signals belong to the program alone.
PROGRAM_ONLY = {"tokio", "rustls", "ring", "ureq", "ratatui", "crossterm", "indicatif", "clap", "signal-hook"}
HASHES = {"adit-scrypt", "adit-bitecoin"}

# What each crate must not depend on, even through others.
FORBIDDEN = {
    "adit-cpu": PROGRAM_ONLY | HASHES | {"adit-gpu", "adit-protocol"},
    "adit-gpu": PROGRAM_ONLY | HASHES | {"adit-cpu", "adit-protocol"},
    "adit-protocol": PROGRAM_ONLY | HASHES | {"adit-cpu", "adit-gpu"},
    "adit-engine": PROGRAM_ONLY | HASHES,
    "adit-scrypt": PROGRAM_ONLY | {"adit-bitecoin"},
    "adit-bitecoin": PROGRAM_ONLY | {"adit-scrypt"},
    "adit-hash": PROGRAM_ONLY,
}

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""", re.DOTALL
)
TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(?:pub\S*\s+)?mod\s+\w+\s*(?:;|\{.*?^\})", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(\bpub(?:\([^)]*\))?\s+)?\buse\s+([^;<]+);")


@dataclass
class Module:
    """One source file."""

    children: set[str] = field(default_factory=set)
    # Each path that its code names, as it is written.
    mentions: list[ModulePath] = field(default_factory=list)
    # Each name that it imports or passes on with `use`, and that name's path.
    names: dict[str, ModulePath] = field(default_factory=dict)


def use_paths(tree: str, prefix: ModulePath = ()) -> Iterator[tuple[str, ModulePath]]:
    """Yields each name that a tree such as `a::{b, c as d}` binds, with its path."""
    depth, start = 0, 0
    for at, character in enumerate(tree + ","):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if character != "," or depth > 0:
            continue
        part, start = tree[start:at].strip(), at + 1
        head, brace, rest = part.partition("{")
        head, _, alias = head.partition(" as ")
        path = prefix + tuple(word for word in re.findall(r"\w+", head) if word != "self")
        if brace:
            yield from use_paths(rest.removesuffix("}"), path)
        elif part and path:
            yield alias.strip() or path[-1], path


def parse(source: str) -> Module:
    code = TEST_MODULE.sub("", COMMENT_OR_LITERAL.sub(" ", source))
    module = Module(children=set(re.findall(r"\bmod\s+(\w+)\s*;", code)))
    for is_public, tree in USE.findall(code):
        for name, path in use_paths(tree):
            module.names[name] = path
            # Passing a name on is not using it. Whoever uses it depends on the file that defines it.
            if not is_public:
                module.mentions.append(path)
    module.mentions += [tuple(path.split("::")) for path in re.findall(r"\b\w+(?:::\w+)+", USE.sub("", code))]
    return module


def read_crate(folder: Path) -> dict[ModulePath, Module]:
    """Reads each file that the crate's lib.rs leads to, other than tests."""
    modules: dict[ModulePath, Module] = {}
    pending: list[tuple[ModulePath, Path]] = [((), folder / "lib.rs")]
    while pending:
        path, file = pending.pop()
        modules[path] = parse(file.read_text(encoding="utf-8"))
        for child in modules[path].children:
            stem = folder.joinpath(*path, child)
            pending.append(((*path, child), stem / "mod.rs" if (stem / "mod.rs").exists() else stem.with_suffix(".rs")))
    return modules


def resolve(modules: dict[ModulePath, Module], here: ModulePath, path: ModulePath) -> ModulePath | None:
    """The file that defines what `path` names in the file `here`, or None if it is outside the crate."""
    for position, word in enumerate(path):
        if word == "crate":
            here = ()
        elif word == "super":
            here = here[:-1]
        elif word in modules[here].children:
            here = (*here, word)
        elif word in modules[here].names and modules[here].names[word][0] != word:
            return resolve(modules, here, modules[here].names[word] + path[position + 1 :])
        elif word != "self":
            return here if position > 0 else None
    return here


def circles(folder: Path) -> list[str]:
    """Describes a circle of files and a circle of folders in a crate, if it has them."""
    modules = read_crate(folder)
    files: Graph = {}
    folders: Graph = {}
    for here, module in modules.items():
        for there in (resolve(modules, here, path) for path in module.mentions):
            if there is None or there == here:
                continue
            files.setdefault(here, set()).add(there)
            # Where the two paths part, one sibling depends on another with all that they contain.
            fork = next((depth for depth, (a, b) in enumerate(zip(here, there)) if a != b), None)
            if fork is not None:
                folders.setdefault(here[: fork + 1], set()).add(there[: fork + 1])
    found = []
    for graph in (files, folders):
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            names = ["::".join(path) or "lib" for path in reversed(error.args[1])]
            found.append(f"{folder}: a circle of imports: {' -> '.join(names)}")
    return found


def forbidden_dependencies(root: Path, crate: str, forbidden: set[str]) -> list[str]:
    command = ["cargo", "tree", "--locked", "--package", crate, "--edges", "normal", "--prefix", "none"]
    tree = subprocess.run(command, cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout
    used = {line.split()[0] for line in tree.splitlines()}
    return [f"{crate} must not depend on {name}" for name in sorted(used & forbidden)]


def main() -> int:
    root = Path(__file__).resolve().parents[2]
    crates = sorted(file.parent for file in (root / "miner").glob("**/src/lib.rs"))
    faults = [fault for crate in crates for fault in circles(crate)]
    faults += [fault for crate, names in FORBIDDEN.items() for fault in forbidden_dependencies(root, crate, names)]
    print("\n".join(faults) or f"tests/layers: {len(crates)} crates have no circle and no forbidden dependency")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
