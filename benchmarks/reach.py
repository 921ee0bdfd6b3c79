"""How much of TVM some runs reached, and what they never did, as Markdown.

    python -m benchmarks.reach RUN_FOLDER... > docs/reach.md

The runs must have been made with `tvm-fuzz run --reach`.
"""

import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.parts import PARTS, why_not
from fuzz.campaign.folder import RunFolder
from fuzz.tvm.functions import loaded_library, own_functions
from fuzz.tvm.loading import speed_up_inspect
from generators import dtypes
from generators.aim import ROUTES
from generators.build import PIPELINES
from generators.ops import OPS
from triage.corpus.runs import CaseRecord

INTRODUCTION = """\
# Reach

This page says how much of TVM the fuzzer reaches. It is printed by
`python -m benchmarks.reach RUN_FOLDER...`, from runs made with `tvm-fuzz run --reach`. These runs
had {:,} cases, and [Measurements](measurements.md#a-run-with-our-fixes) names them.

A part counts once a case that uses it has passed or been a finding. A pass counts only if it
changed the module. Each total is read from TVM's own tables.
"""
FUNCTIONS = """\
## C++ functions

The runs called **{:,} of the {:,}** functions that TVM's compiler library holds apart from LLVM.
The library is stripped, but it lists the start of each function for unwinding, and `--reach` sets a
one-time breakpoint on each. A function is placed in a file by the names in TVM's own check
messages, so a file's count can include its neighbours that have no checks.
"""
FILES_LISTED = 25


def say(text):
    print(textwrap.fill(text, 110, subsequent_indent="  ", break_on_hyphens=False))


def quoted(names):
    return ", ".join(f"`{name}`" for name in sorted(names))


def table(header, rows):
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    print(*(f"| {' | '.join(map(str, row))} |" for row in rows), "", sep="\n")


def print_parts(reached):
    parts = [(part, {*part.names()}) for part in PARTS]
    rows = ((part.title, len(names & reached[part.kind]), len(names)) for part, names in parts)
    table(("Part of TVM", "Reached", "Of"), rows)
    print("## Never reached")
    for part, names in parts:
        by_reason = defaultdict(list)
        for name in sorted(names - reached[part.kind]):
            by_reason[why_not(part, name)].append(name)
        if by_reason:
            print(f"\n**{part.title}**\n")
        for reason, missed in by_reason.items():
            say(f"- {reason}: {quoted(missed)}.")
    print()


def print_functions(hit):
    _, files = own_functions(loaded_library()[0])
    print(FUNCTIONS.format(len(hit), len(files)))

    def rows(place):
        every, called = Counter(map(place, files)), Counter(place(files[int(n)]) for n in hit)
        return [(f"`{name}`", called[name], every[name]) for name in sorted(every)]

    table(("Folder", "Called", "Of"), rows(lambda file: "/".join(Path(file).parent.parts[:3])))
    print("These files have the most functions that were never called.\n")
    by_file = sorted(rows(str), key=lambda row: row[1] - row[2])
    table(("File", "Called", "Of"), by_file[:FILES_LISTED])


def print_own_choices(summaries):
    print("## The generators' own choices\n")
    choices = {"rule": ROUTES["rule"], "pipeline": PIPELINES, "dtype": dtypes.ALL, "operator": OPS}
    for group, names in choices.items():
        counts = (summary.reached[group].items() for summary in summaries)
        never = set(names) - {name for each in counts for name, count in each if count.compared}
        line = f"- Outputs were compared for {len(names) - len(never)} of {len(names)} {group}s."
        say(line + f" They were not for {quoted(never)}." * bool(never))


def main():
    speed_up_inspect()
    folders = [RunFolder(Path(name)) for name in sys.argv[1:]]
    cases = [r for folder in folders for r in folder.records() if isinstance(r, CaseRecord)]
    reached = defaultdict(set)
    for kind, _, name in (part.partition(" ") for case in cases for part in case.reached):
        reached[kind].add(name)
    if not reached:
        sys.exit("These runs were not made with --reach.")
    print(INTRODUCTION.format(len(cases)))
    print_parts(reached)
    print_functions(reached["c++"])
    print_own_choices([folder.summary() for folder in folders])


if __name__ == "__main__":
    main()
