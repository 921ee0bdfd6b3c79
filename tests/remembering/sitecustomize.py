"""On the tests' PYTHONPATH. A new sandbox takes seconds to precompile headers for a tiny kernel."""

import gc
import hashlib
import os
import pickle
from pathlib import Path

import wrapt

# As in a sandbox. At Python's own threshold, the collector takes a fifth of `import tvm`.
gc.set_threshold(20_000)


def once(compile_afresh, compiler, arguments, _):
    key = hashlib.sha256(repr((compiler._for_simulator, arguments)).encode()).hexdigest()
    path = Path(os.environ["TESTS_COMPILED"], f"{key}.nvrtc")
    if not path.exists():
        own = path.with_suffix(f".{os.getpid()}")
        own.write_bytes(pickle.dumps(compile_afresh(*arguments)))
        own.replace(path)
    return pickle.loads(path.read_bytes())


@wrapt.when_imported("fuzz.devices.nvrtc")
def remember(module):
    wrapt.wrap_function_wrapper(module, "Nvrtc._compile_afresh", once)


# After the cache, so that both routes share its results.
import lighter  # noqa: E402, F401
