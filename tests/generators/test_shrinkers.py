from generators.shrinkers.dataflow import Part, Wiring, smaller_parts
from generators.shrinkers.tensors import shrink_extents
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
