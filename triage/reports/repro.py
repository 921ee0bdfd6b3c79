"""An entry as a script that needs nothing but TVM."""

import inspect
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import onnx

from generators import dtypes, emit
from generators.case import Case, Feed
from generators.inputs import MAX_LISTED
from oracles.compare import Expected
from oracles.outcome import DEVICE_WORDS, Outcome
from oracles.reference import ORACLES
from oracles.reference.fixed_tolerance import TOLERANCE, slack
from oracles.reference.oracle import DROPS_NAN
from triage.corpus.entry import Entry
from triage.files import read_text

ARRAYS_FILE, MODEL_FILE = "arrays.npz", "model.onnx"
TIME_LIMIT = 300
_LONGEST_MODEL_TEXT = 4000

_CHECK = """
def check(outputs, expected):
    assert len(outputs) == len(expected), f"mismatch: {len(outputs)} outputs, not {len(expected)}"
    for actual, (wanted, below, above) in zip(outputs, expected):
        assert actual.shape == wanted.shape, f"mismatch: shape {actual.shape}, not {wanted.shape}"
        assert actual.dtype == wanted.dtype, f"mismatch: dtype {actual.dtype}, not {wanted.dtype}"
        right = (actual == wanted) | np.isinf(below)
        if "float" in actual.dtype.name:
            got, exact = actual.astype("float64"), wanted.astype("float64")
            with np.errstate(invalid="ignore"):
                right = right | ((exact - below <= got) & (got <= exact + above))
            right = right | (np.isnan(got) & np.isnan(exact))
        assert right.all(), f"mismatch: got {actual[~right][:5]}, not {wanted[~right][:5]}"

"""
_CHECK_BY_LLVM = """
target, mod = tvm.target.Target("llvm"), unscheduled
{0.compile}
{0.run}

{1}

TOLERANCE = {2}
wanted = run(inputs, [])
slacks = [slack(a.astype("float64"), TOLERANCE.get(a.dtype.name, 0)) for a in wanted]
check(outputs, list(zip(wanted, slacks, slacks)))
"""


class Reproducer:
    """`prelude` holds the fixes and patches that it takes to reach the bug, by file name."""

    def __init__(self, entry: Entry, prelude: Mapping[str, str] | None = None) -> None:
        self.entry = entry
        self.files: dict[str, str | bytes] = dict(prelude or {})
        self._arrays: dict[str, Any] = {}
        case, stages = entry.case, emit.stages(entry.case)
        feeds = case.feeds()
        lines = [
            f"exec((HERE / {name!r}).read_text(), {{'__name__': 'patch'}})" for name in self.files
        ]
        if constants := [tensor.name for tensor in case.inputs if tensor.constant]:
            pairs = ", ".join(f"{name!r}: {self._array(feeds[0][name])}" for name in constants)
            lines.append(f"constants = {{{pairs}}}")
        if case.uses_importer:
            lines.append(f"import onnx\n\nmodel = {self._model(case)}")
        last = emit.type_checks(case) if entry.symptom.is_of_an_inferred_type else stages.compile
        self.check = ""
        if entry.symptom.stage in ("run", "compare"):
            runs = "".join(map(self._run, feeds, case.output_types()))
            self.check = f"{stages.run}\n{_CHECK * ('check(' in runs)}{runs}"
        # Compiling changes the module.
        kept = ["unscheduled = mod.clone()"] * ("unscheduled" in self.check)
        define = "\n".join([*lines, stages.define, *kept, last])
        if self._arrays:
            np.savez_compressed(archive := io.BytesIO(), **self._arrays)
            self.files[ARRAYS_FILE] = archive.getvalue()
            define = f"stored = np.load(HERE / {ARRAYS_FILE!r})\n{define}"
        needs_ml_dtypes = "ml_dtypes." in define + self.check
        self.build = "import ml_dtypes\n" * needs_ml_dtypes + f"{emit.IMPORTS}\n{define}"

    def minimal(self) -> str:
        """Just what shows the bug, for a report."""
        here = 'import pathlib\n\nHERE = pathlib.Path(".")\n' * bool(self.files)
        return f"{here}{self.build}{self.check and chr(10)}{self.check}"

    def attachments(self) -> dict[str, str | bytes]:
        entry, symptom = self.entry, self.entry.symptom
        died = re.match(r"SIG[A-Z]+", entry.evidence.message)
        text = TEMPLATES.get_template("repro.py.jinja").render(
            entry=entry,
            title=entry.title,
            device=DEVICE_WORDS[entry.found_with.device],
            build=self.build.strip(),
            check=self.check.strip(),
            signal="SIGALRM" if symptom.kind == "hang" else died and died[0],
            time_limit=TIME_LIMIT,
            pattern=None if died else _pattern(entry.evidence),
            sanitizer_tool=sanitizer_tool(entry),
        )
        return {**self.files, "repro.py": text}

    def _array(self, array: np.ndarray) -> str:
        name = array.dtype.name
        dtype = repr(name) if hasattr(np, name) else f"ml_dtypes.{name}"
        if (
            array.size
            and (array == array.flat[0]).all()
            and np.isfinite(first := float(array.flat[0]))
        ):
            value = first if dtypes.is_float(name) else int(array.flat[0])
            return f"np.full({array.shape}, {value!r}, {dtype})"
        if array.size == 0:
            return f"np.empty({array.shape}, {dtype})"
        if array.size > MAX_LISTED:
            key = f"array{len(self._arrays)}"
            self._arrays[key] = array.view(f"uint{8 * array.itemsize}")
            return f"stored[{key!r}].view({dtype})"
        working = array if hasattr(np, name) else array.astype(dtypes.working_dtype(name))
        values = ", ".join(re.sub(r"nan|inf", r"np.\g<0>", str(value)) for value in working.flat)
        return f"np.array([{values}], {dtype})" + f".reshape({array.shape})" * (array.ndim != 1)

    def _model(self, case: Case) -> str:
        model = case.program.onnx_model(case.inputs, case.build.opset)
        assert model is not None
        if model.ByteSize() < _LONGEST_MODEL_TEXT and _survives_as_text(model):
            lines = onnx.printer.to_text(model).splitlines(keepends=True)
            return "onnx.parser.parse_model(\n" + "".join(f"    {line!r}\n" for line in lines) + ")"
        self.files[MODEL_FILE] = model.SerializeToString()
        return f"onnx.load(HERE / {MODEL_FILE!r})"

    def _run(self, feed: Feed, results: object) -> str:
        case = self.entry.case
        inputs = "".join(
            f"    {self._array(feed[t.name])},\n" for t in case.inputs if not t.constant
        )
        results = results if case.program.calling == "kernel" else []
        text = f"\ninputs = [\n{inputs}]\noutputs = run(inputs, {results!r})\n"
        if self.entry.kind != "wrong-result":
            return text
        if (bounds := ORACLES[case.program.oracle].bounds) is None:
            on_llvm = emit.stages(case, llvm=True)
            return text + _CHECK_BY_LLVM.format(on_llvm, inspect.getsource(slack), TOLERANCE)
        expected = bounds(case, feed, self.entry.symptom.message != DROPS_NAN)
        pairs = "".join(f"    ({self._expected(output)}),\n" for output in expected)
        comment = "# Each output, and how far each element may lie below it and above it."
        return f"{text}{comment}\ncheck(outputs, [\n{pairs}])\n"

    def _expected(self, output: Expected) -> str:
        dtype = dtypes.unpacked_dtype(output.dtype)
        with np.errstate(all="ignore"):
            wanted = np.asarray(output.nominal).astype(dtypes.numpy_dtype(dtype))
            rounded = wanted.astype("float64")
            sides = rounded - output.low, output.high - rounded
            slacks = [np.nan_to_num(side) * dtypes.is_float(dtype) for side in sides]
            margins = [np.where(output.left_out, np.inf, s).astype("float32") for s in slacks]
        texts = (self._array(margin) if margin.any() else "0" for margin in margins)
        return ", ".join([self._array(wanted), *texts])


