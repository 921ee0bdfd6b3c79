"""What `check` prints of one result, as JSON and as text."""

from typing import Any

from fuzz.checking.checker import Checked
from oracles.outcome import Outcome
from triage.corpus.entry import Entry
from triage.reports.document import counted


def line_of(name: str, checked: Checked, entry: Entry | None, save: bool) -> dict[str, Any]:
    line: dict[str, Any] = {"input": name, "verdict": checked.outcome.verdict}
    line |= {"program": checked.program} if checked.program else {}
    if checked.found:
        finding = checked.found[0].finding
        line |= {"kind": finding.kind, "signature": finding.signature, "title": finding.title}
        if entry:
            line |= {"id": entry.id} | (
                {"resembles": entry.resembles} if finding.entry and entry.resembles else {}
            )
        line |= {"mended_by": list(checked.mended_by)}
        line |= {"way_around": checked.way_around} if checked.way_around else {}
        line |= {"nodes": finding.nodes} if save else {}
    line |= {"node": checked.nodes[0], "node_count": len(checked.nodes)} if checked.nodes else {}
    line |= {"baseline": str(checked.on_baseline)} if checked.on_baseline else {}
    line |= {"inputs": checked.inputs} if checked.inputs else {}
    return line | checked.outcome.model_dump(include={"message", "judged_by", "compared", "checks"})


def text_of(line: dict[str, Any], outcome: Outcome) -> str:
    detail = [
        outcome.traceback
        if outcome.verdict == "harness-error"
        else outcome.message.partition("\n")[0][:300]
    ]
    if "node" in line:
        others = line["node_count"] - 1
        detail.insert(0, f"first at {line['node']}" + f", and at {others} more" * bool(others))
    if outcome.mismatch:
        detail += [
            f"at {list(d.index)}: {d.actual}, not {d.expected}" for d in outcome.mismatch.first
        ]
    if outcome.judged_by:
        what = ", ".join(outcome.checks) or counted(outcome.compared, "element")
        detail.append(f"judged by {' and '.join(outcome.judged_by)}: {what}")
    if "inputs" in line:
        detail.append(f"inputs: {line['inputs']}")
    if fixes := line.get("mended_by"):
        ours = f"fix{'es' * (len(fixes) > 1)} {' and '.join(fixes)}"
        detail.append(f"mended by our {ours}, which --remedy OUT.py hands you")
    elif "remedy" in line and "title" in line:
        way = line.get("way_around")
        around = f"this passes with {way}" if way else "we found no way around it"
        detail.append(f"we have no fix for this bug, and {around}")
    if "id" in line:
        detail.append(f"in the corpus as {line['id']}")
    if "resembles" in line:
        detail.append(f"new, resembles {line['resembles']}")
    if "baseline" in line:
        detail.append(f"on the baseline: {line['baseline']}")
    return "\n  ".join([headline(line), *filter(None, detail)])


def headline(line: dict[str, Any]) -> str:
    name = line["input"] + (f", with {line['remedy']}" if "remedy" in line else "")
    return ": ".join([name, *(line[key] for key in ("program", "verdict", "title") if key in line)])
