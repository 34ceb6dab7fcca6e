#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'END'
Usage: jobs/build.sh [--python] [--tests] [--lint] [--configure-only] [TARGET...]

Installs the Debian packages that are missing, then builds the targets (default: all) in build/.
Without root or sudo it installs nothing: load your modules first, or set CMAKE_PREFIX_PATH and
PKG_CONFIG_PATH. The target `package` makes a Debian package.

  --python          also the Python package, in build/python
  --tests           also that, the tests, and what they need
  --lint            also what .ci/lint needs
  --configure-only  stop before compiling

  HSDE_CMAKE_ARGS             more arguments for CMake, such as "-DHSDE_ARCH=znver3"
  CMAKE_BUILD_PARALLEL_LEVEL  compilers at a time (default: as cores and memory allow)
END
}

may_sudo() {
  command -v sudo >/dev/null || return 1
  sudo -n true 2>/dev/null || [[ -t 0 && " $(id -nG) " == *" sudo "* ]]
}

install_missing() {
  command -v apt-get >/dev/null || return 0
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
  for package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! may_sudo; then
      echo "Without root, CMake must find these elsewhere: ${missing[*]}" >&2
      return 0
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}"
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# Debian 12 has no ruff. The version is pinned since its formatting changes from year to year.
install_ruff() {
  if command -v ruff >/dev/null || [[ -x $build/ruff/bin/ruff ]]; then return 0; fi
  if ! command -v micromamba >/dev/null; then
    echo "The lint needs ruff. Put it on PATH, or micromamba, which will fetch it." >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$build/ruff" --channel conda-forge ruff=0.16
}

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$root/build
# shellcheck source=jobs/local_env.sh
source "$root/jobs/local_env.sh"

python=OFF tests=OFF lint=false compile=true targets=()
for argument; do
  case $argument in
    --python) python=ON ;;
    --tests) python=ON tests=ON ;;
    package) python=ON targets+=(package) ;;
    --lint) lint=true ;;
    --configure-only) compile=false ;;
    -h | --help) usage && exit 0 ;;
    -*) usage >&2 && exit 2 ;;
    *) targets+=("$argument") ;;
  esac
done

packages=(
  g++ cmake ninja-build pkg-config
  openmpi-bin libopenmpi-dev libpetsc-real-dev libslepc-real-dev libhdf5-openmpi-dev libopenblas-dev
  libeigen3-dev libxsimd-dev librandom123-dev
  libfmt-dev libtomlplusplus-dev nlohmann-json3-dev libcli11-dev libcsv-dev
  libhowardhinnant-date-dev libnetcdf-mpi-dev libmatio-dev
  python3-matplotlib python3-jinja2 python3-h5py
)
if [[ $python == ON ]]; then packages+=(python3-dev pybind11-dev python3-pandas python3-tqdm); fi
if [[ $tests == ON ]]; then
  packages+=(libgtest-dev python3-pytest python3-numpy python3-xarray python3-h5netcdf)
  packages+=(python3-scipy python3-mpi4py python3-venv python3-wheel procps strace octave)
  # The cluster tests start a SLURM of their own, which only root can do.
  if ((EUID == 0)); then packages+=(slurm-wlm munge iproute2); fi
fi
if [[ $tests == ON || " ${targets[*]} " == *" package "* ]]; then packages+=(dpkg-dev file); fi
if $lint; then packages+=(git clang-format clang-tidy shellcheck mypy); fi
install_missing "${packages[@]}"
if $lint; then install_ruff; fi

# Unlike -G, the variable leaves an existing build folder with the generator that it has.
if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
read -ra cmake_args <<<"${HSDE_CMAKE_ARGS-}"
cmake -S "$root" -B "$build" -DHSDE_BUILD_PYTHON=$python -DHSDE_BUILD_TESTS=$tests "${cmake_args[@]}"
if $compile; then cmake --build "$build" --target "${targets[@]:-all}"; fi
