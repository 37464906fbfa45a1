"""usage: python -m espalier.compat SCRIPT [ARGUMENT ...]
       python -m espalier.compat -m MODULE [ARGUMENT ...]

Runs a program with Espalier in place of spconv, torchsparse, flex_gemm and flash_attn. The Python
processes that it starts get them too.
"""

import os
import runpy
import sys

from espalier.compat import install


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        return print(__doc__, end="")
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(__doc__)
    program = sys.argv[0]
    if not is_module:
        if not os.path.exists(program):
            sys.exit(f"espalier.compat: there is no file {program}")
        # Python puts a script's folder where `-m` has put the working folder.
        if not getattr(sys.flags, "safe_path", False) and not sys.flags.isolated:
            sys.path[0] = os.path.dirname(os.path.realpath(program))
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join([*install(), *inherited])
    if is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
