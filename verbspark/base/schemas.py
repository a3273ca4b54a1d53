"""The tables of a run that other programs read. `docs/tables.md` describes each column."""

import pyarrow as pa

ARGUMENT = pa.struct(
    [
        ("slot", pa.string()),
        ("filler", pa.string()),
        ("token", pa.int32()),
        ("lemma", pa.string()),
        ("tag", pa.string()),
        ("entity", pa.string()),
        ("features", pa.string()),
        ("start", pa.int32()),
        ("end", pa.int32()),
    ]
)

INSTANCES = pa.schema(
    [
        ("source", pa.string()),
        ("position", pa.int64()),
        ("token", pa.int32()),
        ("document", pa.string()),
        ("sentence", pa.string()),
        ("verb", pa.string()),
        ("form", pa.string()),
        ("particle", pa.string()),
        ("voice", pa.string()),
        ("args", pa.list_(ARGUMENT)),
        ("count", pa.int64()),
        ("text", pa.string()),
        ("start", pa.int32()),
        ("end", pa.int32()),
    ]
)

REJECTED = pa.schema([("source", pa.string()), ("line", pa.int64()), ("reason", pa.string())])

# The columns that `assign` adds to an instance.
LABELS = pa.schema(
    [
        ("model_id", pa.string()),
        ("sense", pa.string()),
        ("verb_class", pa.string()),
        ("probability", pa.float64()),
        ("known_args", pa.int32()),
        ("sense_name", pa.string()),
        ("sense_edited", pa.bool_()),
    ]
)

SENSES = pa.schema([("verb", pa.string()), ("sense", pa.string()), ("count", pa.int64())])

CLASSES = SENSES.append(pa.field("verb_class", pa.string()))

# The columns that an edited run adds to its senses.
ANNOTATIONS = pa.schema(
    [("name", pa.string()), ("definition", pa.string()), ("edits", pa.list_(pa.string()))]
)

# The instance columns that describe a verb's argument structure.
ARGUMENT_COLUMNS = ("verb", "particle", "voice", "count", "args.slot", "args.filler")
