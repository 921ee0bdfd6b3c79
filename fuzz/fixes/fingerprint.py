"""Tells one build of TVM from another. A remedy carries this text."""

import zlib
from pathlib import Path

import tvm


def fingerprint() -> str:
    """Of TVM's Python and of its compiler's library."""
    library = Path(tvm.base._LOADED_LIBS["tvm_compiler"]._name)
    digest = 0
    for path in [*sorted(Path(tvm.__file__).parent.rglob("[!.]*.py")), library]:
        digest = zlib.crc32(path.read_bytes(), digest)
    return f"{tvm.__version__} ({digest:08x})"
