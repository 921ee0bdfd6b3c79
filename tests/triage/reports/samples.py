"""Entries and runs as plain data."""

from generators.case import Case
from oracles.outcome import Environment, Setup
from triage.corpus.entry import Entry
from triage.corpus.runs import CaseRecord, Settings, TriageRecord

# Breaks out of every format that does not escape it.
HOSTILE = (
    "</pre></script><script>window.ran=1</script><img src=leak.png onerror='window.ran=1'>"
    '" onfocus="window.ran=1 {{ 7*7 }} ]]> &amp; \x1b[2J\x00\x07\x9b\r\u202e\uffff'
    "\n```\n# heading\n````\n| a \\| b | @someone #12 GH-34 :smile: **bold** `tick [x](leak.html)"
)
SYMPTOM = {"kind": "memory", "stage": "run", "message": "global write out of bounds"}
SEEN = {
    "tvm": "0.27.0",
    "fixes": False,
    "device": "sim",
    "verdict": "finding",
    "symptom": "memory: global write out of bounds",
}
BLAME = {
    "culprit": "dlight GEMV",
    "llvm": "pass",
    "stock": "same",
    "matrix": {"default": {"0": "same", "3": "same"}, "fallback": {"0": "pass", "3": "pass"}},
}


def case(extent=2, **build):
    node = {"op": "negative", "operands": ["x"], "results": ["y"]}
    data = {"values": list(range(extent))}
    return Case.model_validate(
        {
            "program": {"type": "graph", "nodes": [node], "outputs": ["y"]},
            "inputs": [{"name": "x", "shape": [extent], "dtype": "float32", "data": data}],
            "build": build,
        }
    )


def evidence(**changes):
    access = {"kernel": "negative_kernel", "thread": [0, 2, 0], "cuda_line": "y[i] = -x[i];"}
    return {
        "verdict": "finding",
        "symptom": SYMPTOM,
        "message": "byte 8 of 8",
        "traceback": 'File "tvm/driver.py", line 1',
        "access": access,
        "tvm": "0.27.0",
    } | changes


def entry(name="overrun", **changes):
    fields = {
        "id": name,
        "title": f"title of {name}",
        "signatures": [f"signature of {name}"],
        "blame": BLAME,
        "outcomes": [SEEN],
        "evidence": evidence(),
        "found_with": {"fixes": False},
        "case": case(),
        "nearest_pass": case(1),
    }
    return Entry.model_validate(fields | changes)


def hostile_entry(text=HOSTILE):
    """With `text` in every field that takes any."""
    difference = {"index": [0], "expected": text, "actual": text}
    script = {"type": "script", "text": text, "variable": text}
    return entry(
        "hostile",
        title=text,
        note=text,
        upstream=f"javascript:{text}",
        signatures=[text],
        blame={
            **dict.fromkeys(["culprit", "llvm", "stock"], text),
            "matrix": {text: {text: text}},
        },
        outcomes=[SEEN | {"tvm": text, "patches": [text], "symptom": text}],
        found_with={"patches": [{"name": text, "source": ""}]},
        evidence=evidence(
            **dict.fromkeys(["message", "traceback", "tvm"], text),
            access=dict.fromkeys(["kernel", "address", "instruction", "cuda_line"], text),
            mismatch={"what": "values", "summary": text, "first": [difference]},
        ),
        case={"program": script, "inputs": [case().inputs[0].but(name=text)]},
    )


def settings(corpus, known=(), text="0.27.0"):
    names = ["version", "commit", "path", "label", "nvrtc", "device"]
    return Settings(
        tvm_fuzz="0.1.0",
        started="2026-01-01T00:00:00+00:00",
        seed=77,
        families=("graph",),
        setup=Setup(patches=[{"name": "mine.py", "source": ""}]),
        environment=Environment(**dict.fromkeys(names, text), fixes=(text,)),
        corpus=str(corpus.folder),
        known_at_start=known,
    )


def journal(*symptoms, text="negative"):
    """A pass, then a failure with each symptom, ten seconds apart."""
    records = [
        CaseRecord(
            case=index,
            elapsed_s=10 * index,
            family=text,
            verdict="finding" if symptom else "pass",
            symptom=symptom,
            chosen=bool(symptom),
            operators=(text,),
            pipeline="default",
        )
        for index, symptom in enumerate(["", *symptoms])
    ]
    ended = 10 * len(records)
    triaged = [
        TriageRecord(triaged=each.case, signatures=(each.symptom,), elapsed_s=ended)
        for each in records[1:]
    ]
    return [*records, *triaged]
