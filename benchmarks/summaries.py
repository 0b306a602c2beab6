"""BART-large with beam 5 on news. Run as a script, this file is the CTranslate2 peer."""

import json
import sys
from pathlib import Path
from statistics import median

ARTICLES, ROUNDS = 48, 3


def quality(data: Path, scratch: Path):
    from measure import standfirst

    from standfirst.data.text import split_sentences
    from standfirst.model.evaluation import means
    from standfirst.model.rouge import ROUGES, rouge

    corpus = data / "news/cnndm_test_100.jsonl"
    run = standfirst("summarize", corpus, "--json")
    ours = (json.loads(line)["summary"] for line in run.output.splitlines())
    references = (json.loads(line)["summary"] for line in corpus.read_text().splitlines())
    pairs = [(r, "\n".join(split_sentences(s))) for r, s in zip(references, ours, strict=True)]
    return means(rouge(pairs, "python"), ROUGES) | run.figures()


def against_ctranslate2(data: Path, scratch: Path):
    from ctranslate2.converters import TransformersConverter
    from measure import measure, standfirst

    from standfirst.data.weights import model_folder

    model, corpus = model_folder("facebook/bart-large-cnn", "model.text"), scratch / "news.jsonl"
    TransformersConverter(str(model)).convert(str(scratch / "peer"), quantization="int8")
    lines = (data / "news/cnndm_test_100.jsonl").read_text().splitlines()
    corpus.write_text("\n".join(lines[:ARTICLES]))
    rounds = [
        (
            standfirst("summarize", corpus),
            measure(sys.executable, __file__, scratch / "peer", model, corpus),
        )
        for _ in range(ROUNDS)
    ]
    ours, peer = (median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
    return {
        "speed_ratio": round(peer / ours, 2),
        "ours": rounds[-1][0].figures(),
        "peer": rounds[-1][1].figures(),
    }


def _peer(converted, model, corpus):
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.enable_truncation(1024)
    texts = [json.loads(line)["text"] for line in Path(corpus).read_text().splitlines()]
    results = ctranslate2.Translator(converted, compute_type="int8").translate_batch(
        [encoding.tokens for encoding in tokenizer.encode_batch(texts)],
        target_prefix=[["<s>"]] * len(texts),
        max_batch_size=16,
        beam_size=5,
        length_penalty=2.0,
        no_repeat_ngram_size=3,
        min_decoding_length=55,
        max_decoding_length=141,
    )
    for result in results:
        print(tokenizer.decode(list(map(tokenizer.token_to_id, result.hypotheses[0]))))


if __name__ == "__main__":
    _peer(*sys.argv[1:])
