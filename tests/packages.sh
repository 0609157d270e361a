# Installs those of the named Debian packages that are missing, saying which. One that this system
# does not have is left out, with a word.
install_packages() {
  local package missing=() offered=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update >&2 || echo "not every package list could be updated" >&2
  for package in "${missing[@]}"; do
    if apt-get install --simulate "$package" &>/dev/null; then
      offered+=("$package")
    else
      echo "this system has no package $package" >&2
    fi
  done
  echo "installing ${offered[*]:-nothing}" >&2
  "${apt[@]}" install --yes --no-install-recommends "${offered[@]}" >/dev/null
}
