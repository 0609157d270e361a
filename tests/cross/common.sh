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

# The same for Windows, of which conda-forge has no standard library. Without rustup's, cargo is set
# to build it from its source.
install_windows_target() {
  local target=x86_64-pc-windows-gnu rust=$cross/rust-with-source objects name
  install_packages gcc-mingw-w64-x86-64-win32
  [[ -d $(rustc --print target-libdir --target $target) ]] && return
  rustup target add $target >&2 && return
  [[ -d $rust ]] || micromamba create --quiet --yes --prefix "$rust" --channel conda-forge rust=1.95.0 rust-src=1.95.0 >&2
  export PATH=$rust/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_abort
  objects=$(rustc --print target-libdir --target $target)
  mkdir -p "$objects"
  for name in rsbegin rsend; do
    rustc --target $target --emit=obj -Cpanic=abort "$rust/lib/rustlib/src/rust/library/rtstartup/$name.rs" -o "$objects/$name.o"
  done
}

# Prints the Debian mirror that this machine's apt uses.
debian_mirror() {
  local find=(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian') update=(apt-get -qq update)
  ((EUID == 0)) || update=(sudo "${update[@]}")
  # Only a list that has been downloaded tells its origin.
  [[ $("${find[@]}") ]] || "${update[@]}" >&2
  "${find[@]}" | sed -n 1p | grep . || { echo "apt has no Debian mirror on this machine" >&2 && return 1; }
}

# [suite=trixie] unpack NAME ARCHITECTURE PACKAGE...
# Unpacks packages into target/cross/NAME with all that they depend on. Nothing is installed. They are
# Debian 12's, from backports where they are there, unless `suite` names another release.
unpack() {
  local folder=$cross/$1 architecture=$2 apt link mirror release suites=(${suite:-bookworm bookworm-backports})
  shift 2
  [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
  echo "unpacking $* for $architecture" >&2
  apt=$cross/apt-${suites[0]}-$architecture
  mkdir -p "$folder" "$apt"/{lists/partial,archives/partial,parts}
  : >"$apt/status"
  mirror=$(debian_mirror)
  for release in "${suites[@]}"; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main"
  done >"$apt/sources.list"
  local options=(
    -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o APT::Sandbox::User="$(id -un)"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::State::Status=$apt/status" -o "Dir::Cache=$apt"
    -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/parts" -o Debug::NoLocking=1
  )
  rm -f "$apt"/archives/*.deb
  apt-get "${options[@]}" update >&2
  apt-get "${options[@]}" install --yes --download-only --no-install-recommends -t "${suites[-1]}" "$@" >&2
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
  local target=aarch64-unknown-linux-gnu
  [[ ${qemu:-} ]] || prepare_qemu arm64-bare libc6 libgcc-s1
  install_target $target
  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc cargo build --locked --profile unoptimised --target $target
  aarch64-linux-gnu-gcc -shared -fPIC "$root/tests/cross/own_path.c" -o "$cross/own_path.so"
  emulated=$arm64.adit
  printf '#!/bin/bash\nexec %s "$@"\n' "$(printf '%q ' "${qemu[@]}" -E "LD_PRELOAD=$cross/own_path.so" \
    -E "EMULATED=$emulated" "$root/target/$target/unoptimised/adit")" >"$emulated"
  chmod +x "$emulated"
}
