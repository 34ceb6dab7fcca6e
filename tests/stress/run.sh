#!/usr/bin/env bash
# Usage: tests/stress/run.sh ranks [COUNT] | kills [COUNT]
# Checks that are too long for .ci/run: 64 ranks against one, or 1,000 kills of a bare fit.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=jobs/local_env.sh
source "$root/jobs/local_env.sh"
export OMPI_MCA_mpi_yield_when_idle=1

if [[ -z ${HSDE_PROGRAM-} ]]; then "$root/jobs/build.sh" --tests hsde_cli >&2; fi
python=$(sed -n 's/^HSDE_PYTHON:FILEPATH=//p' "$root/build/CMakeCache.txt")
PYTHONPATH=$root/tests/cli exec "$python" -B "$root/tests/stress/stress.py" "$@"
