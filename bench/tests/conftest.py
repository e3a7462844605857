import pytest
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from footfall_bench.core.builders import Measured, build
from footfall_bench.core.bundles import RuntimeBundle
from footfall_bench.core.capture import capture_context
from footfall_bench.core.result_files import encode


@pytest.fixture(scope="session")
def context():
    return capture_context("footfall bench runtime")


@pytest.fixture
def runtime_bundle(context):
    def make(rates, settings=None, **case):
        measured = Measured(
            {"task": "go2-walk", "backend": "mujoco", "num_envs": 64} | case,
            context,
            [{"env_steps_per_s": rate} for rate in rates],
            settings or {"threads": 2},
            {"env_step": 4.0, "env_step.physics": 3.0},
        )
        return build(RuntimeBundle, measured, iterations=len(rates))

    return make


@pytest.fixture
def result_file(tmp_path):
    def write(name, *bundles):
        (tmp_path / name).write_bytes(encode(bundles))
        return str(tmp_path / name)

    return write


@pytest.fixture
def write_log():
    """Rows are (step, seconds, scalars)."""

    def write(folder, rows, launched=1000.0, resumed_from=None):
        folder.mkdir(parents=True, exist_ok=True)
        events = [Event(wall_time=launched, file_version="brain.Event:2")]
        if resumed_from is not None:
            start = SessionLog(status=SessionLog.START)
            events.append(Event(wall_time=launched, step=resumed_from + 1, session_log=start))
        for step, seconds, scalars in rows:
            values = [Summary.Value(tag=tag, simple_value=v) for tag, v in scalars.items()]
            summary = Summary(value=values)
            events.append(Event(wall_time=launched + seconds, step=step, summary=summary))
        path = folder / f"events.out.tfevents.{launched:.0f}"
        with path.open("wb") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
        return path

    return write
