"""An entry as a script that needs nothing but TVM."""

import itertools
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

import jinja2
import onnx

from generators import emit
from generators.case import Case, Feed
from oracles.compare import Expected
from oracles.outcome import DEVICE_WORDS, Outcome
from oracles.reference import ORACLES
from oracles.reference.bounded import roundoff_of, unfollowed_error
from oracles.reference.oracle import DROPS_NAN, Aids
from triage.classify.visibility import visibility
from triage.corpus.entry import Entry
from triage.files import read_text
from triage.reports.literals import CHECK, Literals

ARRAYS_FILE, MODEL_FILE = "arrays.npz", "model.onnx"
TIME_LIMIT = 300
_LONGEST_MODEL_TEXT = 4000
# Stands in the case's text for the script's `ARCH`. A user's own lines may name real ones.
_ANY_ARCH = "sm_000"
_CARDS_ARCH = '"sm_" + tvm.cuda().compute_version.replace(".", "")'

_ON_LLVM = """\
target, mod = tvm.target.Target("llvm"), unscheduled
{0.compile}
{0.run}
wanted = run(inputs, [])
"""
_ROUGH = '[{:.2g} * np.nan_to_num(abs(each.astype("float64")), posinf=0) for each in wanted]'
_CHECK_WANTED = """
{0}
# How far rounding can move each element.
slacks = {1}
check(outputs, list(zip(wanted, slacks, slacks)))
"""


class Reproducer:
    """`prelude` holds the fixes and patches that it takes to reach the bug, by file name."""

    def __init__(
        self, entry: Entry, prelude: Mapping[str, str] | None = None, *, on_llvm: bool = False
    ) -> None:
        self.entry, self.on_llvm = entry, on_llvm
        self.files: dict[str, str | bytes] = dict(prelude or {})
        self._literals = Literals()
        case, stages = entry.case, emit.stages(entry.case.built_with(arch=_ANY_ARCH), llvm=on_llvm)
        feeds = case.feeds()
        lines = [
            f"exec((HERE / {name!r}).read_text(), {{'__name__': 'patch'}})" for name in self.files
        ]
        if constants := [tensor.name for tensor in case.inputs if tensor.constant]:
            pairs = ", ".join(
                f"{name!r}: {self._literals.array(feeds[0][name])}" for name in constants
            )
            lines.append(f"constants = {{{pairs}}}")
        if case.uses_importer:
            lines.append(f"import onnx\n\nmodel = {self._model(case)}")
        last = emit.type_checks(case) if entry.symptom.is_of_an_inferred_type else stages.compile
        self.check = ""
        if entry.symptom.needs_a_device:
            runs = "".join(map(self._run, itertools.count(), feeds, case.output_types()))
            runs += "".join(map(self._large_run, case.dry_runs * (entry.kind == "launch")))
            self.check = f"{stages.run}\n{CHECK * ('check(' in runs)}{runs}"
        # Compiling changes the module.
        kept = ["unscheduled = mod.clone()"] * ("unscheduled" in self.check)
        define = "\n".join([*lines, stages.define, *kept, last])
        if self._literals.stored:
            self.files[ARRAYS_FILE] = self._literals.archive()
            define = f"stored = np.load(HERE / {ARRAYS_FILE!r})\n{define}"
        needs_ml_dtypes = "ml_dtypes." in define + self.check
        self.imports = "import ml_dtypes\n" * needs_ml_dtypes + emit.IMPORTS
        self.define = define.replace(repr(_ANY_ARCH), "ARCH")

    @property
    def build(self) -> str:
        """With no options: for the card if it needs one, and otherwise as it was seen."""
        if self.on_llvm:
            return f"{self.imports}\n{self.define}"
        needs_card, seen = self.entry.needs_a_device, repr(self.entry.case.build.arch)
        is_free = needs_card and not self.entry.case.build.is_variant
        arch = f"{_CARDS_ARCH} if tvm.cuda().exist else {seen}" if is_free else seen
        return f"{self.imports}\nARCH = {arch}\n{self.define}"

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
            imports=self.imports.strip(),
            define=self.define.strip(),
            architecture_remark=architecture_remark(entry),
            cards_arch=_CARDS_ARCH,
            check=self.check.strip(),
            signal="SIGALRM" if symptom.kind == "hang" else died and died[0],
            time_limit=TIME_LIMIT,
            pattern=None if died else _pattern(entry.evidence),
            visibility=visibility(entry.evidence),
        )
        return {**self.files, "repro.py": text}

    def _model(self, case: Case) -> str:
        model = case.program.onnx_model(case.inputs, case.build.opset)
        assert model is not None
        if model.ByteSize() < _LONGEST_MODEL_TEXT and _survives_as_text(model):
            lines = onnx.printer.to_text(model).splitlines(keepends=True)
            return "onnx.parser.parse_model(\n" + "".join(f"    {line!r}\n" for line in lines) + ")"
        self.files[MODEL_FILE] = model.SerializeToString()
        return f"onnx.load(HERE / {MODEL_FILE!r})"

    def _large_run(self, sizes: Mapping[str, int]) -> str:
        passed = [tensor for tensor in self.entry.case.inputs if not tensor.constant]
        arrays = (
            f"np.resize({self._literals.array(t.array())}, {t.shape_at(sizes)})" for t in passed
        )
        return f"\nrun([{', '.join(arrays)}], [])\n"

    def _run(self, run: int, feed: Feed, results: object) -> str:
        case = self.entry.case
        inputs = "".join(
            f"    {self._literals.array(feed[t.name])},\n" for t in case.inputs if not t.constant
        )
        results = results if case.program.calling == "kernel" else []
        text = f"\ninputs = [\n{inputs}]\noutputs = run(inputs, {results!r})\n"
        if self.entry.kind != "wrong-result":
            return text
        forgives_nan = self.entry.symptom.message != DROPS_NAN
        oracle, asking = ORACLES[case.program.oracle], case.program.reference_source()
        widths = [each.array() for each in self.entry.evidence.widths.get(run, ())]
        if asking or (expected := oracle.bounds(case, feed, forgives_nan, Aids())) is None:
            asking = asking or _ON_LLVM.format(emit.stages(case, llvm=True))
            rough = _ROUGH.format(2 * unfollowed_error(roundoff_of(case)))
            listed = f"[{', '.join(map(self._literals.array, widths))}]"
            return text + _CHECK_WANTED.format(asking, listed if widths else rough)
        if widths:
            both = zip(expected, widths, strict=True)
            expected = [Expected.exactly(e.nominal, e.dtype).widened(w) for e, w in both]
        pairs = "".join(f"    ({self._literals.expected(output)}),\n" for output in expected)
        comment = "# Each output, and how far each element may lie below it and above it."
        return f"{text}{comment}\ncheck(outputs, [\n{pairs}])\n"


