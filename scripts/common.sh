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

# Whether the loader knows a library whose name starts so.
have_library() { [[ $(/sbin/ldconfig --print-cache) == *$'\t'"$1"* ]]; }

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

# python_has PYTHON MODULE...
python_has() {
  "$1" -c 'import importlib.util as u, sys; exit(not all(map(u.find_spec, sys.argv[1:])))' "${@:2}" \
    2>/dev/null
}

# Prints the path of a Python that has PyTorch and the package's tools. Unless python3 does,
# that is one under the build folder, which is installed on first use, with the other peers.
torch_python() {
  local own=$build/deps/torch
  if python_has python3 torch numpy safetensors nanobind pytest; then
    command -v python3 && return
  fi
  if ! python_has "$own/bin/python3" torch; then
    echo "Installing PyTorch into $own" >&2
    if have micromamba; then
      # PyPI's build brings gigabytes of CUDA libraries with it.
      micromamba create --yes --quiet --prefix "$own" --channel conda-forge python=3.12 pip \
        pytorch-cpu numpy safetensors >&2 || return
    else
      have python3-config || install_packages python3-dev
      pip_install "$own" torch numpy safetensors || return
    fi
  fi
  python_has "$own/bin/python3" nanobind pytest ||
    PIP_ROOT_USER_ACTION=ignore pip_install "$own" 'nanobind>=3.1,<4' pytest || return
  python_has "$own/bin/python3" spconv || PIP_ROOT_USER_ACTION=ignore pip_install "$own" spconv ||
    echo "spconv could not be installed, so it will be skipped" >&2
  python_has "$own/bin/python3" transformers PIL trimesh ||
    PIP_ROOT_USER_ACTION=ignore pip_install "$own" transformers pillow trimesh ||
    echo "transformers and trimesh could not be installed, so they will be skipped" >&2
  echo "$own/bin/python3"
}
