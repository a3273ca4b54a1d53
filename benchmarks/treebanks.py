"""For each treebank, the share of verbs with an argument and the most frequent ignored relations.

    python -m benchmarks.treebanks DIRECTORY [--top N]

DIRECTORY holds CoNLL-U files. `--top` also lists each file's most frequent verbs and slots.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.measure import print_table
from verbspark.corpus.inspection import inspect_file
from verbspark.corpus.settings import CorpusSettings

_ALL_SENTENCES = 10**9


def format_counts(counts: Counter[str], item_count: int) -> str:
    return ", ".join(f"`{item}` {count:,}" for item, count in counts.most_common(item_count))


def measure_treebank(path: Path, top_count: int) -> list[Any]:
    inspection = inspect_file(str(path), CorpusSettings(), _ALL_SENTENCES)
    instances = [row for sentence in inspection.sentences for row in sentence["instances"]]
    ignored_counts = Counter(inspection.ignored)
    del ignored_counts["punct"]
    argument_share = sum(bool(row["args"]) for row in instances) / max(len(instances), 1)
    name = path.name.partition(".")[0].partition("-ud-")[0]
    cells = [name, f"{len(instances):,}", f"{argument_share:.0%}", format_counts(ignored_counts, 4)]
    if top_count:
        verbs = Counter(row["verb"] for row in instances)
        slots = Counter(argument.partition(":")[0] for row in instances for argument in row["args"])
        cells += [format_counts(verbs, top_count), format_counts(slots, top_count)]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--top", type=int, default=0, metavar="N")
    args = parser.parse_args()
    if not (paths := sorted(args.directory.rglob("*.conllu*"))):
        parser.error(f"{args.directory} has no CoNLL-U files")
    header = ["treebank", "verbs", "with an argument", "ignored relations, except `punct`"]
    header += ["most frequent verbs", "most frequent slots"] if args.top else []
    print_table("Treebanks", header, (measure_treebank(path, args.top) for path in paths))


if __name__ == "__main__":
    main()
