#!/bin/bash
# Runs every benchmark, and prints the figures that the docs quote.
# It takes about two hours, and needs the machine to itself. Each script also runs alone.
set -euo pipefail
cd "$(dirname "$0")/../.."
export STACKSHOT_BUILD=${STACKSHOT_BUILD:-build}

contrib/install-packages.sh build test bench
cmake -S . -B "$STACKSHOT_BUILD" -DBUILD_TESTING=ON >/dev/null
cmake --build "$STACKSHOT_BUILD" --parallel "$(nproc)" >/dev/null
"$STACKSHOT_BUILD/tests/unwind_bench"
for benchmark in accuracy cost false_alarms html_report lock_counts lock_systems merge real_programs \
    endurance growth changed_results python_frames core_files healthy_jobs; do
    python3 -B "tests/bench/$benchmark.py"
done
