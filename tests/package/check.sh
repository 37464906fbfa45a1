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

# Runs the program as docs/deploying.md ships it: on a read-only cache, with no other program.
deploy() {
  cp -r cache shipped
  chmod -R a+rX,a-w shipped
  env -i ESPALIER_DEVICE=cpu ESPALIER_CACHE=shipped ESPALIER_CXX=absent build/consumer consumer/model
}

# The installed program and espalier::models work far from the checkout.
use_models() {
  cp -r "$source/tests/package/models" .
  cp "$source"/examples/trellis/{library.cpp,ring.png} models
  "$cmake" -S models -B models/build -DCMAKE_PREFIX_PATH="$work/moved here"
  "$cmake" --build models/build
  models/build/app models/ring.png library.glb
  "moved here/bin/espalier-trellis" image models/ring.png --seeded small --type 512 --seed 1 \
    --faces 50000 --texture-size 1024
  cmp library.glb out/model.glb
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
    [[ ! -e $from/bin/espalier-trellis ]] || use_models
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
