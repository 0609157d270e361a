# What the scripts that build for other machines share. They need Debian 12 on x86-64, and keep
# what they download in target/cross.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cross=$root/target/cross
source "$root/tests/packages.sh"

# Makes `cargo` able to build for a target: by rustup, or else with conda-forge's Rust.
install_target() {
  [[ -d $(rustc --print target-libdir --target "$1") ]] && return
  echo "installing Rust's standard library for $1" >&2
  [[ $(command -v rustc) != "$cross"/* ]] && rustup target add "$1" >&2 && return
  local verb=create
  [[ -d $cross/rust ]] && verb=install
  micromamba $verb --quiet --yes --prefix "$cross/rust" --channel conda-forge rust=1.93.1 "rust-std-$1=1.93.1" >&2
  PATH=$cross/rust/bin:$PATH
}

# unpack NAME ARCHITECTURE PACKAGE...
# Unpacks packages, from backports where they are there, into target/cross/NAME with all that they
# depend on. Nothing is installed.
unpack() {
  local folder=$cross/$1 architecture=$2 apt link
  shift 2
  [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
  echo "unpacking $* for $architecture" >&2
  apt=$cross/apt-$architecture
  mkdir -p "$folder" "$apt"/{lists/partial,archives/partial,parts}
  : >"$apt/status"
  printf 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian %s main\n' \
    bookworm bookworm-backports >"$apt/sources.list"
  local options=(
    -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o APT::Sandbox::User="$(id -un)"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::State::Status=$apt/status" -o "Dir::Cache=$apt"
    -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/parts" -o Debug::NoLocking=1
  )
  rm -f "$apt"/archives/*.deb
  apt-get "${options[@]}" update >&2
  apt-get "${options[@]}" install --yes --download-only --no-install-recommends -t bookworm-backports "$@" >&2
  find "$apt/archives" -name '*.deb' -exec dpkg -x {} "$folder" \;
  find "$folder" -lname '/*' | while read -r link; do ln -sfnr "$folder$(readlink "$link")" "$link"; done
  echo "$*" >"$folder/.packages"
}

# Sets `qemu` to the command that runs a program in the root `arm64`, which has the packages given.
prepare_qemu() {
  install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  unpack qemu amd64 qemu-user
  unpack "$1" arm64 "${@:2}"
  arm64=$cross/$1
  qemu=("$cross/qemu/usr/bin/qemu-aarch64" -cpu cortex-a72 -L "$arm64" -E "LD_LIBRARY_PATH=$arm64/usr/lib/aarch64-linux-gnu")
}

# The same, with Mesa and PoCL.
prepare_arm64() {
  prepare_qemu arm64 mesa-vulkan-drivers mesa-drm-shim libvulkan1 pocl-opencl-icd ocl-icd-libopencl1
}

# Builds adit for 64-bit ARM Linux, and sets `emulated` to a script that runs it.
build_arm64() {
  local target=aarch64-unknown-linux-gnu crate fast=()
  [[ -v qemu ]] || prepare_qemu arm64-bare libc6 libgcc-s1
  install_target $target
  for crate in adit-scrypt adit-bitecoin adit-cpu adit-shared scrypt salsa20 sha2; do
    fast+=(--config "profile.unoptimised.package.$crate.opt-level=3")
  done
  cargo build --locked --profile unoptimised --target $target "${fast[@]}" --config "target.$target.linker='aarch64-linux-gnu-gcc'"
  aarch64-linux-gnu-gcc -shared -fPIC "$root/tests/cross/own_path.c" -o "$cross/own_path.so"
  emulated=$arm64.adit
  printf '#!/bin/bash\nexec %s "$@"\n' "$(printf '%q ' "${qemu[@]}" -E "LD_PRELOAD=$cross/own_path.so" \
    -E "EMULATED=$emulated" "$root/target/$target/unoptimised/adit")" >"$emulated"
  chmod +x "$emulated"
}
