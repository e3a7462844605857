import dataclasses
import json
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import footfall_env_core
from footfall_bench.core import result_files
from footfall_console.cli import Parser, main
from footfall_env_core import make, registry, terms
from footfall_env_core.robots import load_robot
from footfall_env_core.state import EnvRecords, robot_constants
from footfall_rl.algorithms import algorithm_names, load_preset

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("*/README.md")])
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def examples():
    """Those of the task guide and the tutorial have tests of their own."""
    for page in (page for page in PAGES if page.name not in ("tasks.md", "tutorial.md")):
        for index, code in enumerate(blocks(page, "python")):
            marks = [pytest.mark.extras] if "rsl_rl" in code else []
            marks += [pytest.mark.slow] if "sweep(" in code else []
            yield pytest.param(code, id=f"{page.relative_to(ROOT)}-{index}", marks=marks)


def commands():
    """Every command on a line of its own, except for synopses."""
    pattern = r"^(?:    )?uv run (?:--extra \S+ )?footfall ([^\[\n]+)$"
    return sorted({line for page in PAGES for line in re.findall(pattern, page.read_text(), re.M)})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", list(examples()))
def test_python_examples_run(code):
    exec(code, {})


@pytest.mark.parametrize("line", commands())
def test_commands_have_only_real_flags(line, monkeypatch):
    class ParsedError(Exception):
        pass

    def stopping_after(parse):
        def stop(parser, arguments):
            parse(parser, arguments)
            raise ParsedError

        return stop

    words = shlex.split(line, comments=True)
    needs_more = {"--resume", "--init", "--teacher", "--style", "RUN/config.toml"} & set(words)
    if words[0] == "train" and not needs_more:
        Path("my_task.py").write_text("\n".join(blocks("docs/tasks.md", "python")))
        shutil.copytree(ROOT / "examples", "examples")
        model = Path(load_robot("g1").model)
        shutil.copy(model, ".")
        for name in ("robot.toml", "fitted.toml"):
            shutil.copy(model.with_suffix(".toml"), name)
        Path("clips/test").mkdir(parents=True)
        if "--held-out" in words:
            cut = ["--start", "1", "--end", "1.2"]
            assert main(["motion", "convert", "stepping", "clips/test/step.npz", *cut]) == 0
        assert main(["motion", "convert", "squat", "clips/squat.npz", "--end", "0.2"]) == 0
        for name in ("dance.csv", "walk.bvh", "walk.npz"):  # A clip is read by its content.
            shutil.copy("clips/squat.npz", name)
        monkeypatch.setattr(registry, "require_backend", lambda *_: None)  # It may be an extra.
        assert main([*words, "--print-config"]) == 0
    else:
        for method in ("parse_args", "parse_intermixed_args"):
            monkeypatch.setattr(Parser, method, stopping_after(getattr(Parser, method)))
        monkeypatch.setattr("footfall_bench.commands.common.available_cpus", lambda: 16)
        with pytest.raises(ParsedError):
            main(words)


def test_the_task_guide_runs(monkeypatch, capsys):
    # Its state makes a new layout, for which every term would compile.
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    Path("my_task.py").write_text("\n".join(blocks("docs/tasks.md", "python")))
    flags = "--num-envs 2 --steps 48 --threads 1 --device cpu --runner.evaluate false"
    terms = {"thrifty": "power=", "long_strides": "air_time=", "minimal": "upright="}
    terms |= {"with_groups": "gait=", "light_footed": "kneeling=", "smoother": "survival="}
    terms |= {"patient": "gait="}
    for task, term in terms.items():
        assert main(["train", f"my_task.py:{task}", *flags.split()]) == 0
        assert term in capsys.readouterr().out


def test_the_config_example_is_accepted(capsys):
    Path("example.toml").write_text(blocks("docs/training.md", "toml")[0])
    assert main(["train", "--config", "example.toml", "--print-config"]) == 0
    assert "swing_height = 0.08" in capsys.readouterr().out


def test_the_robot_example_builds():
    shutil.copy(load_robot("go1").model, "go1.xml")
    Path("robot.toml").write_text(blocks("docs/robots.md", "toml")[0])
    with make("walk", num_envs=1, overrides={"robot": "robot.toml"}) as env:
        assert env.scene.model.actuator("FR_calf_joint").forcerange[1] == 35.5


def public_api():
    rows = re.findall(r"^- `(footfall_[\w.]+)`: (.*)", (ROOT / "docs/api.md").read_text(), re.M)
    return {(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)}


def test_the_public_api_has_all_that_env_core_exports():
    listed = {name for module, name in public_api() if module == "footfall_env_core"}
    assert listed == set(footfall_env_core.__all__)


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/bundle.schema.json").read_text())
    fix = "python -m footfall_bench.core.result_files > docs/bundle.schema.json"
    assert published == json.loads(json.dumps(result_files.json_schema())), fix


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]()
    stored = {path: path.read_text() for path in ROOT.glob("docs/reference/*")}
    assert stored == pages, "uv run scripts/write_reference.py"


def test_the_reference_has_every_field_that_a_term_can_read():
    listed = (ROOT / "docs/reference/helpers.md").read_text()
    with make("go2-walk", num_envs=1) as env:
        names = {*EnvRecords(env.scene, 1).names, *robot_constants(env.scene).dtype.names}
    assert [name for name in names if f"\n- `{name}`: " not in listed] == []


def test_the_migration_guide_names_real_terms():
    guide = (ROOT / "docs/migrating.md").read_text()
    modules = "|".join(found.name for found in pkgutil.iter_modules(terms.__path__))
    named = re.findall(rf"`({modules})\.(\w+)", guide)
    assert named
    for module, name in named:
        exec(f"from footfall_env_core.terms.{module} import {name}", {})


def test_the_learners_flags_in_the_manual_exist():
    presets = [load_preset(algo, "cpu").learner for algo in algorithm_names()]
    real = {field.name for settings in presets for field in dataclasses.fields(settings)}
    text = "\n".join(page.read_text() for page in PAGES if page.name != "extending.md")
    named = {flag.replace("-", "_") for flag in re.findall(r"--learner\.([\w-]+)", text)}
    assert "gamma" in named
    assert named <= real


def test_every_stored_result_and_picture_is_used():
    text = "\n".join(page.read_text() for page in PAGES)
    files = [*ROOT.glob("docs/results/**/*.*"), *ROOT.glob("docs/images/*")]
    assert files
    assert [file for file in files if f"{file.relative_to(ROOT / 'docs')})" not in text] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/results/*.json")), ids=lambda p: p.name)
def test_published_results_open(path):
    assert all(bundle.metrics() for bundle in result_files.read_bundles(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
