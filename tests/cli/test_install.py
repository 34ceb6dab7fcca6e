"""An installation outside the checkout serves a user, and another CMake project."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import INPUTS, MPIRUN, PROGRAM, ROOT, code_blocks, hsde, summary
from runs import write_deck

INSTALL = ROOT / "docs/install.md"


def run(*words, **variables):
    environment = os.environ | variables
    done = subprocess.run(
        words, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place, and moved to another."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", PROGRAM.parents[1], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_nothing_installed_points_back_to_the_checkout(prefix):
    assert not [path for path in prefix.rglob("*") if path.is_symlink()]
    package = list(prefix.rglob("*.cmake"))
    assert package
    assert not [path for path in package if f"{ROOT}/" in path.read_text()]


def test_the_library_shares_no_function_with_a_users_eigen(prefix):
    symbols = run("nm", "--defined-only", next(prefix.rglob("libhsde.a")))
    assert "9HsdeEigen" in symbols
    assert "N5Eigen" not in symbols


def test_the_installed_program_fits_and_reports(prefix):
    write_deck()
    Path("hsde").symlink_to(prefix / "bin/hsde")
    before = sorted(prefix.rglob("*"))
    run("./hsde", "fit", "deck.toml")
    run("./hsde", "report", "deck.run", "--skip", "nelbo,filter,forecast,spectra")
    assert "data:image/png" in Path("deck.run/report/report.html").read_text()
    assert sorted(prefix.rglob("*")) == before

    Path("bin").mkdir()
    os.link(prefix / "bin/hsde", "bin/hsde")
    alone = subprocess.run(["bin/hsde", "report", "deck.run"], capture_output=True, check=False)
    assert alone.returncode == 2
    assert b"Keep share/ beside" in alone.stderr


def run_block(page, words, **variables):
    """The page's block of commands that has `words`, with this folder as the home."""
    (block,) = (block for block in code_blocks(page, "sh") if words in block)
    script = block.replace("mpirun", " ".join(MPIRUN))
    return run("bash", "-ec", script, HOME=str(Path.cwd()), **variables)


def install_as_documented():
    """From a checkout that is built already."""
    Path("jobs").mkdir()
    Path("jobs/build.sh").symlink_to(shutil.which("true"))
    Path("build").symlink_to(PROGRAM.parents[1])
    run_block(INSTALL, "--install")
    Path("build").unlink()
    Path("CMakeLists.txt").write_text(code_blocks(INSTALL, "cmake")[0])


def test_the_documented_project_fits_on_a_sub_communicator():
    install_as_documented()
    Path("main.cpp").write_text(code_blocks(INSTALL, "cpp")[0])
    write_deck()
    printed = run_block(INSTALL, "build/example").splitlines()[-1]
    hsde("fit", "deck.toml", ranks=2)
    assert printed == f"nELBO {summary('deck.run')['nelbo']:.3f} on 2 ranks"
    assert summary("example.run")["nelbo"] == summary("deck.run")["nelbo"]


def test_the_fragments_of_cpp_run():
    """Each is the body of a function, beside the drift of the shipped example."""
    example = (INPUTS / "own_drift/main.cpp").read_text()
    readme, library, models = (
        code_blocks(ROOT / page, "cpp")[0]
        for page in ("README.md", "docs/library.md", "docs/models.md")
    )
    options = re.search(r"  hsde::Options options;.*?\"log\";", example, re.S)[0]
    horizon = "return ahead.time.back();"
    bodies = [
        readme + horizon,
        library + horizon,
        f"const hsde::Runtime runtime; {options} {models} return check.passed * capacity / error;",
    ]
    functions = ",".join(f"+[](const char* data) -> double {{ {body} }}" for body in bodies)
    install_as_documented()
    Path("main.cpp").write_text(
        example[: example.index("void run(")]
        + f"}} int main(int, char** words) {{ const std::array bodies{{{functions}}};"
        + "std::cout << bodies.at(std::stoi(words[1]))(words[2]); }"
    )
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={Path.cwd()}/.local")
    run("cmake", "--build", "build")
    write_deck()
    data = INPUTS / "data/predator_prey.csv"
    ends, short_end, significance = (float(run("build/example", n, data)) for n in "012")
    assert ends > 19
    assert short_end == 26
    assert significance > 3
    hsde("forecast", "counts.run")


@pytest.fixture
def dry_path():
    """Enters a checkout, and gives a PATH on which a build only lists its commands. A package is
    then made of the build that is under test, and installed by simulation."""
    Path("checkout").mkdir()
    folders = ("cmake", "include", "src", "python", "docs")
    for name in ("CMakeLists.txt", "LICENSE", "README.md", "CHANGELOG.md", *folders):
        Path("checkout", name).symlink_to(ROOT / name)
    shutil.copytree(ROOT / "jobs", "checkout/jobs")
    scripts = {
        "cmake": f"""[ "$1" = --build ] || exec {shutil.which("cmake")} "$@"
            ninja -C "$2" -t commands $4
            [ "$4" != package ] || cpack --config '{PROGRAM.parents[1]}/CPackConfig.cmake' -B "$2"
            """,
        "sudo": '[ "$1" = apt-get ] && exec "$@" --simulate',
        "micromamba": '[ "$1" = create ] && exec mkdir "$3"; [ -d "$3" ] && shift 3 && exec "$@"',
    }
    for name, script in scripts.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    path = f"{Path.cwd()}:{os.environ['PATH']}"
    os.chdir("checkout")
    return path


def test_the_build_for_a_cluster_is_configured_as_documented(dry_path):
    commands = run_block(ROOT / "docs/cluster.md", "HSDE_ARCH", PATH=dry_path)
    assert "-march=znver3" in commands
    assert "-o bin/hsde" in commands


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="This is no Debian")
def test_apt_would_install_the_documented_package(dry_path):
    printed = run_block(INSTALL, "apt-get", PATH=dry_path)
    assert "-march=x86-64-v3" in printed
    assert re.search(r"^Inst hsde ", printed, re.M)


def test_the_build_without_root_is_configured_as_documented(dry_path):
    """With the system's libraries. .ci/conda runs the same blocks with conda-forge's."""
    run_block(INSTALL, "micromamba create", PATH=dry_path)
    assert "-o bin/hsde" in run_block(INSTALL, "micromamba run", PATH=dry_path)
