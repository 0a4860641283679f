"""How often --diff marks anything between two runs of the same real program."""
import argparse
import json

import bench
from bench import harness

SCRIPT = "import json\nwhile True: json.loads(json.dumps([{'n': n} for n in range(2000)]))"


def programs():
    return {"four threads at one mutex": (harness.build("shop.c"),),
            "Python, encoding JSON": ("python3", "-c", f"print('ready', flush=True)\n{SCRIPT}"),
            "xz": ("sh", "-c", "echo ready; exec xz </dev/urandom >/dev/null")}


def record(command, path, shots):
    with bench.target(*command) as target:
        bench.run(harness.stackshot_path(), "-p", target.pid, "-n", shots, "-r", 250,
                  "--max-overhead", 100, "-o", path)
    return path


def differ(before, after):
    report = json.loads(bench.stackshot("--diff", before, after).output)
    return any(row["beyond_noise"] for table in ("categories", "locks", "functions")
               for row in report[f"diff_{table}"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--shots", type=int, default=200)
    options = parser.parse_args()
    directory = harness.new_directory()
    bench.heading("Program", "Pairs marked")
    for name, command in programs().items():
        count = sum(differ(*(record(command, directory / f"{side}.stackshot", options.shots)
                             for side in ("before", "after"))) for _ in range(options.pairs))
        bench.row(name, f"{count} of {options.pairs}")


if __name__ == "__main__":
    main()
