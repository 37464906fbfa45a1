#!/usr/bin/env bash
# check.sh archive BUILD COMPILER...   builds the consumer on the archive of that build
# check.sh git SOURCE COMPILER         builds it on a git repository made of that working tree
set -euo pipefail

cmake=${CMAKE:-cmake}
mode=$1 from=$2
shift 2
work=$(mktemp -d "${TMPDIR:-/tmp}/espalier package.XXXXXX")
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cp -r "$(dirname "${BASH_SOURCE[0]}")/consumer" "$work"
cd "$work"

die() {
  echo "FAILED: $*" >&2
  exit 1
}

# consume COMPILER CMAKE_FLAG...: leaves the program in build/.
consume() {
  rm -rf build
  "$cmake" -S consumer -B build -DCMAKE_CXX_COMPILER="$1" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:2}"
  "$cmake" --build build --parallel 1
  local flags
  flags=$(grep '"command".*consumer/main.cpp' build/compile_commands.json)
  [[ ! $flags =~ \ -[DOWfm] ]] || die "the consumer inherits flags: $flags"
  [[ ! $(ldd build/consumer) =~ assimp|png|cuda|nvrtc|python ]] || die "$(ldd build/consumer)"
  ESPALIER_CACHE=$work/cache build/consumer consumer/model
}

# Runs the program as docs/embedding.md ships it: on a read-only cache, with no other program.
deploy() {
  cp -r cache shipped
  chmod -R a+rX,a-w shipped
  env -i ESPALIER_DEVICE=cpu ESPALIER_CACHE=shipped ESPALIER_CXX=absent build/consumer consumer/model
}

case $mode in
  archive)
    "${CPACK:-cpack}" --config "$from/CPackConfig.cmake" -B packed
    mkdir "moved here"
    tar -xf packed/espalier-*.tar.gz -C "moved here" --strip-components 1
    rm -r packed
    source=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$from/CMakeCache.txt")
    # A checkout at /espalier is not named by a file that is called espalier-targets.cmake.
    if grep -rP "(\Q$from\E|\Q$source\E)(?![\w-])" --include '*.cmake' "moved here"; then
      die "the package refers to where it was built"
    fi
    for compiler; do consume "$compiler" -DCMAKE_PREFIX_PATH="$work/moved here"; done
    ;;
  git)
    git init --quiet --bare --initial-branch main espalier.git
    git=(git -C "$from" --git-dir "$work/espalier.git" --work-tree .)
    "${git[@]}" add CMakeLists.txt LICENSE bench cmake core examples include jit src tests
    "${git[@]}" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
      commit --quiet --no-verify --message "The working tree"
    consume "$1" -DURL="file://$work/espalier.git" -DBUILD_SHARED_LIBS=ON \
      -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=
    [[ $(ldd build/consumer) == *libespalier.so* ]] || die "the library is not shared"
    ;;
  *) die "there is no mode $mode" ;;
esac
deploy
