"""The `sub-byte` family: int1, int4 and uint4 data staged through shared buffers."""

from hypothesis import strategies as st

from generators import dtypes
from generators.case import Case
from generators.families.draws import KernelChoices
from generators.inputs import Input
from generators.plan import Plan
from generators.programs.kernel.staging import Buffer, Order, Staging

_WHOLE_BYTE = ("int8", "uint8", "int16", "float16", "int32", "float32", "int64")
_BUFFER_COUNTS = {1: 5, 2: 3, 3: 1, 4: 1}
_ORDERS: dict[Order, int] = {"same": 38, "reversed": 1, "rotated": 1}
_THREADS = {None: 6, 1: 1, 3: 1, 8: 1, 32: 2, 33: 1, 128: 1}
# Four buffers of this many elements fit in shared memory whatever their dtype.
_MAX_ELEMENTS = 1024


@st.composite
def sub_byte_cases(draw: st.DrawFn, plan: Plan) -> Case:
    d = KernelChoices(draw)
    count = d.weighted(_BUFFER_COUNTS)
    sub_byte = d.pick(range(count))
    percent_dynamic = d.weighted({0: 7, 50: 1, 100: 2})
    inputs, buffers = [], []
    for n in range(count):
        narrow = n == sub_byte or d.percent(50)
        dtype = d.pick(tuple(dtypes.SUB_BYTE_BITS) if narrow else _WHOLE_BYTE)
        data = d.fill("whole", -100, 100)
        inputs.append(Input(name=f"a{n}", shape=_shape(d, dtype, plan), dtype=dtype, data=data))
        scope = "shared.dyn" if d.percent(percent_dynamic) else "shared"
        buffers.append(Buffer(scope=scope, order=d.weighted(_ORDERS)))
    program = Staging(
        buffers=tuple(buffers),
        threads=d.weighted(_THREADS),
        in_turn=count > 1 and d.percent(30),
        writes_barriers=d.percent(75),
    )
    return Case(program=program, inputs=tuple(inputs), build=d.build())


def _shape(d: KernelChoices, dtype: str, plan: Plan) -> tuple[int, ...]:
    """Some whole 32-bit words, and more often than not a part of one."""
    per_word = 32 // dtypes.SUB_BYTE_BITS.get(dtype, 8)
    words = d.pick(range(d.pick((3, 5, 12 * plan.scale))))
    rest = d.pick(range(1, per_word)) if d.percent(60) else per_word
    size = min(words * per_word + rest, _MAX_ELEMENTS)
    if d.percent(65):
        return (size,)
    rows = d.pick([n for n in range(1, size + 1) if size % n == 0])
    return rows, size // rows
