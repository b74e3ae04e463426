"""Print pip constraints that hold each dependency of the library to its oldest allowed release."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["dask"], *extras["onnx"]]:
    name, _, version = requirement.partition(">=")
    if version:
        print(f"{name.partition('[')[0]}=={version}")
