"""Modules that a family writes as TVMScript. The interpreter says what they mean."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from generators import syntax
from generators.build import Build
from generators.case import Case, Shrinker, Shrinkers
from generators.inputs import Input
from generators.programs.module import RelaxModule, TirModule, shrinkers
from generators.shrinkers import builds, text

_KEEPING_SIGNATURE = '''

def keeping_signature(transform, arguments):
    """A pass after which `main` still takes what it did, and calls what `transform` has made."""

    def apply(mod):
        parameters = [relax.Var(each.name, each.ty) for each in mod["main"].params]
        is_pure, mod = mod["main"].is_pure, transform(mod)
        changed = mod["main"].without_attr("global_symbol").without_attr("num_input")
        del mod["main"]
        bb = relax.BlockBuilder(mod)
        inner = bb.add_func(changed, "changed_main")
        with bb.function("main", parameters, pure=is_pure):
            bb.emit_func_output(bb.emit(inner(*arguments(bb, *parameters))))
        return bb.get()

    return apply
'''
_ATTEMPTING = '''\
sch = s_tir.Schedule(Module, seed=1)


def block(name):
    return sch.get_sblock(name)


def loop(name, n):
    loops = sch.get_loops(block(name))
    return loops[n % len(loops)]


def parameters(func):
    if hasattr(func, "buffer_map"):  # Before TVM 0.27.
        return [f"{each.shape} {each.dtype}" for each in func.buffer_map.values()]
    return [str(each.ty) for each in func.params]


def accessed(region):
    return region.source if hasattr(region, "source") else region.buffer  # Before TVM 0.27.


def localise(parent):
    """A kernel cannot allocate global memory, as some primitives do."""
    for stage in sch.get_child_blocks(parent):
        localise(stage)
        for n, region in enumerate(sch.get(stage).writes):
            if accessed(region).scope() == "global" and accessed(region).name != "Y":
                sch.set_scope(stage, n, "local")


def attempt(step):
    """A step that TVM refuses, or that would change how the kernel is called, is passed over."""
    global sch
    before = sch.copy()
    try:
        step()
        localise(block("all"))
        assert parameters(sch.mod["main"]) == parameters(Module["main"])
    except AttributeError:
        raise  # This TVM lacks a name, which is no refusal.
    except Exception:
        sch = before


'''


def _shrinkers(*edits: Shrinker) -> Shrinkers:
    structure = (shrinkers.forget_values, shrinkers.drop_steps, *builds.OPTIONS, *edits)
    # Recorded values are those of the case as it was stored.
    return Shrinkers(structure, (), lambda case: case.program.recorded is None)  # type: ignore[attr-defined]


class DrawnRelax(RelaxModule):
    type: Literal["drawn-relax"] = "drawn-relax"  # type: ignore[assignment]
    is_sound: bool = True
    may_be_invalid = True

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        is_wrapped = any("keeping_signature" in each for each in self.how.passes)
        return super().source(inputs, build) + _KEEPING_SIGNATURE * is_wrapped

    def conversions(self) -> list[str]:
        is_mixed = "ToMixedPrecision" in self.how.pass_names
        return super().conversions() + ["float16"] * is_mixed

    def describe(self, inputs: Sequence[Input]) -> str:
        passes = ", ".join(self.how.pass_names)
        return f"{super().describe(inputs)}{passes and ' under '}{passes}"

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        edits = _return_less, text.drop_statements, text.unwrap_bodies, shrinkers.skip_bindings
        return _shrinkers(*edits, _fix_conditions, _use_negative, shrinkers.drop_parameters)


def _return_less(case: Case[Any]) -> Iterator[Case]:
    """Any one of the values that `main` computes, the earliest first."""
    tree = text.tree_of(case)
    for main in shrinkers.mains(tree):
        *before, last = main.body
        for n, statement in enumerate(before):
            if isinstance(statement, ast.Assign):
                main.body = [*before[: n + 1], ast.Return(statement.targets[0])]
                yield text.with_tree(case, tree)
        main.body = [*before, last]


def _fix_conditions(case: Case[Any]) -> Iterator[Case]:
    tree = text.tree_of(case)
    for branch in [node for node in ast.walk(tree) if isinstance(node, ast.If)]:
        test = branch.test
        for value in () if "const" in ast.unparse(test) else (True, False):
            branch.test = syntax.expression(f"R.const({value})")
            yield text.with_tree(case, tree)
        branch.test = test


def _use_negative(case: Case[Any]) -> Iterator[Case]:
    """The plainest operator, in place of one that only has to make a new value."""
    tree = text.tree_of(case)
    for binding in [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Return)]:
        call = binding.value
        if isinstance(call, ast.Call) and re.match(r"R\.(?!negative)", ast.unparse(call)):
            for operand in (ast.unparse(each) for each in call.args if isinstance(each, ast.Name)):
                binding.value = syntax.expression(f"R.negative({operand})")
                yield text.with_tree(case, tree)
            binding.value = call


class DrawnKernel(TirModule):
    type: Literal["drawn-kernel"] = "drawn-kernel"  # type: ignore[assignment]
    is_sound: bool = True
    may_be_invalid = True

    def _scheduling(self) -> str:
        if not self.schedule:
            return super()._scheduling()
        steps = "".join(f"attempt(lambda: {step})\n" for step in self.schedule)
        return f"\n{_ATTEMPTING}{steps}mod = sch.mod\n"

    def operators(self) -> tuple[str, ...]:
        if self.schedule:
            return super().operators()
        scopes = re.findall(r"scope=.(\w+)", self.text)
        return ("kernel", *sorted({*text.operations(self.text), *scopes}))

    def traits(self) -> set[str]:
        return {*self.operators()[1:], *self.how.pass_names} or {"kernel"}

    def describe(self, inputs: Sequence[Input]) -> str:
        return f"a kernel with {', '.join(sorted(self.traits()))}"

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        edits = text.drop_statements, text.unwrap_bodies, text.simplify_expressions
        last = text.keep_an_operand, _drop_all_but_one_parameter
        return _shrinkers() if self.schedule else _shrinkers(*edits, *last)


def _drop_all_but_one_parameter(case: Case[Any]) -> Iterator[Case]:
    return (each for each in shrinkers.drop_parameters(case) if each.inputs)
