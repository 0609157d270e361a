"""Makes the Debian package of a Linux release."""

import gzip
import os
import re
import subprocess
import tempfile
from pathlib import Path

from contents import COMPLETIONS, HERE, ROOT, File, Release, output_of

ARCHITECTURES = {"linux-x86_64": "amd64", "linux-arm64": "arm64"}
CONFIG = "etc/adit/adit.conf"
COMPLETION_FOLDERS = {
    "bash": "usr/share/bash-completion/completions",
    "zsh": "usr/share/zsh/vendor-completions",
    "fish": "usr/share/fish/vendor_completions.d",
}


def oldest_glibc(program: Path) -> str:
    """The newest version of glibc of which the program needs a symbol."""
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", output_of("readelf", "--wide", "--version-info", program))
    return "{}.{}".format(*max((int(major), int(minor)) for major, minor in versions))


def installed_files(release: Release) -> dict[str, File]:
    """The files that the package puts on a machine."""
    files = {f"usr/share/doc/adit/{name}": file for name, file in release.documents().items()}
    for shell, folder in COMPLETION_FOLDERS.items():
        files[f"{folder}/{COMPLETIONS[shell]}"] = File(release.completions[shell].encode())
    return files | {
        "usr/bin/adit": File(release.program.read_bytes(), 0o755),
        "usr/share/man/man1/adit.1.gz": File(gzip.compress(release.man_page.encode(), mtime=0)),
        "usr/share/doc/adit/copyright": File((ROOT / "LICENSE-MIT").read_bytes()),
        "lib/systemd/system/adit.service": File((HERE / "debian/adit.service").read_bytes()),
        # It will hold a password, so only root reads it. systemd hands the service a copy.
        CONFIG: File((HERE / "example.conf").read_bytes(), 0o600),
    }


def control_files(release: Release, size: int) -> dict[str, File]:
    """The files that tell dpkg of a package whose other files have `size` bytes."""
    control = (HERE / "debian/control").read_text("utf-8").format(
        version=release.version,
        architecture=ARCHITECTURES[release.system],
        kibibytes=size // 1024,
        glibc=oldest_glibc(release.program),
    )
    scripts = ("postinst", "prerm", "postrm")
    return {
        "DEBIAN/control": File(control.encode()),
        "DEBIAN/conffiles": File(f"/{CONFIG}\n".encode()),
        **{f"DEBIAN/{name}": File((HERE / "debian" / name).read_bytes(), 0o755) for name in scripts},
    }


def write(release: Release, out: Path) -> Path:
    """Writes the package into the folder `out`, and returns its path."""
    files = installed_files(release)
    files |= control_files(release, sum(len(file.data) for file in files.values()))
    package = out / f"adit_{release.version}_{ARCHITECTURES[release.system]}.deb"
    # The folders' modes go into the package.
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as work:
        tree = Path(work) / "tree"
        for name, file in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(file.data)
            (tree / name).chmod(file.mode)
        command = ["dpkg-deb", "--root-owner-group", "-Zxz", "--build", str(tree), str(package)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return package
