"""A command uses the model that was trained, as it was trained."""

import shutil

import pytest
from builders import photo

from standfirst import Summarizer
from standfirst.cli.main import main
from standfirst.data.errors import StandfirstError


@pytest.fixture(scope="module")
def trained(tmp_path_factory, msmo, tiny):
    work = tmp_path_factory.mktemp("trained") / "work"
    assert main(["train", "--corpus", str(msmo), "--recipe", str(tiny), "--work", str(work)]) == 0
    return work


@pytest.fixture
def work(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "work")


def signals(msmo, **given):
    results = Summarizer(captioner="none", **given).summarize(msmo / "test_data")
    return {name for result in results for image in result.images for name in image.signals}


def test_a_work_folder_lends_the_summarizer_that_was_trained_in_it(work, msmo):
    assert "scorer" in signals(msmo, work=work)
    assert "scorer" not in signals(msmo, work=work, checkpoint="none")


def test_a_checkpoint_can_do_without_its_images(work, msmo):
    assert "scorer" not in signals(msmo, work=work, settings={"model.images": "none"})


@pytest.mark.parametrize(
    "setting", ["model.join=false", "link.ner=en_core_web_sm", "model.images=text-image"]
)
def test_what_it_was_trained_with_cannot_be_changed(work, cli, setting):
    name, value = setting.split("=")
    with pytest.raises(StandfirstError, match=f"trained with {name}="):
        Summarizer(work=work, settings={name: value})
    trained = Summarizer(work=work).recipe.settings()[name]
    assert cli("run", "ingest", "--set", setting).status == 0
    assert Summarizer(work=work).recipe.settings()[name] == trained


def test_status_tells_runs_apart_by_their_settings(work, cli):
    assert cli("train", "--set", "train.alpha=0.5").status == 0
    runs = cli("status", "--runs", "--json").json
    assert [(run["settings"], run["in_use"]) for run in runs] == [
        ({"train.alpha": 1.0}, False),
        ({"train.alpha": 0.5}, True),
    ]
    assert "train.alpha=0.5" in cli("status").out


def test_a_lead_image_from_outside_the_article_is_neither_fitted_to_nor_scored(cli, tiny, tmp_path):
    (tmp_path / "site").mkdir()
    for number in range(16):
        for place in range(3):
            (tmp_path / f"site/{number}-{place}.jpg").write_bytes(photo(3 * number + place))
        split = "test" if number < 4 else "train"
        cover = f"{number}-1.jpg" if number == 0 else f"{number}-0.jpg"
        body = f"Post {number}.\n\n![]({number}-1.jpg)\n\n![]({number}-2.jpg)\n"
        (tmp_path / f"site/{number}.md").write_text(
            f"---\ncover: {cover}\nsplit: {split}\n---\n{body}"
        )
    assert "fitting needs" in cli("picker", "--corpus", "site", "--recipe", tiny).error
    outcome = cli("eval", "--json")
    assert (outcome.json["with_gold_images"], outcome.json["gold_left_out"]) == (1, 3)
    assert outcome.json["picker"]["fitted_to"] == 0 and "3 articles are left out" in outcome.err
    (result,) = Summarizer(recipe=str(tiny), captioner="none").summarize("site/1.md")
    assert len(result.images) == 3