def stored_prelude(entry: Entry, folder: Path) -> dict[str, str]:
    """In the order in which they were applied: fixes, then patches by number."""
    if entry.shows_on_stock:
        return {}
    patches = sorted(folder.glob("patch_*.py"), key=lambda path: (len(path.name), path.name))
    return {path.name: read_text(path) for path in [*sorted(folder.glob("fix_*.py")), *patches]}


def architecture_remark(entry: Entry) -> str:
    needed = entry.needed_architectures
    others = [arch for arch in entry.architectures if arch not in needed]
    return f"This bug shows on {', '.join(needed)}, and not on {', '.join(others)}." * bool(needed)


def _pattern(evidence: Outcome) -> str | None:
    """What this bug's error says and another's does not."""
    symptom = evidence.symptom
    assert symptom is not None
    if symptom.kind == "wrong-result" and not evidence.message.startswith("AssertionError"):
        return "AssertionError: mismatch"
    if symptom.kind in ("memory", "race", "launch"):
        refused = "CUDALaunch|allowed dynamic shared memory"
        on_a_gpu = refused if symptom.kind == "launch" else "(?i:illegal|misaligned)"
        on_a_gpu = "(?i:out.of.memory)" if "impossible" in symptom.message else on_a_gpu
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
    "comments": lambda text: textwrap.indent(textwrap.fill(text, 98, break_on_hyphens=False), "# "),
    # Python reads "coding:" in a first comment as the file's encoding.
    "comment": lambda text: "# " + re.sub(r"coding([:=])", r"coding \1", _one_line(text)),
}
