"""BART-large with beam 5 on news. Run as a script, this file is the peer."""

import json
import os
import random
import sys
from pathlib import Path

ARTICLES, MODEL = 48, "facebook/bart-large-cnn"
# The peer gets the allocator that our command gives itself: it frees and remakes large buffers.
_ALLOCATOR = [f"MALLOC_{name}_={1 << 30}" for name in ("TRIM_THRESHOLD", "MMAP_THRESHOLD")] + [
    f"MALLOC_TOP_PAD_={128 << 20}"
]
_BEST_BATCH = 4


def quality(data: Path, scratch: Path):
    return _against_fp32(data / "news/cnndm_test_100.jsonl", None)


def writers_quality(data: Path, scratch: Path):
    """Compare with fp32 on cased news, against each article's first writer."""
    rows = map(json.loads, (data / "news/writers.jsonl").open())
    lines = (json.dumps({"text": row["text"], "summary": row["summaries"][0]}) for row in rows)
    (scratch / "writers.jsonl").write_text("\n".join(lines))
    return _against_fp32(scratch / "writers.jsonl", None)


def guided_quality(data: Path, scratch: Path):
    checkpoint = _tune_for_a_step(data, scratch, 100)
    return _against_fp32(scratch / "test.jsonl", checkpoint)


def _against_fp32(corpus: Path, checkpoint):
    """Score the default precision against fp32, whose tokens are `generate`'s."""
    from standfirst import Summarizer
    from standfirst.data.text import split_sentences
    from standfirst.model.metrics.rouge import ROUGES, rouge
    from standfirst.model.metrics.statistics import column, paired_test
    from standfirst.model.metrics.summaries import means

    references = [json.loads(line)["summary"] for line in corpus.read_text().splitlines()]
    results, scores = [], {}
    for precision in "auto", "fp32":
        settings = {"decode.precision": precision}
        results.append(Summarizer(checkpoint, settings=settings).summarize(corpus))
        ours = ("\n".join(split_sentences(result.summary)) for result in results[-1])
        scores[precision] = rouge(list(zip(references, ours, strict=True)), "python")

    def same(part):
        return sum(part(first) == part(second) for first, second in zip(*results, strict=True))

    figures = {precision: means(rows, ROUGES) for precision, rows in scores.items()}
    gaps = {name: paired_test(*(column(rows, name) for rows in scores.values())) for name in ROUGES}
    figures |= {"gaps": gaps, "same_summaries": same(lambda result: result.summary)}
    if checkpoint:
        figures["same_picks"] = same(lambda result: result.image)
        figures["same_picks_by_scorers"] = same(
            lambda result: max(result.images, key=lambda image: image.signals["scorer"]).source.key
        )
    return figures


def _tune_for_a_step(data: Path, scratch: Path, tests: int) -> str:
    """Tune EGMS on news with six unrelated photos an article, and return the checkpoint."""
    from measure import assignments, standfirst

    photos = sorted(map(str, (data / "coco/images").iterdir()))
    splits = {"test": ("cnndm_test_100", tests), "train": ("cnn_train_1000", 3)}
    lines, rng = {}, random.Random(0)
    for split, (name, count) in splits.items():
        rows = map(json.loads, (data / f"news/{name}.jsonl").read_text().splitlines()[:count])
        illustrated = (row | {"images": rng.sample(photos, 6), "split": split} for row in rows)
        lines[split] = "".join(json.dumps(row) + "\n" for row in illustrated)
    (scratch / "test.jsonl").write_text(lines["test"])
    (scratch / "news.jsonl").write_text("".join(lines.values()))
    settings = assignments(["train.epochs=1", "train.start_competes=false", "decode.min_length=56"])
    given = "--corpus", scratch / "news.jsonl", "--work", scratch, "--kg", "corpus", *settings
    return standfirst("train", *given, "--json").rows()[0]["checkpoint"]


def peer_command(corpus: Path, scratch: Path, batch: int = _BEST_BATCH):
    """Convert the model if need be, and return CTranslate2's command for a JSON Lines corpus."""
    from ctranslate2.converters import TransformersConverter

    from standfirst.runtime.weights import model_folder

    model, converted = model_folder(MODEL, "model.text"), scratch / "ctranslate2"
    if not converted.exists():
        TransformersConverter(str(model)).convert(str(converted), quantization="int8")
    return "env", *_ALLOCATOR, sys.executable, __file__, converted, model, corpus, batch


def peer_search(data: Path, scratch: Path):
    """Time the peer at several batch sizes."""
    from measure import measure

    corpus = _news(data, scratch, ARTICLES)
    return {batch: measure(*peer_command(corpus, scratch, batch)).figures() for batch in (4, 8)}


def _news(data: Path, scratch: Path, articles: int) -> Path:
    lines = (data / "news/cnn_train_1000.jsonl").read_text().split("\n")[:articles]
    (scratch / "news.jsonl").write_text("\n".join(lines))
    return scratch / "news.jsonl"


def against_ctranslate2(data: Path, scratch: Path, rounds: int, articles: int = ARTICLES):
    from measure import measure, side_by_side, standfirst
    from peak import share_of_peak, transformer_operations
    from tokenizers import Tokenizer

    from standfirst.runtime.weights import model_folder

    standfirst("summarize", _news(data, scratch, 1))  # It prepares the model, once.
    model, corpus = model_folder(MODEL, "model.text"), _news(data, scratch, articles)
    peer, lines = peer_command(corpus, scratch), corpus.read_text().split("\n")
    figures, runs = side_by_side(
        rounds,
        ours=lambda _: standfirst("summarize", corpus, "--json"),
        ctranslate2=lambda _: measure(*peer),
    )
    encode, operations = Tokenizer.from_file(f"{model}/tokenizer.json").encode, 0
    for line, row in zip(lines, runs["ours"].rows(), strict=True):
        read, written = (
            min(1024, len(encode(json.loads(line)["text"]))),
            len(encode(row["summary"])),
        )
        operations += transformer_operations(read, 1024, 12) + 2 * 24 * read * 1024**2
        operations += 5 * written * 2 * 1024 * (12 * (14 * 1024 + 2 * read) + 50_264)
    return figures | {
        "share_of_peak": share_of_peak(operations, figures["ours"]["seconds"], "int8", "bf16")
    }


def one_article(data: Path, scratch: Path, rounds: int):
    return against_ctranslate2(data, scratch, rounds, 1)


def _ctranslate2(converted, model, corpus, batch):
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.enable_truncation(1024)
    texts = [json.loads(line)["text"] for line in Path(corpus).read_text().split("\n") if line]
    # Its best for many articles is a worker a core; one article needs all cores in one worker.
    cores = len(os.sched_getaffinity(0))
    workers = min(cores, len(texts))
    threads = {"inter_threads": workers, "intra_threads": cores // workers}
    results = ctranslate2.Translator(converted, compute_type="int8", **threads).translate_batch(
        [encoding.tokens for encoding in tokenizer.encode_batch(texts)],
        target_prefix=[["<s>"]] * len(texts),
        max_batch_size=int(batch),
        beam_size=5,
        length_penalty=2.0,
        no_repeat_ngram_size=3,
        min_decoding_length=55,
        max_decoding_length=141,
    )
    for result in results:
        print(tokenizer.decode(list(map(tokenizer.token_to_id, result.hypotheses[0]))))


if __name__ == "__main__":
    _ctranslate2(*sys.argv[1:])
