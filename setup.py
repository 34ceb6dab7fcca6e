"""Lets pip build hsde._core with CMake, which takes more arguments from HSDE_CMAKE_ARGS."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class BuildWithCmake(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        folder = Path(self.build_temp).resolve()
        options = [
            "-DHSDE_BUILD_PYTHON=ON",
            "-DHSDE_BUILD_TESTS=OFF",
            f"-DPython_EXECUTABLE={sys.executable}",
            *shlex.split(os.environ.get("HSDE_CMAKE_ARGS", "")),
        ]
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, *options], check=True)
        # That script knows how many compilers the memory allows.
        script = 'source jobs/local_env.sh && cmake --build "$0" --target hsde_python'
        subprocess.run(["bash", "-c", script, folder], cwd=ROOT, check=True)
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        self.copy_file(str(folder / "python/hsde" / target.name), str(target))


setup(
    ext_modules=[Extension("hsde._core", [])],
    cmdclass={"build_ext": BuildWithCmake},
    options={"build": {"build_base": "build-wheel"}},
)
