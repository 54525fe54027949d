"""What `setup.cfg` cannot say: find the packages, and carry top-level items into the wheel."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class BuildWithResources(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "confprobench_hf", "dataset")
        self.mkpath(str(folder))
        self.copy_file("dataset_card.md", str(folder / "dataset_card.md"))
        self.copy_tree("space", str(folder.parent / "space"))


setup(
    packages=[*find_packages(include=["confprobench_hf*"]), "confprobench_hf.metrics"],
    package_dir={"confprobench_hf": "confprobench_hf", "confprobench_hf.metrics": "metrics"},
    cmdclass={"build_py": BuildWithResources},
)
