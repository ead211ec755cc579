import os
import re
import signal
import socket
import subprocess
import sys
from functools import partial

import pytest

import skysift
from skysift.errors import SkysiftError
from skysift.execution import build_id
from skysift.execution.failures import TaskFailure
from skysift.execution.pool import open_pool
from skysift.execution.process_setup import defer_sigint
from skysift.search.mosaics import runner
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.search.records.results import CheckpointStore
from tests.search.skies import EACH_MEASURE, assert_same_table, crop_sky, make_sky, save_hdu


def assert_bounded_and_ordered(pool, max_pending):
    submitted = []

    def iter_tasks():
        for index in range(30):
            submitted.append(index)
            yield index, partial(divmod, 60, index) if index else "already known"

    results = {}
    for index, result in pool.map(iter_tasks()):
        assert len(submitted) - index <= max_pending
        results[index] = result
    assert list(results.items()) == list(enumerate(["already known", *(divmod(60, n) for n in range(1, 30))]))
    with pytest.raises(ZeroDivisionError):
        list(pool.map([(None, partial(divmod, 1, 0))]))


@pytest.mark.parametrize("in_processes", [False, True])
def test_a_local_pool_is_bounded_and_ordered(in_processes):
    with open_pool(workers=2, in_processes=in_processes) as pool:
        assert_bounded_and_ordered(pool, max_pending=4)


KILL_PARENT_SCRIPT = """
import os
from skysift.execution.pool import open_pool
with open_pool(2, in_processes=True) as pool:
    for _, pid in pool.map((None, os.getpid) for _ in range(100)):
        print(pid, flush=True)
        os.kill(os.getpid(), 9)
"""


def test_worker_processes_exit_when_their_parent_is_killed():
    # The workers share the parent's output, so this returns only when the last of them has gone.
    done = subprocess.run(
        [sys.executable, "-c", KILL_PARENT_SCRIPT], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, "Traceback" in done.stderr) == (-signal.SIGKILL, False)
    assert int(done.stdout) > 0


def test_sigint_is_deferred_until_the_workers_have_started():
    steps = []

    handler = signal.signal(signal.SIGINT, lambda *_: steps.append("interrupted"))
    try:
        with defer_sigint():
            os.kill(os.getpid(), signal.SIGINT)
            steps.append("started")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert steps == ["started", "interrupted"]


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    logging_options = {
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": 100,
    }
    with (
        distributed.LocalCluster(**options, **logging_options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    directory = tmp_path_factory.mktemp("halves")
    return [
        save_hdu(crop_sky(make_sky(), columns=slice(left, left + 440)), directory / f"{left}.fits")
        for left in (0, 200)
    ]


def test_a_cluster_is_bounded_and_ordered(client):
    with open_pool(scheduler=client.scheduler.address) as pool:
        assert_bounded_and_ordered(pool, max_pending=4)


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_a_cluster_gives_the_same_tables_as_a_thread(client, halves, measure, monkeypatch):
    calls = [
        partial(skysift.scan, halves, measure=measure),
        partial(skysift.score, halves, measure=measure),
        partial(skysift.score, halves, measure=measure, catalog=make_sky().truth),
    ]
    for call in calls:
        assert_same_table(call(workers=1), call(scheduler=client.scheduler.address, tile_size=256))
    monkeypatch.setattr(runner, "MIN_MOSAICS_FOR_WHOLE_TASKS", 2)
    for call in calls[::2]:
        assert_same_table(call(workers=1), call(scheduler=client))


def test_a_worker_killed_mid_run_changes_nothing(client, halves):
    killed_pid = min(client.run(os.getpid).values())

    class WorkerKiller(CheckpointStore):
        killed_at = None

        def report_progress(self, done, total):
            if done > 0.2 and self.killed_at is None:
                self.killed_at = done
                os.kill(killed_pid, signal.SIGKILL)

    checkpoints = WorkerKiller()
    result = run_search(
        SearchMode.SCAN,
        halves,
        measure="gzip",
        tile_size=128,
        scheduler=client.scheduler.address,
        checkpoints=checkpoints,
    )
    assert checkpoints.killed_at < 1
    assert not result.skipped
    assert_same_table(result.table, skysift.scan(halves, measure="gzip", workers=1))
    client.wait_for_workers(2)
    assert killed_pid not in client.run(os.getpid).values()


def test_a_worker_with_other_code_is_refused_before_any_task(client, monkeypatch):
    worker_build_id = build_id.BUILD_ID
    monkeypatch.setattr(build_id, "BUILD_ID", "9.9+other")
    expected = rf"worker at tcp://127\.0\.0\.1:\d+ has skysift {re.escape(worker_build_id)}, but .* 9\.9"
    with pytest.raises(SkysiftError, match=expected), open_pool(scheduler=client):
        pass


def test_a_worker_of_a_release_without_a_build_id_is_refused(client):
    client.run(
        exec, "import skysift.execution.build_id as module; module.saved = vars(module).pop('BUILD_ID')"
    )
    try:
        with pytest.raises(SkysiftError, match="has another version of skysift"), open_pool(scheduler=client):
            pass
    finally:
        client.run(exec, "import skysift.execution.build_id as module; module.BUILD_ID = module.saved")


def test_a_worker_with_other_code_that_joins_later_runs_no_task(client, monkeypatch, tmp_path):
    with open_pool(scheduler=client) as pool:
        monkeypatch.setattr(build_id, "BUILD_ID", "9.9+other")
        with pytest.raises(SkysiftError, match="install the same skysift"):
            list(pool.map([(None, (tmp_path / "marker").touch)]))
    assert not (tmp_path / "marker").exists()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("skysift.execution.dask.CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unresponsive:
        unresponsive.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unresponsive.getsockname()[1]}"
        with pytest.raises(SkysiftError, match=f"{address}: cannot reach"):
            skysift.scan(make_sky().hdu(), measure="gzip", scheduler=address)


def test_a_task_that_kills_every_worker_is_a_failure_and_the_rest_finish(client):
    tasks = [("fatal", partial(os._exit, 1)), ("valid", partial(abs, -1))]
    client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    with open_pool(workers=1, scheduler=client) as pool:
        assert isinstance(dict(pool.map(tasks[:1]))["fatal"], TaskFailure)
        assert dict(pool.map(tasks[1:])) == {"valid": 1}
