"""Lists the packages: `setup.cfg` cannot both find them and map `metrics/` into the wheel."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["confprobench_hf*"]), "confprobench_hf.metrics"],
    package_dir={"confprobench_hf": "confprobench_hf", "confprobench_hf.metrics": "metrics"},
)
