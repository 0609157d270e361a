"""What every release holds, whatever it is packed in."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# Each shell, and the name under which it looks for a program's completions.
COMPLETIONS = {"bash": "adit", "zsh": "_adit", "fish": "adit.fish", "powershell": "adit.ps1"}


def output_of(*command: str | Path) -> str:
    """What a command prints, when run in the project's folder. It has to succeed."""
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


@dataclass(frozen=True)
class File:
    """A file of an archive or a package."""

    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Release:
    """The release for one system."""

    version: str
    system: str
    program: Path
    man_page: str
    # The script of each shell in COMPLETIONS.
    completions: dict[str, str]
    third_party_licences: str

    def documents(self) -> dict[str, File]:
        """The manual, the licences and the example config, by their paths in a release."""
        paths = [ROOT / "README.md", *sorted(ROOT.glob("LICENSE-*")), *sorted(ROOT.glob("docs/*.*"))]
        return {
            **{path.relative_to(ROOT).as_posix(): File(path.read_bytes()) for path in paths},
            "THIRD-PARTY-LICENSES.txt": File(self.third_party_licences.encode()),
            "example.conf": File((HERE / "example.conf").read_bytes()),
        }
