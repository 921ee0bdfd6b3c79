"""Which fixes mend each entry, or which witnesses see it.

python -m benchmarks.mended 62371d runs/x/cases/7.json   these, and the entries' duplicates
python -m benchmarks.mended                              every open entry and every duplicate
"""

import argparse
from pathlib import Path

from fuzz.fixes import catalogue
from fuzz.sandbox.client import Sandbox
from generators.case import Case
from oracles.outcome import Setup
from triage import files
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus


def examined(sandbox, case, setup, is_verbose):
    fixed = sandbox.judge(case, setup)
    if fixed.verdict == "pass":
        needed = list(fixed.fixes)
        for name in fixed.fixes:
            rest = tuple(each for each in needed if each != name)
            if sandbox.judge(case, setup.but(only_fixes=rest)).verdict == "pass":
                needed.remove(name)
        idle = sorted({*fixed.fixes} - {*needed})
        return f"PASS, mended by {needed}" + f"; these acted too: {idle}" * bool(idle)
    said = f"FAILS: {fixed}; acted: {[*fixed.fixes]}"
    if fixed.symptom:
        found = sandbox.diagnose(case, fixed, setup, "part")
        said += f"; step: {found.step}; witnesses: {[*found.witnesses]}"
    return f"{said}\n{fixed.message[:1500]}\n{fixed.traceback[-2500:]}" if is_verbose else said


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wanted", nargs="*")
    parser.add_argument("-v", "--verbose", action="store_true")
    parser.add_argument("--tvm")
    options = parser.parse_args()
    corpus, setup = Corpus(SHIPPED), Setup(quick=True, tvm=options.tvm)
    paths = [Path(each) for each in options.wanted if each.endswith(".json")]
    cases = {str(path): files.read_model(Case, path) for path in paths}
    ids = {corpus.get(each).id for each in options.wanted if not each.endswith(".json")}
    for entry in sorted(corpus.entries.values(), key=lambda each: corpus.survivor(each).id):
        survivor = corpus.survivor(entry)
        if ({entry.id, survivor.id} & ids) or (not options.wanted and survivor.status == "open"):
            merged = f" (merged into {survivor.id[-6:]})" * (survivor is not entry)
            cases[f"{entry.id[-6:]}{merged}"] = entry.case
    with Sandbox() as sandbox:
        for name, case in cases.items():
            print(f"{name}: {examined(sandbox, case, setup, options.verbose)}", flush=True)
        for name, why in sandbox.environment(setup).stood_down.items():
            print(f"{catalogue()[name].module} stands down: {why}")


if __name__ == "__main__":
    main()
