"""The size of an HTML report of a million samples, and how soon it answers."""
import random
import time

import bench
from bench import harness

import scripted  # beside the harness
from browser import Browser

SAMPLES = 1_000_000
MOST_MB, MOST_SECONDS = 10, 3


def call_paths(lots, count):
    """Each branches off an earlier one, as a real program's do. They are about 30 deep."""
    paths = [tuple(f"serve_{depth}" for depth in range(12))]
    while len(paths) < count:
        stem = lots.choice(paths)[:lots.randrange(10, 40)]
        paths.append(stem + tuple((f"engine::step_{lots.randrange(5000)}", lots.randrange(1, 5))
                                  for _ in range(lots.randrange(1, 16))))
    return paths


def record(threads, ranks, stacks):
    """Every sample is drawn afresh, which compresses worse than a real run."""
    lots = random.Random(1)
    choices = [scripted.locking(100, *path) if lots.random() < 0.2 else
               scripted.computing(*path, cpu=lots.randrange(64))
               for path in call_paths(lots, stacks)]
    run = scripted.Run(["worker"] * threads, ranks=ranks)
    for _ in range(SAMPLES // threads):
        run.shot(*lots.choices(choices, k=threads), delay_ns=lots.randrange(scripted.PERIOD_NS))
    return run.save(harness.new_directory() / "run.stackshot")


def seconds(browser, action, *arguments):
    began = time.monotonic()
    action(*arguments)
    browser.settle()
    return time.monotonic() - began


def measure(title, threads, ranks=False):
    def part(options):
        recording = record(threads, ranks, options.stacks)
        page = recording.with_suffix(".html")
        written = bench.run(harness.stackshot_path(), recording, "-o", page)
        megabytes = page.stat().st_size / 1e6
        browser = Browser()
        try:
            opening = seconds(browser, browser.open, page)
            dragging = seconds(browser, browser.drag, "#timeline", 0.1, 0.9)
            assert not browser.problems and browser.text("#range"), browser.problems
        finally:
            browser.end()
        bench.row(title, f"{megabytes:.1f} MB", f"{written.wall:.1f} s", f"{opening:.1f} s",
                  f"{dragging:.1f} s")
        assert megabytes < MOST_MB and opening < MOST_SECONDS

    return part


if __name__ == "__main__":
    bench.heading("A million samples of", "File", "Written in", "Opens in", "A drag takes")
    bench.main(__doc__, {"server": measure("100 threads", 100), "thread": measure("1 thread", 1),
                         "job": measure("1,000 ranks", 1000, ranks=True)},
               lambda add: add("--stacks", type=int, default=20000, help="distinct ones"))
