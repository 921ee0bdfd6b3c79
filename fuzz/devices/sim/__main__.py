"""`python -m fuzz.devices.sim SCRIPT.py [ARG...]` runs a plain TVM script on the simulator."""

import os
import runpy
import sys
from pathlib import Path

from fuzz.devices.nvrtc import Nvrtc
from fuzz.devices.sim import SimDevice
from fuzz.scratch import Scratch


def main(arguments: list[str]) -> None:
    if not arguments or not Path(arguments[0]).is_file():
        print("usage: python -m fuzz.devices.sim SCRIPT.py [ARG...]", file=sys.stderr)
        raise SystemExit(2)
    arch = os.environ.get("TVM_FUZZ_ARCH", "sm_80")
    with Scratch() as workdir:
        try:
            SimDevice(workdir).begin(arch)
        except (RuntimeError, ValueError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(2 if isinstance(error, ValueError) else 3) from None
        compiler = Nvrtc(workdir, for_simulator=True)
        from fuzz.devices import compilers
        from fuzz.tvm import loading

        loading.speed_up_inspect()
        compilers.install(compiler)
        compiler.begin(arch, line_info=True)
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
