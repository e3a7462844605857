import json
from pathlib import Path

import jsonschema
import pytest

from footfall_bench.core import bundles, result_files
from footfall_bench.core.builders import Measured, build, build_training
from footfall_bench.core.outputs import Outputs
from footfall_env_core.errors import InputError


@pytest.fixture
def every_kind(context):
    used = bundles.Moments(mean=1, std=0, peak=1)
    resources = bundles.Resources(rss_mb=used, gpu_memory_mb={2: used, 10: used})

    def measured(metrics=""):
        samples = [dict.fromkeys(metrics.split(), value) for value in (1.0, 2.5)]
        case = {"task": "gö2", "num_envs": 8}
        return Measured(case, context, samples, {"on": True}, {}, resources)

    curve = bundles.Curve(env_steps=[1], seconds=[0.5], values=[2.0])
    run = bundles.TrainingRun(
        iterations=1, env_steps=1, wall_time_s=0.5, scores={"falls": 0}, curves={"return": curve}
    )
    start_up = dict.fromkeys(("load_s", "allocate_s", "warm_up_s"), 1)
    return [
        build(bundles.RuntimeBundle, measured("env_steps_per_s"), iterations=2),
        build(
            bundles.StartupBundle,
            measured("total_s python_s imports_s scene_s compile_s first_step_s"),
        ),
        build_training(measured(), [run]),
        build(
            bundles.PlayBundle,
            measured("inferences_per_s env_steps_per_s mean_return episode_length success_rate"),
        ),
        build(bundles.LearnerBundle, measured("update_ms samples_per_s")),
        build(bundles.PhysicsBundle, measured("steps_per_s busy_cores"), **start_up),
        bundles.FailureBundle(case={}, context=context, error="no"),
    ]


def test_every_kind_round_trips_and_fits_the_schema(every_kind, result_file):
    path = Path(result_file("all.json", *every_kind))
    assert result_files.read_bundles(path) == every_kind
    jsonschema.validate(json.loads(path.read_bytes()), result_files.json_schema())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: " \n", "is empty"),
        (lambda text: text[:200], "is cut short"),
        (lambda text: "<html>", "is not JSON"),
        (lambda text: "[1, 2]", "holds no benchmark bundles"),
        (lambda text: '{"name": "x"}', "holds no benchmark bundles"),
        (lambda text: text.replace('version":1', 'version":2'), "version 2.* Upgrade"),
        (lambda text: text.replace('"iterations":1', '"iterations":"x"'), r"bundles\[0\].iter"),
    ],
)
def test_a_bad_file_is_refused(runtime_bundle, result_file, spoil, message):
    path = Path(result_file("a.json", runtime_bundle([1.0])))
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        result_files.read_bundles(path)


def test_one_output_keeps_its_name(every_kind, tmp_path):
    Outputs.plan("schema,summary", tmp_path / "new" / "out.json").write(every_kind)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["out.json"]


def test_several_outputs_get_a_suffix_each(every_kind, tmp_path):
    Outputs.plan("schema, json,omniperf", tmp_path / "out.json").write(every_kind)
    assert result_files.read_bundles(tmp_path / "out_schema.json") == every_kind
    rows = json.loads((tmp_path / "out_json.json").read_text())
    assert not any(isinstance(value, dict | list) for row in rows for value in row.values())
    assert (rows[0]["env_steps_per_s"], rows[0]["resources.gpu_memory_mb.10.peak"]) == (1.75, 1)
    kpis = json.loads((tmp_path / "out_omniperf.json").read_text())
    assert kpis["timestamp"] == every_kind[0].context.started
    assert kpis["runtime gö2 num_envs=8"] == rows[0]


def test_outputs_are_checked_before_measuring(tmp_path):
    (tmp_path / "file").touch()
    for formats, path, message in [
        ("shema", tmp_path / "out.json", "Did you mean 'schema'"),
        ("json", tmp_path, "is a folder"),
        ("json", tmp_path / "file" / "out.json", "not a writable folder"),
    ]:
        with pytest.raises(InputError, match=message):
            Outputs.plan(formats, path)
