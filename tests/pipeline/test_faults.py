"""Whatever happens to a run, the next one ends with the rows of a clean run, none twice."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest
from builders import write_jsonl
from squares import Squares

from standfirst.data.errors import StandfirstError
from standfirst.data.store.keys import digest
from standfirst.data.store.shards import Store, read_shard
from standfirst.pipeline.executors.ray_cluster import connect
from standfirst.pipeline.plan import RunOptions
from standfirst.pipeline.runner import Job, run_job

# The command line, saving every chunk, so that kills land among many commits.
EAGER = """
import sys
from standfirst.cli.main import main
from standfirst.pipeline import runner
from standfirst.pipeline.stages import ingest
runner.SHARD_SECONDS, ingest.Ingest.chunk_size = 0, 4
import standfirst.cli.run
print(flush=True)
sys.exit(main(sys.argv[1:]))
"""


def hear_ctrl_c():
    """A shell makes its background jobs ignore it, and they pass that on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stored(work, stage="ingest"):
    shards = Path(work).glob(f"stages/{stage}/*/*.arrow")
    return sorted(
        (row for path in shards for row in read_shard(path).to_pylist()), key=lambda row: row["key"]
    )


@pytest.fixture
def clean(cli):
    write_jsonl(
        "c.jsonl", [{"id": number, "text": f"Article {number}. " * 20} for number in range(1200)]
    )
    assert (
        cli("run", "ingest", "--corpus", "c.jsonl", "--work", "clean", "--workers", "1").status == 0
    )
    return stored("clean")


COMMAND = "run", "ingest", "--corpus", "c.jsonl"


def test_fifty_kills_at_random_moments(cli, spawn, clean):
    rng, kills = random.Random(0), 0
    for attempt in range(500):
        work = f"work{kills // 10}"
        shards = len(list(Path(work).rglob("*.arrow")))
        process = spawn(*COMMAND, "--work", work, "--workers", "1", before=["-c", EAGER])
        process.stdout.readline()
        while (
            attempt % 5
            and process.poll() is None
            and len(list(Path(work).rglob("*.arrow"))) == shards
        ):
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        kills += process.wait() == -signal.SIGKILL
        if kills == 50:
            break
    for work in (f"work{number}" for number in range(5)):
        assert stored(work)
        assert cli(*COMMAND, "--work", work, "--workers", "1").status == 0
        assert stored(work) == clean
    assert kills == 50


def test_a_write_that_fails(cli, spawn, clean):
    """A limit on file size stands in for a full disk, which only root can mount."""
    process = spawn(
        *COMMAND,
        "--workers",
        "1",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)),
    )
    assert process.communicate()[1].splitlines()[-1].endswith(".arrow: File too large")
    assert process.returncode == 1 and not list(Path("work").rglob(".unfinished*"))
    assert cli(*COMMAND, "--workers", "1", "--json").json["ingest"]["failed"] == 0
    assert stored("work") == clean


def test_a_truncated_shard(cli, clean):
    os.truncate(next(Path("clean").rglob("*.arrow")), 1000)
    assert "is damaged" in cli(*COMMAND, "--work", "clean", "--workers", "1").err
    assert stored("clean") == clean


def test_two_runs_at_once_with_workers(spawn, clean):
    runs = [spawn(*COMMAND, "--workers", "2") for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert stored("work") == clean


def test_ctrl_c_keeps_what_is_done_and_exits_130(spawn, clean):
    process = spawn(*COMMAND, "--workers", "1", before=["-c", EAGER], preexec_fn=hear_ctrl_c)
    while not list(Path("work").rglob("*.arrow")) and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and 0 < len(stored("work")) < len(clean)


def test_parts_make_the_whole_between_them(cli, msmo, tiny):
    command = "run", "features", "--corpus", msmo, "--recipe", tiny, "--json"
    whole = cli(*command, "--work", "whole").json
    parts = [cli(*command, "--part", f"{part}/3").json for part in range(3)]
    for stage in "vision", "teacher":
        assert 0 < parts[0][stage]["computed"] < whole[stage]["computed"]
        assert [row["key"] for row in stored("work", stage)] == [
            row["key"] for row in stored("whole", stage)
        ]


@pytest.fixture
def squares(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", str(Path(__file__).parents[1])
    )  # so that workers find the stage
    (tmp_path / "fuse").touch()
    job = Job(
        Squares(tmp_path / "fuse"),
        Store(tmp_path, "squares", {}),
        lambda: ((digest(n), n) for n in range(40)),
    )
    yield job
    values = [
        square for batch in job.store.rows().batches for square in batch["square"].to_pylist()
    ]
    assert (
        sorted(values) == [n**2 for n in range(40) if n != 7] and not (tmp_path / "fuse").exists()
    )


def test_a_lost_local_worker_stops_the_run_and_fails_no_row(squares):
    with pytest.raises(StandfirstError, match="a worker of squares died"):
        run_job(squares, RunOptions(workers=2))
    assert run_job(squares, RunOptions(workers=2))[1]["failed"] == 1


def test_ray_survives_a_lost_worker_and_runs_the_real_stages(squares, cli, msmo, tiny, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    ray = connect()
    try:
        assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
        assert run_job(squares, RunOptions("ray"))[1] == {"computed": 39, "reused": 0, "failed": 1}
        for executor in "local", "ray":
            assert (
                cli(
                    "run",
                    "vision",
                    "--corpus",
                    msmo,
                    "--recipe",
                    tiny,
                    "--work",
                    executor,
                    "--executor",
                    executor,
                ).status
                == 0
            )
    finally:
        ray.shutdown()
    assert stored("ray") == stored("local")
    for ours, theirs in zip(stored("ray", "vision"), stored("local", "vision"), strict=True):
        assert ours["key"] == theirs["key"] and ours["embedding"] == pytest.approx(
            theirs["embedding"], abs=0.01
        )


SLOW_WORKERS = """
import sys
from pathlib import Path
from squares import Sleeper
from standfirst.cli.main import main
from standfirst.pipeline import catalog
catalog.BUILT_IN.append(Sleeper)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_does_not_wait_for_busy_workers(spawn, cli, monkeypatch, presses):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    corpus = write_jsonl("c.jsonl", [{"text": f"Article {number}."} for number in range(4)])
    assert cli("run", "ingest", "--corpus", corpus).status == 0
    command = "run", "sleeper", "--workers", "2"
    process = spawn(*command, before=["-c", SLOW_WORKERS], preexec_fn=hear_ctrl_c)
    while not Path("asleep").exists() and process.poll() is None:
        time.sleep(0.01)
    for _ in range(presses):
        process.send_signal(signal.SIGINT)
        time.sleep(0.01)
    process.communicate(timeout=60)  # Its pipes close only when the workers have ended too.
    assert process.returncode in (130, -signal.SIGINT)


IN_A_DESTRUCTOR = """
import signal, sys, time
from standfirst.cli import status
from standfirst.cli.main import main
class Unlucky:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def command(args):
    Unlucky()
    time.sleep(20)
status.main = command
sys.exit(main(["status"]))
"""


def test_ctrl_c_during_a_destructor_is_not_lost(spawn):
    assert spawn(before=["-c", IN_A_DESTRUCTOR], preexec_fn=hear_ctrl_c).wait() == 130
