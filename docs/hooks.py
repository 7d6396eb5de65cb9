"""MkDocs hook: the start page, the changelog, and an API reference of every exported name."""

from importlib import import_module
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PACKAGES = ("skewtune", "skewtune.search", "skewtune.pipelines", "skewtune.algorithms.optimisers")
OTHER_NAMES = (
    "skewtune.experiments.models.model.Model",
    "skewtune.experiments.comparison.result.Comparison",
    "skewtune.tables.options.ReadOptions",
    "skewtune.search.cluster.ray_session",
    "skewtune.algorithms.optimisers.guided.optimiser.GuidedMPA",
    "skewtune.algorithms.learners.make_classifier",
    "skewtune.algorithms.classifiers.registry.ClassifierDefinition",
    "skewtune.algorithms.classifiers.registry.register_classifier",
)


def generate_reference() -> str:
    lines = ["# API reference"]
    for name in PACKAGES:
        package = import_module(name)
        exports = [getattr(package, export) for export in package.__all__]
        lines.append(f"## `{name}`")
        lines += [f"::: {item.__module__}.{item.__name__}" for item in exports if callable(item)]
    return "\n\n".join([*lines, "## Other names", *(f"::: {name}" for name in OTHER_NAMES)])


def read_root_page(name: str) -> str:
    """Return a page of the repository's root, with its links made relative to the site."""
    text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
    text = text.replace("](CHANGELOG.md", "](changelog.md").replace("](README.md", "](index.md")
    return text.replace("[MIT licence](LICENSE)", "MIT licence")


def on_files(files, config):
    pages = {
        "index.md": read_root_page("README.md"),
        "changelog.md": read_root_page("CHANGELOG.md"),
        "api.md": generate_reference(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files
