from html.parser import HTMLParser
from xml.etree import ElementTree

from footfall_bench.core.builders import Measured, build_training
from footfall_bench.core.bundles import Curve, FailureBundle, TrainingRun
from footfall_console.cli import main

NAME = '_<script src="x">$\\broken{$</script>&amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append((self.lasttag, text))


def test_the_page_is_self_contained_and_names_stay_text(
    runtime_bundle, result_file, context, tmp_path
):
    curve = Curve(env_steps=[1, 2], seconds=[1, 2], values=[0, 1])
    run = TrainingRun(iterations=2, env_steps=2, wall_time_s=2, curves={"return": curve})
    files = [
        result_file(
            "sweep.json",
            *(runtime_bundle([n, 2 * n], backend=NAME, num_envs=n) for n in (64, 1024)),
            FailureBundle(case={"backend": "newton"}, context=context, error=NAME),
        ),
        result_file("runs.json", build_training(Measured({"run": NAME}, context), [run])),
    ]
    output, plots = tmp_path / "page.html", tmp_path / "plots"
    assert main(["bench", "report", *files, "--output", str(output), "--plots", str(plots)]) == 0
    page = Page(output.read_text())
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    assert {("text", NAME), ("th", NAME), ("p", f"newton failed: {NAME}")} <= set(page.texts)
    drawn = {path.name: ElementTree.parse(path).getroot().tag[-3:] for path in plots.iterdir()}
    names = ("sweep-throughput.svg", "sweep-stages.svg", "runs-return.svg")
    assert drawn == dict.fromkeys(names, "svg")


def test_results_are_never_replaced_by_their_report(runtime_bundle, result_file, capsys):
    file = result_file("a.json", runtime_bundle([1]))
    assert main(["bench", "report", file, "--output", file]) == 2
    assert "would replace" in capsys.readouterr().err
