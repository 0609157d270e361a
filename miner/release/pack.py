"""Packs a program that `build` has compiled, and renews the checksums of the folder that it goes to."""

import argparse
import hashlib
import io
import stat
import tarfile
import time
import zipfile
from pathlib import Path

import debian_package
from contents import COMPLETIONS, File, Release, output_of
from licences import third_party_licences


def archive_files(release: Release) -> dict[str, File]:
    """The files of an archive, by their paths inside its one folder."""
    completions = {
        f"completions/{shell}/{name}": File(release.completions[shell].encode()) for shell, name in COMPLETIONS.items()
    }
    return {
        release.program.name: File(release.program.read_bytes(), 0o755),
        "adit.1": File(release.man_page.encode()),
        **completions,
        **release.documents(),
    }


def write_zip(path: Path, files: dict[str, File]) -> None:
    """Writes the kind of archive that Windows opens by itself."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name, time.localtime()[:6])
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            archive.writestr(entry, file.data, zipfile.ZIP_DEFLATED)


def write_tar(path: Path, files: dict[str, File]) -> None:
    """Writes the kind of archive that keeps the program executable."""
    with tarfile.open(path, "w:gz") as archive:
        for name, file in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(file.data), file.mode, int(time.time())
            archive.addfile(entry, io.BytesIO(file.data))


def write_archive(release: Release, out: Path) -> Path:
    """Writes the archive into the folder `out`, and returns its path."""
    folder = f"adit-{release.version}-{release.system}"
    ending, write = ("zip", write_zip) if release.system.startswith("windows") else ("tar.gz", write_tar)
    path = out / f"{folder}.{ending}"
    write(path, {f"{folder}/{name}": file for name, file in archive_files(release).items()})
    return path


def write_checksums(out: Path, version: str) -> None:
    """Lists all of this version's files in `out`, in the form that `sha256sum --check` reads."""
    paths = sorted([*out.glob(f"adit-{version}-*.tar.gz"), *out.glob(f"adit-{version}-*.zip"),
                    *out.glob(f"adit_{version}_*.deb")])
    lines = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in paths)
    (out / "SHA256SUMS").write_text("".join(lines), "utf-8")


def main() -> None:
    """Prints the path of each file that it makes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", required=True, help="its name in the archive's name")
    parser.add_argument("--target", required=True, help="Rust's name for it")
    parser.add_argument("--program", required=True, type=Path)
    parser.add_argument("--host-program", required=True, type=Path, help="a build that runs on this machine")
    parser.add_argument("--out", required=True, type=Path)
    flags = parser.parse_args()

    release = Release(
        version=output_of(flags.host_program, "--version").split()[1],
        system=flags.system,
        program=flags.program,
        man_page=output_of(flags.host_program, "man"),
        completions={shell: output_of(flags.host_program, "completions", shell) for shell in COMPLETIONS},
        third_party_licences=third_party_licences(flags.target),
    )
    print(write_archive(release, flags.out))
    if release.system in debian_package.ARCHITECTURES:
        print(debian_package.write(release, flags.out))
    write_checksums(flags.out, release.version)


if __name__ == "__main__":
    main()
