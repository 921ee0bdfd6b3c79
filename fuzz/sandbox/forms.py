"""The forms in a CUDA kernel: what it asks of the code generator, NVRTC and the card."""

import re
from itertools import pairwise

from triage.blame.steps import kernels_in

_NOISE = re.compile(r"/\*.*?\*/|\w+_kernel\w*|\.[xyzw]\b")
_DECLARATION = re.compile(r"\b(\w+)[*>]? (?:__restrict__ )?([A-Za-z_]\w*)(?=[\[,);]| =)")
# A number, a word, or an operator.
_TOKEN = re.compile(r"\d[\w.]*(?:(?<=[ep])[+-]\w+)?|\w+|[-+*/%<>=!&|^~?]+")
# The code generator and CUDA's headers treat the operators of a group alike.
_GROUPS = {
    operator: group
    for group, operators in {
        "arithmetic": "+ - * min max",
        "division": "/ %",
        "logic": "< <= > >= == != ! && ||",
        "bits": "& | ^ ~ << >>",
    }.items()
    for operator in operators.split()
}
# One name serves several types, where C has `exp` and `expf`.
_OVERLOADED = re.compile("h[a-z]|__h")
_NARROW_FLOAT = re.compile("half|bfloat|fp[468]")


def forms_in(source: str, arch: str) -> set[str]:
    """Each function, type, keyword and operator, and each kind of operation on each type."""
    kernels = _NOISE.sub("", kernels_in([source]))
    type_of = {name: kind for kind, name in _DECLARATION.findall(kernels)}
    types, forms = {*type_of.values()}, set()
    for line in {*kernels.splitlines()}:
        tokens = ["1" if t[0].isdigit() else type_of.get(t, t) for t in _TOKEN.findall(line)]
        applied = ((a, b) for a, b in pairwise(tokens) if b in types and a not in types)
        forms.update(tokens)
        forms |= {
            f"{_GROUPS.get(a, a)} {b}" for a, b in applied if a in _GROUPS or _OVERLOADED.match(a)
        }
    # Before sm_80, CUDA's headers offer less for these.
    return forms | {f"{arch} {t}" for t in types if arch < "sm_80" and _NARROW_FLOAT.search(t)}
