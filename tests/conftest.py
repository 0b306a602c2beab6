import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Test files run side by side.

import builders
import pytest
from hypothesis import settings

from standfirst.cli.main import main

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def test_data():
    if not os.environ.get("STANDFIRST_TEST_DATA"):
        pytest.skip("STANDFIRST_TEST_DATA is not set")
    return Path(os.environ["STANDFIRST_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    builders.save_bart(folder / "bart")
    builders.save_clip(folder / "clip")
    builders.save_clip(folder / "other-clip", seed=1)
    builders.save_blip2(folder / "blip2")
    builders.save_smolvlm(folder / "smolvlm")
    return folder


@pytest.fixture(scope="session")
def tiny(models):
    """The default recipe on tiny models."""
    path = models / "tiny.toml"
    path.write_text(
        f"""
        vision.model = "{models / "clip"}"
        model.text = "{models / "bart"}"
        caption = {{ pretrained = "{models / "smolvlm"}", max_characters = 40 }}
        graph = {{ dim = 8, epochs = 2 }}
        train = {{ epochs = 2, batch_size = 4, learning_rate = 3e-3 }}
        decode = {{ max_length = 12, beams = 2 }}
        """
    )
    return path


@pytest.fixture(scope="session")
def msmo(tmp_path_factory):
    return builders.write_msmo(tmp_path_factory.mktemp("msmo"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (only,) = self.lines
        return only

    @property
    def error(self):
        """The message of a command that failed, which is its last line."""
        assert self.status == 1 and "Traceback" not in self.err
        return self.err.splitlines()[-1]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in a scratch folder, so that its work folder is ./work."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def ingest(cli):
    return lambda corpus, *options: cli("export", "ingest", "--corpus", corpus, *options).lines


@pytest.fixture
def spawn(tmp_path):
    """Starts a command in a process of its own, in the same scratch folder as `cli`."""
    processes = []

    def start(*arguments, before=("-m", "standfirst"), **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, *before, *map(str, arguments)]
        processes.append(subprocess.Popen(command, cwd=tmp_path, **pipes, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
