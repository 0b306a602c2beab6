"""BART-large with beam 5 on news. Run as a script, this file is one of the contestants."""

import json
import os
import random
import sys
import time
from pathlib import Path

ARTICLES, MODEL = 48, "facebook/bart-large-cnn"
GUIDED, FOR_GENERATE = 24, 3  # articles with images; those of them that the slow peer gets


def quality(data: Path, scratch: Path):
    return _against_fp32(data / "news/cnndm_test_100.jsonl", None)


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


def against_ctranslate2(data: Path, scratch: Path, rounds: int, articles: int = ARTICLES):
    from ctranslate2.converters import TransformersConverter
    from measure import measure, side_by_side, standfirst
    from peak import share_of_peak, transformer_operations
    from tokenizers import Tokenizer

    from standfirst.runtime.weights import model_folder

    model, corpus = model_folder(MODEL, "model.text"), scratch / "news.jsonl"
    TransformersConverter(str(model)).convert(str(scratch / "peer"), quantization="int8")
    lines = (data / "news/cnn_train_1000.jsonl").read_text().split("\n")[:articles]
    corpus.write_text("\n".join(lines))
    figures, runs = side_by_side(
        rounds,
        ours=lambda _: standfirst("summarize", corpus, "--json"),
        ctranslate2=lambda _: measure(
            sys.executable, __file__, "ct2", scratch / "peer", model, corpus
        ),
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


def against_generate(data: Path, scratch: Path, rounds: int):
    """Time EGMS, tuned for a step, from the shards and once loaded. `generate` cannot run its
    encoders, so it is handed their output in fp32."""
    from measure import measure, side_by_side

    _tune_for_a_step(data, scratch, GUIDED)

    def contestant(name, precision, count):
        run = measure(sys.executable, __file__, name, scratch, precision, count)
        return run.working().scaled(GUIDED / count)

    figures, runs = side_by_side(
        rounds,
        ours=lambda _: contestant("ours", "auto", GUIDED),
        generate=lambda _: contestant("generate", "fp32", FOR_GENERATE),
    )
    exact = contestant("ours", "fp32", FOR_GENERATE).rows()[0] == runs["generate"].rows()[0]
    return figures | {"same_summaries_in_fp32": exact}


def _guided(contestant, folder, precision, count):
    import torch
    from transformers.modeling_outputs import BaseModelOutput

    from standfirst.data.store.work_folder import WorkFolder
    from standfirst.model.checkpoint import Checkpoint
    from standfirst.model.egms.summarizer import EGMSSummarizer
    from standfirst.model.training.run_folder import RunFolder
    from standfirst.summarize import result_stages
    from standfirst.workspace import Workspace

    work = WorkFolder.open(Path(folder))
    checkpoint = Checkpoint.open(RunFolder(work.folder / work.run).best()[0][0])
    pipeline = Workspace(work).model_pipeline(checkpoint)
    pipeline.run(*result_stages(pipeline))
    shards = pipeline.upstream.shards()
    # `generate` edits nothing, so neither do we.
    recipe = pipeline.plan.recipe.changed(f"decode.precision={precision}", "decode.edit=false")
    spread = range(0, GUIDED, GUIDED // int(count))
    samples = list(shards.samples(shards.corpus.take(spread)))
    generator, started = EGMSSummarizer(recipe, checkpoint), time.perf_counter()
    if contestant == "ours":
        results = {i: result.summary for batch in generator(samples) for i, result in batch.items()}
        summaries = [results[index] for index in range(len(samples))]
    else:
        summaries = []
        for example in generator.examples(samples):
            with torch.inference_mode():
                source = generator.egms.encode([example], "both")[0].source[None]
                tokens = generator.egms.bart.pretrained.generate(
                    encoder_outputs=BaseModelOutput(source),
                    attention_mask=torch.ones_like(source[..., 0]),
                    num_beams=5,
                    min_length=56,
                    max_length=generator.search.max_length,
                )
            summaries.append(generator.examples.tokenizer.decode(tokens[0].tolist()).strip())
    print(json.dumps(summaries), time.perf_counter() - started, sep="\n")


def _ctranslate2(converted, model, corpus):
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.enable_truncation(1024)
    texts = [json.loads(line)["text"] for line in Path(corpus).read_text().splitlines()]
    # Its best for many articles is a worker a core; one article needs all cores in one worker.
    cores = len(os.sched_getaffinity(0))
    workers = cores if len(texts) > 1 else 1
    threads = {"inter_threads": workers, "intra_threads": cores // workers}
    results = ctranslate2.Translator(converted, compute_type="int8", **threads).translate_batch(
        [encoding.tokens for encoding in tokenizer.encode_batch(texts)],
        target_prefix=[["<s>"]] * len(texts),
        max_batch_size=8,
        beam_size=5,
        length_penalty=2.0,
        no_repeat_ngram_size=3,
        min_decoding_length=55,
        max_decoding_length=141,
    )
    for result in results:
        print(tokenizer.decode(list(map(tokenizer.token_to_id, result.hypotheses[0]))))


if __name__ == "__main__":
    _ctranslate2(*sys.argv[2:]) if sys.argv[1] == "ct2" else _guided(*sys.argv[1:])
