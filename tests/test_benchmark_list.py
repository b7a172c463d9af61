import runpy
from pathlib import Path
from types import ModuleType

import scsplice as sp


def test_every_public_function_and_command_has_a_benchmark():
    public = {"scsplice run", "scsplice demo"}
    for name in sp.__all__:
        member = getattr(sp, name)
        if isinstance(member, ModuleType):
            public |= {f"{name}.{function}" for function in member.__all__}
        elif callable(member):
            public.add(name)
    cases = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "everything_cases.py"))["CASES"]
    assert {name.partition(",")[0] for name in cases} == public
