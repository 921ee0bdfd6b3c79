"""The forms in a CUDA kernel: what it asks of the code generator, NVRTC and the card."""

import re
from itertools import pairwise

from generators.programs.graph.basic_operators import kernels_in

_NOISE = re.compile(r"/\*.*?\*/|\w+_kernel\w*|\.[xyzw]\b")
_DECLARATION = re.compile(r"\b(\w+)[*>]? (?:__restrict__ )?([A-Za-z_]\w*)(?=[\[,);]| =)")
# A number, a word, or an operator.
_TOKEN = re.compile(r"\d[\w.]*(?:(?<=[ep])[+-]\w+)?|\w+|[-+*/%<>=!&|^~?]+")
# What CUDA's headers offer for these depends on the architecture.
_NARROW_FLOAT = re.compile("half|bfloat|fp[468]")


def forms_in(source: str, arch: str) -> set[str]:
    """Each function, type, keyword and operator, and each of those with a type that it is given."""
    kernels = _NOISE.sub("", kernels_in([source]))
    type_of = {name: kind for kind, name in _DECLARATION.findall(kernels)}
    types, forms = {*type_of.values()}, set()
    for line in {*kernels.splitlines()}:
        tokens = ["1" if t[0].isdigit() else type_of.get(t, t) for t in _TOKEN.findall(line)]
        forms |= {*tokens, *(f"{a} {b}" for a, b in pairwise(tokens) if b in types)}
    return forms | {f"{arch} {kind}" for kind in types if _NARROW_FLOAT.search(kind)}
