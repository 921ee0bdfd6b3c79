"""Copies of the pinned TVM. Only the files that differ are real: the rest are links."""

import sysconfig
from pathlib import Path

SITE = Path(sysconfig.get_path("purelib"))

# What is added to the end of each file.
THREE_BUGS = {
    "tvm/relax/frontend/onnx/onnx_frontend.py": """

def _doubled(convert):
    def converter(cls, bb, *rest):
        padded = bb.normalize(convert(bb, *rest))
        return relax.op.add(padded, padded)

    return classmethod(converter)


def _crashing(cls, bb, inputs, attr, params):
    return attr["no such attribute"]


for _name in [name for name in vars(Pad) if name.startswith("_impl_v")]:
    setattr(Pad, _name, _doubled(getattr(Pad, _name)))
Softmax._impl_v1 = Softmax._impl_v11 = Softmax._impl_v13 = classmethod(_crashing)
""",
    "tvm/relax/transform/legalize_ops/common.py": """

def _refusing(bb, call):
    raise ValueError("floor is not supported any more")


def register_legalize(op_name, legal_func=None, usual=register_legalize):
    return usual(op_name, _refusing if op_name == "relax.floor" else legal_func)
""",
}
REPAIRED_SHRINK = {
    "tvm/relax/frontend/onnx/onnx_frontend.py": """

def _in_float(cls, bb, inputs, *rest, convert=Shrink._impl_v9):
    wide = bb.normalize(relax.op.astype(inputs[0], "float64"))
    return relax.op.astype(convert(bb, [wide], *rest), inputs[0].ty.dtype)


Shrink._impl_v9 = classmethod(_in_float)
"""
}


def copy_of_tvm(site, additions):
    """With its ffi and their records, as an installer lays them out."""
    site.mkdir(parents=True, exist_ok=True)
    for path in (SITE / "tvm", SITE / "tvm_ffi", *SITE.glob("apache_tvm*")):
        (site / path.name).symlink_to(path)
    for name, text in additions.items():
        append(site, name, text)
    return site


def append(site, name, text):
    for parent in (site / each for each in reversed(Path(name).parents[:-1])):
        if parent.is_symlink():
            original = parent.readlink()
            parent.unlink()
            parent.mkdir()
            for path in original.iterdir():
                (parent / path.name).symlink_to(path)
    file = site / name
    before = file.read_text() if file.exists() else ""
    file.unlink(missing_ok=True)
    file.write_text(before + text)
