# mypy: ignore-errors
# ruff: noqa: F403, F405
"""A Spack recipe for a checkout. UNTESTED: it has never been run.

Copy this folder to packages/hsde of a Spack repository, and then run `spack dev-build hsde`.
"""

from spack.package import *


class Hsde(CMakePackage):
    """Learns a stochastic differential equation from noisy, irregular time series."""

    has_code = False  # `spack dev-build` supplies the source

    license("MIT")
    version("0.1.0")

    variant("report", default=True, description="The Python modules of `hsde report`")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("mpi")
    depends_on("petsc@3.18: +mpi +double ~complex")
    depends_on("slepc@3.18:")
    depends_on("hdf5@1.10.7: +mpi +hl")
    depends_on("eigen@3.4:")
    depends_on("xsimd@8:")
    depends_on("random123")
    depends_on("fmt@9:")
    depends_on("tomlplusplus")
    depends_on("nlohmann-json")
    depends_on("cli11")
    depends_on("date")
    depends_on("libcsv")
    depends_on("netcdf-c +mpi")
    depends_on("matio +hdf5")

    with when("+report"):
        depends_on("python@3.11:", type=("build", "run"))
        depends_on("py-matplotlib@3.6:", type="run")
        depends_on("py-jinja2", type="run")
        depends_on("py-h5py@3.5: ~mpi", type="run")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("HSDE_ARCH", ""),  # Spack's compiler wrappers add the target's flags
            self.define("HSDE_BUILD_TESTS", False),
        ]
        if self.spec.satisfies("+report"):
            arguments.append(self.define("HSDE_REPORT_PYTHON", self.spec["python"].command.path))
        return arguments
