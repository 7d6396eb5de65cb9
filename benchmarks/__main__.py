"""Run ``main()`` of the benchmark that the first argument names."""

import ast
import sys
from importlib import import_module
from pathlib import Path


def find_benchmarks() -> dict[str, str]:
    """Return the name and summary line of each module that defines ``main``."""
    summaries = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        module = ast.parse(path.read_text(encoding="utf-8"))
        if any(getattr(node, "name", None) == "main" for node in module.body):
            summaries[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return summaries


if __name__ == "__main__":
    benchmarks = find_benchmarks()
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        lines = (f"  {name:20} {summary}" for name, summary in benchmarks.items())
        sys.exit("Usage: python -m benchmarks NAME [--help]\n\n" + "\n".join(lines))
    name = sys.argv.pop(1)
    sys.argv[0] = f"python -m benchmarks {name}"
    import_module(f"benchmarks.{name}").main()
