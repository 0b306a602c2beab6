import pytest

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe, load_recipe
from standfirst.data.store.work_folder import WorkFolder


def test_a_file_from_windows_changes_its_base(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfbase = "small"\r\n\r\n[Train]\r\nEpochs = 7\r\n')
    assert load_recipe(str(path)) == load_recipe("small").changed("train.epochs=7")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=2", "unknown setting train.epoch; did you mean train.epochs?"),
        ("beams=2", "did you mean decode.beams?"),
        ("train.epochs=many", "train.epochs=many: Input should be a valid integer"),
        ("train.alpha=nan", "train.alpha=nan"),
        ("train.epochs", "key=value"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(StandfirstError) as error:
        Recipe().changed(assignment)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[train\n", "not valid TOML"),
        ("a = 1".encode("utf-16"), "UTF-8"),
        (b'base = "x"', "base is 'x'"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(StandfirstError, match=rf"r\.toml.*{message}"):
        load_recipe(str(tmp_path / "r.toml"))


def test_settings_are_remembered_until_a_recipe_is_named(tmp_path):
    WorkFolder.open(tmp_path, recipe="small", assignments=["train.epochs=9"]).remember(
        "recipe_name", "assignments"
    )
    assert WorkFolder.open(tmp_path).recipe() == load_recipe("small").changed("train.epochs=9")
    assert WorkFolder.open(tmp_path, recipe="small").recipe() == load_recipe("small")


def test_a_models_relative_path_holds_from_any_directory(tmp_path, monkeypatch):
    (tmp_path / "bart").mkdir()
    (tmp_path / "r.toml").write_text('model.text = "bart"')
    assert load_recipe(str(tmp_path / "r.toml")).model.text == str(tmp_path / "bart")
    monkeypatch.chdir(tmp_path)
    WorkFolder.open(tmp_path, assignments=["model.text=bart"]).remember(
        "recipe_name", "assignments"
    )
    monkeypatch.chdir("/")
    assert WorkFolder.open(tmp_path).recipe().model.text == str(tmp_path / "bart")
