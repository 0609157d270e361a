"""Collects the licences of all that is linked into the program for one target."""

import json
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from contents import output_of

LICENCE_NAME = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)", re.IGNORECASE)
MINGW_NOTICE = Path("/usr/share/doc/mingw-w64-common/copyright")
RULE = "=" * 100

PREFACE = """\
adit is linked with Rust's standard library and the crates below. The standard library is copyright
the Rust Project Developers, under the MIT or Apache-2.0 licence. The source of each crate is at
https://crates.io/crates/NAME. A crate that ships no text of its licence is listed with its authors,
and the standard text of its licence applies."""


@dataclass(frozen=True)
class Crate:
    """A dependency, as its manifest describes it."""

    name: str
    licence: str
    authors: list[str]
    folder: Path

    def texts(self) -> list[str]:
        """Its licence files, with those of the code that it has taken from others."""
        paths = (path for path in self.folder.rglob("*") if LICENCE_NAME.match(path.name))
        return [path.read_text("utf-8", "replace").strip() for path in sorted(paths) if path.is_file()]


def linked_crates(target: str) -> list[Crate]:
    """The crates of others that are in the program. `cargo metadata` alone would list more."""
    tree = output_of("cargo", "tree", "--locked", "--target", target, "--package", "adit",
                     "--edges", "normal,no-proc-macro", "--prefix", "none", "--color", "never")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    metadata = output_of("cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", target)
    crates = []
    for package in json.loads(metadata)["packages"]:
        name = f"{package['name']} v{package['version']}"
        if name in linked and package["source"]:
            if not package["license"]:
                raise SystemExit(f"{name} names no licence, so it cannot be shipped")
            crates.append(Crate(name, package["license"], package["authors"], Path(package["manifest_path"]).parent))
    return sorted(crates, key=lambda crate: crate.name)


def third_party_licences(target: str) -> str:
    """A list of the crates, and then each different text once."""
    lines = []
    users: dict[str, list[str]] = defaultdict(list)
    for crate in linked_crates(target):
        texts = crate.texts()
        credit = "" if texts else f", by {', '.join(crate.authors) or 'its contributors'}"
        lines.append(f"{crate.name}: {crate.licence}{credit}")
        for text in dict.fromkeys(texts):
            users[text].append(crate.name)
    if target.endswith("windows-gnu"):
        users[MINGW_NOTICE.read_text("utf-8").strip()].append("the MinGW-w64 runtime")
    sections = [f"{RULE}\nUsed by {', '.join(names)}\n{RULE}\n\n{text}" for text, names in users.items()]
    return "\n\n".join([PREFACE, "\n".join(lines), *sections]) + "\n"


if __name__ == "__main__":
    sys.stdout.write(third_party_licences(target=sys.argv[1]))
