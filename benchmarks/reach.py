"""What runs reached, and what they did not, as Markdown.

python -m benchmarks.reach RUN_FOLDER... > docs/reach.md
"""

import sys
from pathlib import Path

from fuzz.campaign.folder import RunFolder
from generators import dtypes
from generators.build import PIPELINES
from generators.ops import OPS
from triage.corpus.runs import Reach

RULES = (
    *("Matmul", "MatmulTensorization", "MatmulInt8Tensorization", "GEMV", "LowBatchGEMV"),
    *("Reduction", "GeneralReduction", "Transpose", "RMSNorm", "Fallback"),
)
WANTED = {"rule": RULES, "pipeline": PIPELINES, "dtype": dtypes.ALL, "operator": sorted(OPS)}
COLUMNS = 4
INTRODUCTION = """\
# Reach

Use this page to see how well runs cover a dlight rule, a pipeline, a dtype or an operator. Each
cell gives two counts out of {:,} cases. For example, 3 / 4 means that it was used in 4 cases, and
that 3 of those ran and had their outputs compared.

`python -m benchmarks.reach RUN_FOLDER...` prints these tables for any runs.
[Measurements](measurements.md#defects-found) names the runs that are counted here."""


def total(summaries, group, name):
    each = [summary.reached[group].get(name, Reach()) for summary in summaries]
    return Reach(cases=sum(r.cases for r in each), compared=sum(r.compared for r in each))


def main():
    summaries = [RunFolder(Path(folder)).summary() for folder in sys.argv[1:]]
    print(INTRODUCTION.format(sum(summary.cases for summary in summaries)))
    for group, names in WANTED.items():
        counts = {name: total(summaries, group, name) for name in names}
        cells = [f"`{name}` | {each.compared} / {each.cases}" for name, each in counts.items()]
        print(f"\n## By {group}\n")
        print("| | Cases " * COLUMNS + "|\n" + "|---|--:" * COLUMNS + "|")
        for start in range(0, len(cells), COLUMNS):
            print(f"| {' | '.join(cells[start : start + COLUMNS])} |")
        if never := [f"`{name}`" for name, each in counts.items() if not each.compared]:
            print(f"\nNever compared: {', '.join(never)}.")


if __name__ == "__main__":
    main()
