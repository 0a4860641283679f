#!/bin/bash
# run.sh [CTEST_OPTION...]: installs what the tests need where it can, builds, and runs them.
# STACKSHOT_BUILD names another build directory than build.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${STACKSHOT_BUILD:-build}

contrib/install-packages.sh build test || echo "Tests that need those will be skipped." >&2
cmake -S . -B "$build" -DBUILD_TESTING=ON
cmake --build "$build" --parallel "$(nproc)"

cd "$build"
status=0
ctest --output-on-failure --parallel 2 "$@" | tee ctest.log || status=$?
echo
# CTest shows nothing of a suite that passed.
grep -ahE '^(SKIPPED |\[  SKIPPED \] )' Testing/Temporary/LastTest.log || echo "No test was skipped."
grep -a 'tests passed' ctest.log
exit $status
