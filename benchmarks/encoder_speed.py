"""The encoder's throughput, beside the obvious script: transformers in float32 on whole sentences.

Every row labels the same random sentences of RUN, tokenising included. If RUN has an encoder model,
`assign` and training are timed too. The script would need hours for the corpus, so training is
compared by projecting each side's measured rate.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import transformers

from benchmarks.measure import print_table
from verbspark.arrays.lookup import hash_rows
from verbspark.run.directory import Run
from verbspark.run.model_storage import load_model
from verbspark.senses.kinds.encoder.loading import EncoderReference
from verbspark.senses.kinds.encoder.occurrences import COLUMNS, compute_keys
from verbspark.senses.settings import DEVICES, InferenceSettings

SCRIPT_BATCH_SIZE = {"cpu": 32, "cuda": 256}
WORDS_BEFORE, WORDS_AFTER = 7, 9


class Script:
    def __init__(self, encoder: str, device: torch.device) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
        self.model = transformers.AutoModel.from_pretrained(encoder).eval().to(device)

    @torch.inference_mode()
    def encode_verbs(self, instances: pa.RecordBatch, *, sort_by_length: bool = False) -> list[Any]:
        starts: dict[str, list[int]] = {}
        for row in instances.select(["text", "start"]).to_pylist():
            starts.setdefault(row["text"], []).append(row["start"])
        texts, vectors = sorted(starts, key=len) if sort_by_length else list(starts), []
        batch_size = SCRIPT_BATCH_SIZE[self.model.device.type]
        for offset in range(0, len(texts), batch_size):
            batch = texts[offset : offset + batch_size]
            inputs = self.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            cells = [
                (row, inputs.char_to_token(row, start) or 0)
                for row, text in enumerate(batch)
                for start in starts[text]
            ]
            states = self.model(**inputs.to(self.model.device)).last_hidden_state
            vectors.append(states[tuple(torch.tensor(cells).T)].cpu().numpy())
        return vectors


def cut_windows(instances: pa.RecordBatch) -> pa.Table:
    rows = []
    for row in instances.select(["text", "start", "end"]).to_pylist():
        text, start, end = row.values()
        before = " ".join(text[:start].split(" ")[-WORDS_BEFORE - 1 :])
        after = " ".join(text[end:].split(" ")[: WORDS_AFTER + 1])
        window = before + text[start:end] + after
        rows.append({"text": window, "start": len(before), "end": len(before) + end - start})
    return pa.Table.from_pylist(rows)


def select_sentences(run: Run, share: float, keys: np.ndarray | None = None) -> pa.RecordBatch:
    """Return the instances in a `share` of the sentences, or only those with `keys`."""
    tables = []
    for batch in run.read_instances(COLUMNS):
        mask = hash_rows(pa.repeat(1, len(batch)), batch["text"]) % 2**20 < share * 2**20
        batch = batch.filter(mask)
        tables.append(batch if keys is None else batch.filter(np.isin(compute_keys(batch), keys)))
    return pa.Table.from_batches(tables).unify_dictionaries().combine_chunks().to_batches()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--device", default="auto", choices=DEVICES)
    parser.add_argument("--sentences", type=int, default=2000)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    args = parser.parse_args()
    run, clock = Run(args.run), time.process_time if args.cpu_time else time.perf_counter
    corpus = run.require_stage("extract")
    share = args.sentences / corpus["sentences"]
    instances = select_sentences(run, share)
    network = EncoderReference(args.encoder, args.device).load_network()
    script = Script(args.encoder, network.device)

    def measure_rate(function: Callable[[Any], Any], batch: Any = instances) -> float:
        function(batch[: len(batch) // 50 + 1])  # warm up
        start_time = clock()
        function(batch)
        return len(batch) / (clock() - start_time)

    def compute_vectors(batch: Any) -> Any:
        return network.compute_vectors(pa.table(batch), network.vector_layers)

    rates = {
        "script": measure_rate(script.encode_verbs),
        "script, sorted by length": measure_rate(partial(script.encode_verbs, sort_by_length=True)),
        "every verb's vector": measure_rate(compute_vectors),
        "a window for each verb": measure_rate(compute_vectors, cut_windows(instances)),
    }
    if run.has_stage("vectors"):
        for name, fast in (("`assign`", False), ("`assign --fast`", True)):
            inference = InferenceSettings(device=args.device, encoder_path=args.encoder, fast=fast)
            rates[name] = measure_rate(load_model(run, inference).predict)
        keys = run.read_table("vectors", ["key"])["key"].to_numpy()
        sample = select_sentences(run, share * corpus["instances"] / len(keys), keys)
        rate = measure_rate(lambda batch: network.encode_verbs(pa.table(batch)), sample)
        seconds = len(keys) / rate + run.require_stage("senses")["clustering_seconds"]
        rates[f"training, projected: {seconds / 60:.0f} minutes"] = corpus["instances"] / seconds
    device = network.device
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    sentence_count = len(pc.unique(instances["text"]))
    print_table(
        f"{len(instances):,} instances in {sentence_count:,} sentences, on {hardware}",
        ["", "instances a second", "times the script", "times the sorted script"],
        (
            [name, rate, rate / rates["script"], rate / rates["script, sorted by length"]]
            for name, rate in rates.items()
        ),
    )


if __name__ == "__main__":
    main()
