#!/usr/bin/env bash
# Builds hsde and remeasures docs/validation.md. Arguments go to validate.py: see --help.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=jobs/local_env.sh
source "$root/jobs/local_env.sh"

"$root/jobs/build.sh" --tests hsde_cli hsde_epidemic hsde_estimators own_drift >&2
python=$(sed -n 's/^HSDE_PYTHON:FILEPATH=//p' "$root/build/CMakeCache.txt")
PYTHONPATH=$root/tests/cli exec "$python" -B "$root/tests/validation/validate.py" "$@"
