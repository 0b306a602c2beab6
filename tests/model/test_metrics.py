import json
import subprocess

import numpy as np
import pytest
from scipy import stats

from standfirst.data.corpora.msmo import read_annotation
from standfirst.model.metrics.rouge import ROUGES, rouge
from standfirst.model.metrics.statistics import image_precision, interval, paired_test
from standfirst.model.metrics.summaries import means


@pytest.fixture(params=["python", "perl"])
def scorer(request):
    if request.param == "perl" and subprocess.run("perl -MXML::Parser -e1", shell=True).returncode:
        pytest.skip("Perl's XML::Parser is not installed")
    return request.param


def test_rouge_stems_and_takes_sentences_in_any_order(scorer):
    same, half, none = rouge(
        [("Cats run\nDogs sleep", "dog sleeping\ncat runs"), ("a b c d", "a b"), ("a", "")], scorer
    )
    assert (same["rouge1"], same["rougeLsum"]) == (1, 1)
    assert half == pytest.approx({"rouge1": 2 / 3, "rouge2": 1 / 2, "rougeLsum": 2 / 3}, abs=1e-4)
    assert none["rouge1"] == 0


def test_rouge_of_the_published_bart_outputs(scorer, test_data):
    rows = map(json.loads, (test_data / "news/cnndm_test_100.jsonl").read_text().splitlines())
    scores = means(
        rouge([(row["summary"], row["published_bart_output"]) for row in rows], scorer), ROUGES
    )
    expected = {"python": [45.95, 21.90, 42.39], "perl": [45.86, 21.86, 42.30]}
    # The Perl script's own "average" is a bootstrap estimate of the exact mean that we report.
    assert list(scores.values()) == pytest.approx(expected[scorer], abs=0.03 * (scorer == "perl"))


def test_the_first_image_on_the_real_annotation_file(test_data):
    gold = read_annotation(test_data / "msmo/image_annotation.txt")
    scores = [image_precision([f"{article}_1.jpg"], names) for article, names in gold.items()]
    assert len(scores) == 9851
    assert means(scores, ["ip", "ip_first3"]) == {"ip": 84.48, "ip_first3": 75.76}


def test_no_pick_is_a_miss_and_no_label_is_no_score():
    assert image_precision([], ["a"])["ip"] == 0
    assert image_precision(["a"], []) == {}


def test_the_interval_is_near_the_normal_one():
    values = np.random.default_rng(1).normal(50, 10, 400)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert interval(values) == pytest.approx(expected, abs=0.1)


def test_the_paired_test_is_near_students():
    rng = np.random.default_rng(2)
    first = rng.normal(50, 20, 300)
    second = first + rng.normal(0.1, 1, 300)
    assert paired_test(first, second)["p"] == pytest.approx(
        stats.ttest_rel(first, second).pvalue, abs=0.03
    )
    assert paired_test(first, first)["p"] == 1
