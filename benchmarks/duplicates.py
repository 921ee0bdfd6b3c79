"""Whether each shipped duplicate finds the entry that it was merged into, from its case alone.

python -m benchmarks.duplicates
"""

from collections import Counter

from fuzz.campaign.findings import known_in
from fuzz.sandbox.client import Sandbox
from oracles.outcome import Setup
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus
from triage.pipeline import identify


def entries_found(sandbox, case, corpus, known):
    """On stock TVM, and for what our fixes do not mend, on the fixed path."""
    for setup in (Setup(fixes=False), Setup()):
        outcome = sandbox.judge(case, setup.but(quick=True)).but(route="confirmed")
        if outcome.symptom is None:
            return
        finding = identify(case, outcome, setup, sandbox, known)
        ids = [known.owners[name] for name in finding.mended_by] or [finding.known_as]
        yield from (corpus.survivor(corpus.get(each)).id for each in ids if each)
        if finding.known_as:
            return


def main():
    corpus, counts = Corpus(SHIPPED), Counter()
    known = known_in(corpus)
    known = known._replace(entries=[each for each in known.entries if not each.merged_into])
    with Sandbox() as sandbox:
        for entry in (each for each in corpus.entries.values() if each.merged_into):
            found = [*entries_found(sandbox, entry.case, corpus, known)]
            result = "right" if entry.merged_into in found else "wrong" if found else "none"
            counts[result] += 1
            print(entry.id[-6:], result, *(each[-6:] for each in found), flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
