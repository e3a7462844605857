import re
from pathlib import Path

import pytest

from footfall_console.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_task_guide_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # Its state makes a new layout, for which every term would compile.
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    Path("my_task.py").write_text("\n".join(blocks("tasks.md", "python")))
    flags = "--num-envs 2 --steps 48 --threads 1 --device cpu --runner.evaluate false"
    for task, term in [
        ("thrifty", "power="),
        ("long_strides", "air_time="),
        ("minimal", "upright="),
    ]:
        assert main(["train", f"my_task.py:{task}", *flags.split()]) == 0
        assert term in capsys.readouterr().out


def test_the_config_example_is_accepted(tmp_path, capsys):
    (tmp_path / "example.toml").write_text(blocks("training.md", "toml")[0])
    assert main(["train", "--config", str(tmp_path / "example.toml"), "--print-config"]) == 0
    assert "swing_height = 0.08" in capsys.readouterr().out


def test_the_python_example_runs():
    names = {}
    exec(blocks("architecture.md", "python")[0], names)
    assert names["result"].obs["actor"].shape == (1024, 47)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
