#!/usr/bin/env bash
# install.sh SOURCE PYTHON: pip installs that working tree from a git repository, into a fresh
# environment. It then uses the package with NumPy alone, and checks a program against its stubs.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

mkdir "$work/source"
git -C "$1" ls-files -z --cached --others --exclude-standard |
  tar -C "$1" --null --ignore-failed-read -T - -c | tar -C "$work/source" -x
cd "$work"
git -C source init --quiet
git -C source add --all
git -C source -c user.name=test -c user.email=test@localhost commit --quiet --message snapshot

"$2" -m venv env
env/bin/pip install --quiet "git+file://$work/source" mypy -C cmake.define.ESPALIER_BUILD_MODELS=ON
cp source/examples/{python/picture_to_3d.py,trellis/ring.png} .
rm -rf source

cat >program.py <<'PROGRAM'
import numpy as np

import espalier as es

x = es.SparseTensor(np.ones((2, 4), np.float32), np.array([[0, 0, 0, 0], [0, 0, 0, 1]]))
y: es.SparseTensor = es.subm_conv(x, np.ones((1, 3, 3, 3, 4), np.float32), dilation=1)
print((y + 1).feats.ravel().tolist(), es.stats().launches > 0)
PROGRAM
[[ $(env/bin/python program.py) == "[9.0, 9.0] True" ]]
env/bin/python picture_to_3d.py ring.png model.glb
[[ -s model.glb ]]
env/bin/mypy --strict program.py picture_to_3d.py
echo 'es.subm_conv(x, x, dilate=2)' >>program.py
[[ $(env/bin/mypy program.py) == *'Unexpected keyword argument "dilate"'* ]]