def stored_prelude(entry: Entry, folder: Path) -> dict[str, str]:
    """In the order in which they were applied: fixes, then patches by number."""
    if entry.shows_on_stock:
        return {}
    patches = sorted(folder.glob("patch_*.py"), key=lambda path: (len(path.name), path.name))
    return {path.name: read_text(path) for path in [*sorted(folder.glob("fix_*.py")), *patches]}


def sanitizer_tool(entry: Entry) -> str | None:
    """The compute-sanitizer tool that shows on a GPU what the simulator saw."""
    if entry.kind not in ("memory", "race"):
        return None
    tools = {"uninitialised": "initcheck", "barrier|shuffle": "synccheck", "race": "racecheck"}
    return next(
        (t for what, t in tools.items() if re.search(what, entry.symptom.message)), "memcheck"
    )


def _pattern(evidence: Outcome) -> str | None:
    """What this bug's error says and another's does not."""
    symptom = evidence.symptom
    assert symptom is not None
    if symptom.kind == "wrong-result" and symptom.stage in ("build", "compare"):
        return "AssertionError: mismatch"
    if symptom.kind in ("memory", "race", "launch"):
        refused = "CUDALaunch|allowed dynamic shared memory"
        on_a_gpu = refused if symptom.kind == "launch" else "(?i:illegal|misaligned)"
        return f"{evidence.message.partition(':')[0]}|{on_a_gpu}"
    words = symptom.message.split()
    phrases = [" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)]
    said = f"{evidence.message}\n{evidence.traceback}".lower()
    longest = max((phrase for phrase in phrases if phrase.lower() in said), key=len, default=None)
    return longest and "(?i)" + re.escape(longest).replace("\\ ", " ")


def _survives_as_text(model: onnx.ModelProto) -> bool:
    def essence(each: onnx.ModelProto) -> object:
        tensors = [onnx.numpy_helper.to_array(t).tobytes() for t in each.graph.initializer]
        nodes = [(n.op_type, [*n.input], [*n.output], [*n.attribute]) for n in each.graph.node]
        return tensors, nodes, [*each.graph.input]

    try:
        return essence(onnx.parser.parse_model(onnx.printer.to_text(model))) == essence(model)
    except (onnx.parser.ParseError, RuntimeError, ValueError):
        return False


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {
    "literal": repr,
    "oneline": _one_line,
    # Python reads "coding:" in a first comment as the file's encoding.
    "comment": lambda text: "# " + re.sub(r"coding([:=])", r"coding \1", _one_line(text)),
}
