from generators.case import Case
from generators.handling import Handling
from generators.programs.module.drawn import DrawnKernel
from generators.shrinkers.dataflow import Part, Wiring, smaller_parts
from generators.shrinkers.tensors import shrink_extents
from generators.shrinkers.text import drop_statements
from tests.support import chain, tensor


def test_either_half_of_an_axis_is_tried():
    case = chain(tensor([*range(8)]), "negative")
    tried = [each.inputs[0].array().tolist() for each in shrink_extents(case)]
    assert [0, 1, 2, 3] in tried
    assert [4, 5, 6, 7] in tried


def test_a_part_does_not_expose_a_value_that_it_uses_itself():
    graph = [Wiring(["x"], ["a"]), Wiring(["a"], ["b"]), Wiring(["a", "b"], ["c"])]
    first_two = [part for part in smaller_parts(graph, ["c"]) if part.nodes == (0, 1)]
    assert first_two == [Part((0, 1), inputs=("x",), outputs=("b",))]


def test_a_buffer_that_is_read_keeps_a_store():
    text = "L = T.alloc_buffer((1,))\nL[0] = 1\nL[0] = 2\nB[0] = L[0]\n"
    case = Case(program=DrawnKernel(text=text, how=Handling()), inputs=())
    one_store = next(each for each in drop_statements(case) if "L[0] = 2" not in each.program.text)
    assert ["B[0]" in each.program.text for each in drop_statements(one_store)] == [False]
