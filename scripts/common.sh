# What the scripts share: where things are, and how to install what is missing.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${ESPALIER_BUILD:-$root/build}")
export ESPALIER_BUILD=$build

die() {
  echo "$0: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Whether any of these headers is in one of the usual places.
have_header() {
  local header prefix
  for header; do
    for prefix in /usr /usr/local ${CONDA_PREFIX:+"$CONDA_PREFIX"}; do
      [[ -e $prefix/include/$header ]] && return
    done
  done
  return 1
}

# Installs Debian packages, or stops and names them. ESPALIER_INSTALL=0 leaves the system alone, for
# those who keep their dependencies elsewhere.
install_packages() {
  (($# > 0)) && [[ ${ESPALIER_INSTALL:-1} != 0 ]] || return 0
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")

  if have apt-get && have "${apt[0]}"; then
    echo "Installing $*" >&2
    # One broken source fails the update; the packages may well come from the others.
    "${apt[@]}" update >&2 || true
    local package packages=()
    for package; do
      # Newer releases moved Catch2's headers into a package of their own.
      if [[ $package == catch2 && $(apt-cache show libcatch2-dev 2>/dev/null) ]]; then
        package=libcatch2-dev
      fi
      packages+=("$package")
    done
    "${apt[@]}" install -y --no-install-recommends "${packages[@]}" >&2 && return
  fi
  die "these Debian packages, or their like, are missing and could not be installed: $*
If you have them somewhere else, set ESPALIER_INSTALL=0."
}

# pip_install FOLDER PACKAGE...: installs into a virtual environment, which it makes if need be.
pip_install() {
  local folder=$1
  shift
  if [[ ! -x $folder/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    python3 -m venv "$folder"
  fi
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}
