import os
import subprocess
import sys

PROGRAM = """
from skewtune.algorithms.numerics.jit import compile_kernel

@compile_kernel()
def add_one(value):
    return value + 1

print(add_one(1), add_one.stats.cache_path)
"""


def test_kernel_runs_without_a_writable_cache_directory(tmp_path):
    script, blocker = tmp_path / "program.py", tmp_path / "__pycache__"
    script.write_text(PROGRAM)
    # Unlike permission bits, a file in the path also stops root from creating a directory.
    blocker.touch()
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    environment = os.environ | dict.fromkeys(names, str(blocker))
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert output.split() == ["2", "None"]


def test_editing_a_dependency_invalidates_the_cache(tmp_path):
    script = tmp_path / "program.py"
    imports = "import constants\nfrom constants import STEP\n"
    script.write_text(
        imports + PROGRAM.replace("kernel()", "kernel(constants)").replace("+ 1", "+ STEP")
    )
    for step in (1, 20):
        (tmp_path / "constants.py").write_text(f"STEP = {step}\n")
        result, cache_path = subprocess.check_output([sys.executable, script], text=True).split()
        assert int(result) == 1 + step
        assert cache_path != "None"
