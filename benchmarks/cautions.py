"""What `review` warns of, and asks, on the accuracy benchmark's clean tables. A false alarm is a fault."""

from collections import Counter
from itertools import chain

import numpy as np
import pandas as pd

from benchmarks.accuracy_tables import development, shared_splits, untouched
from benchmarks.tables import Case
from upslope import InputError, review


def said_of(case: Case) -> list[tuple[str, str]]:
    """The kind and the text of each caution, or the question that stops the review."""
    table = pd.concat([case.X, case.X_test]).assign(outcome=np.append(case.y, case.y_test))
    signs = {name: sign for name, sign in zip(case.X, case.signs, strict=True) if sign}
    try:
        cautions = review(table.sort_index(), "outcome", signs).cautions
    except InputError as question:
        return [("question", str(question))]
    return list(zip(cautions.kind, cautions.text, strict=True))


def run() -> None:
    found = {}
    for case, *_ in chain(shared_splits(), development(), untouched()):
        found[case.name] = said_of(case)
        for kind, text in found[case.name]:
            print(f"- {case.name}, `{kind}`: {text}", flush=True)
    counts = Counter(kind for said in found.values() for kind, _ in said)
    print(f"\nOf {len(found)} tables, {sum(not said for said in found.values())} get no caution or question.")
    print("\n| Kind | Count | Tables |\n|---|---|---|")
    for kind in dict.fromkeys([*counts, "question"]):
        print(f"| {kind} | {counts[kind]} | {sum(kind in dict(said) for said in found.values())} |")
