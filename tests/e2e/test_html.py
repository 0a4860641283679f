"""The HTML report, used in a browser as a person would: by mouse and by keyboard."""
import base64
import json
import random
import re
import zlib

import harness
import programs
import scripted
from browser import Browser
from scripted import computing, locking, sleeping


class Page(harness.TestCase):
    browser = None

    def setUp(self):
        super().setUp()
        if not Page.browser:
            Page.browser = Browser()
        self.page = self.directory / "report.html"
        self.recording = self.directory / "run.stackshot"

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])
        self.assertEqual(self.browser.requests, [self.page.as_uri()])

    def open(self, *arguments):
        self.stackshot("-o", self.page, *arguments)
        self.assertEqual(self.browser.open(self.page), "ready", self.browser.problems)
        return self.browser

    def bank(self, *arguments):
        return self.open(scripted.bank(self.recording), *arguments)

    def assert_shares(self, *arguments):
        """The page has the figures of the JSON report that these arguments give."""
        for name, share in self.report(*arguments)["categories"].items():
            cells = self.browser.texts(f"#shares [data-category={name}] .number")
            shown = [float(number) for number in re.findall(r"[\d.]+", " ".join(cells))]
            wanted = [*(100 * share[key] for key in ("fraction", "low", "high")), share["threads"]]
            self.assertEqual(len(shown), 4)
            for one, other in zip(shown, wanted):
                self.assertAlmostEqual(one, other, delta=0.0501, msg=f"{name}: {shown} {wanted}")

    def pixels(self, canvas, across, down, count=1):
        """The colours of a few pixels in a row, as #rrggbbaa."""
        data = self.browser.evaluate(
            f"(c => [...c.getContext('2d').getImageData({across} * c.width, {down} * c.height, "
            f"{count}, 1).data])(document.getElementById('{canvas}'))")
        return {f"#{bytes(data[i:i + 4]).hex()}" for i in range(0, len(data), 4)}

    def colour(self, name):
        return self.browser.evaluate(
            f"getComputedStyle(document.body).getPropertyValue('--{name}').trim() + 'ff'")

    def width(self, name):
        return self.browser.box(".box", name)["width"] / self.browser.box("#flame")["width"]


def tearDownModule():
    if Page.browser:
        Page.browser.end()


class Summary(Page):
    def test_shares_causes_and_findings(self):
        page = self.bank()
        self.assert_shares(self.recording)
        self.assertRegex(page.text("h1"), r"^bank \(100\): 100 shots of 4 threads")
        self.assertRegex(page.text("#causes tr"), r"lock wait16.7% \[.*\]transfer app.c:24 ‹ main")
        self.assertIn("ledger", page.text("#verdict .cause"))
        self.assertEqual(page.texts("#thinned, #heat-section, #trend-section, .alarm"), [])

    def test_an_alarm_is_on_top(self):
        run = scripted.Run(["left", "right"])
        for _ in range(100):
            run.shot(locking(101, "main"), locking(100, "main", address="0x2000"))
        page = self.open(run.save(self.recording))
        self.assertIn("deadlock", page.text(".alarm").lower())
        self.assertLess(page.box(".alarm")["bottom"], page.box("#shares")["top"])

    def test_filters_and_nothing_to_show(self):
        page = self.bank("--thread", "sleeper")
        self.assertIn("Only --thread sleeper", page.text("#filters"))
        self.assertIn("All of this part is idle", page.text("#causes-title"))
        self.assertIn("rest", page.texts(".box"))
        for nothing in ("--thread", "absent"), ("--from", "1h"):
            page = self.open(self.recording, *nothing)
            page.tab_to("timeline")
            page.press("ArrowRight", "ArrowDown", "+", "h")
            self.assertEqual(page.text("#flame-detail"), "No samples.")
            self.assertTrue(page.texts(".warning"))
            self.assertEqual(page.problems, [])

    def test_names_stay_text(self):
        page = self.open(scripted.hostile(self.recording))
        page.click("#timeline", down=0.75)
        for name in scripted.HOSTILE:
            self.assertIn(name, page.texts(".box"))
            self.assertIn(name, page.texts("#sample .stack bdi"))
        self.assertIn(scripted.HOSTILE[0], page.text("h1"))
        self.assertIn(scripted.HOSTILE[1], page.text(".warning"))
        for tab in page.texts("#tabs button"):
            page.click("#tabs button", tab)
            self.assertEqual(page.evaluate("[document.images.length, document.scripts.length, "
                                           "'harmed' in window]"), [0, 2, False])

    def test_light_and_dark(self):
        self.addCleanup(self.browser.prefer, "light")
        page = self.bank()
        light = self.colour("idle")
        page.prefer("dark")
        harness.wait_until(lambda: self.colour("idle") != light, "the page is dark")
        self.assertEqual(self.pixels("timeline", 0.5, 0.87), {self.colour("idle")})
        page.click("#theme")
        self.assertEqual(self.pixels("timeline", 0.5, 0.87), {light})

    def test_a_damaged_file_says_so(self):
        self.bank()
        self.page.write_text(self.page.read_text().replace('stream">', 'stream">AAAA'))
        self.assertEqual(self.browser.open(self.page), "failed")
        self.assertIn("may be damaged", self.browser.text(".alarm"))
        self.browser.problems.clear()


class FlameGraph(Page):
    def test_zoom_search_invert_and_lines(self):
        page = self.bank()
        self.assertAlmostEqual(self.width("transfer"), 1 / 3, places=2)
        page.click(".box", "transfer")
        self.assertAlmostEqual(self.width("transfer"), 1, places=2)
        self.assertNotIn("sort", page.texts(".box"))
        self.assertEqual(page.texts("#flame-detail > *"),
                         ["33.3% of active time, 100 samples", "transfer", "app.c:24, app.c:28"])
        page.click("#flame-reset")
        page.press("/", *"ADD_")
        self.assertEqual(page.texts(".box.match"), ["add_up", "add_up"])
        self.assertEqual(page.text("#matched"), "33.3% of active time")
        page.click("#invert")
        self.assertAlmostEqual(self.width("add_up"), 1 / 3, places=2)
        self.assertLess(page.box(".box", "add_up")["y"], page.box(".box", "audit")["y"])
        page.click("#by-line")
        self.assertAlmostEqual(self.width("add_up app.c:11"), 10 / 300, places=2)
        page.click("#with-idle")
        self.assertAlmostEqual(self.width("rest"), 1 / 4, places=2)

    def test_keys(self):
        page = self.bank()
        page.tab_to("flame")
        page.press("ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown", "Enter")
        self.assertEqual(page.texts(".box"), ["all", "syscall 16.7%", "main", "save", "fsync"])
        page.press("Escape")
        self.assertIn("transfer", page.texts(".box"))

    def test_changes_since_a_baseline(self):
        self.bank()
        text = self.page.read_text()
        packed = re.search(r'stream">([^<]*)', text)[1]
        head, columns = zlib.decompress(base64.b64decode(packed)).split(b"\0", 1)
        data = json.loads(head)
        leaves = {data["texts"][data["frames"][stack[-1]][0]]: number
                  for number, stack in enumerate(data["stacks"])}
        data["changes"] = [
            [{"stack": leaves[leaf]}, {"category": "user"}, {"count": now}, {"count": before},
             {"flag": marked}]
            for leaf, now, before, marked in [("sort", 70, 60, True), ("add_up", 30, 70, False),
                                              ("fsync", 0, 70, True)]]
        changed = json.dumps(data).encode() + b"\0" + columns
        repacked = base64.b64encode(zlib.compress(changed)).decode()
        self.page.write_text(text.replace(packed, repacked))
        page = self.browser
        page.open(self.page)
        self.assertEqual(page.texts(".box.grew"), ["▲ sort"])
        self.assertIn("add_up", page.texts(".box.shrank"))
        page.click(".box", "▲ sort")
        self.assertIn("+40.0 points since the baseline, beyond noise", page.text("#flame-detail"))
        page.click("#flame-reset")
        page.tab_to("flame-mode")
        page.press("ArrowDown")
        self.assertAlmostEqual(self.width("▼ save"), 0.35, places=2)


class Timeline(Page):
    def test_lanes_show_categories_and_preemption(self):
        page = self.bank()
        self.assertEqual(page.texts("#lane-names span"),
                         ["auditor 100", "teller 101", "clerk 102", "sleeper 103"])
        for across, down, name in (0.2, 0.12, "user"), (0.2, 0.37, "lock"), (0.7, 0.12, "syscall"):
            self.assertEqual(self.pixels("timeline", across, down, 9), {self.colour(name)})
        self.assertEqual(len(self.pixels("timeline", 0.7, 0.62, 9)), 2, "hatched")
        page.click("#timeline", across=0.7, down=0.62)
        self.assertIn("waiting for CPU 1", page.text("#sample h3"))
        page.tab_to("lanes-by")
        page.press("ArrowDown")
        self.assertEqual(page.texts("#lane-names span"), ["CPU 0", "CPU 1"])
        self.assertEqual(self.pixels("timeline", 0.2, 0.25), {self.colour("user")})
        self.assertEqual(self.pixels("timeline", 0.8, 0.25), {"#00000000"})

    def test_a_lock_wait_points_to_its_holder(self):
        page = self.bank()
        page.click("#timeline", across=0.205, down=0.62)
        waiter, holder = page.texts("#sample .card")
        self.assertRegex(waiter, r"^clerk 102lock waitmutex · 0.400 s.*transfer app.c:28")
        self.assertRegex(holder, r"^Held byauditor 100user code.*add_up app.c:10")
        self.assertIn(self.colour("text"), self.pixels("timeline", 0.21, 0.37, 25), "the arrow")
        page.click("#sample button")
        self.assertRegex(page.text("#sample .card"), r"^auditor 100[^\n]*$")
        page = self.open(self.recording, "--thread", "clerk")
        page.click("#timeline", across=0.2)
        self.assertIn("Thread 100 held the lock. The filters leave it out.", page.text("#sample"))

    def test_a_drag_recomputes_the_shares_and_the_flame_graph(self):
        page = self.bank()
        page.drag("#timeline", 0.6, 0.2)
        self.assertEqual(page.text("#range-text"), "Only 0.40 s to 1.18 s: 40 shots")
        self.assert_shares(self.recording, "--from", "400ms", "--to", "1200ms")
        self.assertAlmostEqual(self.width("transfer"), 0.5, places=2)
        self.assertRegex(page.text("#causes tr"), r"^user code33.3% .*add_up app.c")
        page.click("#time-in")
        page.click("#timeline", across=0.01, down=0.12)
        self.assertIn("0.400 s", page.text("#sample h3"))
        page.click("#range-clear")
        self.assert_shares(self.recording)
        self.assertAlmostEqual(self.width("transfer"), 1 / 3, places=2)

    def test_keys(self):
        page = self.bank()
        page.tab_to("timeline")
        page.press("ArrowRight", "ArrowRight", "ArrowDown")
        self.assertRegex(page.texts("#sample h3")[0], r"^teller 101.*0.020 s")
        page.press("h")
        self.assertRegex(page.text("#sample h3"), r"^auditor 100.*0.020 s")
        page.press("ArrowRight", "ArrowRight", shift=True)
        self.assert_shares(self.recording, "--from", "20ms", "--to", "80ms")
        page.press("Escape")
        self.assertEqual(page.texts("#range"), [])

    def test_a_long_run_is_thinned_without_aliasing(self):
        run = scripted.Run([f"thread {number}" for number in range(600)])
        resting, phases = [sleeping("main")] * 599, [computing("even"), computing("odd")]
        for shot in range(2000):
            run.shot(phases[shot % 2], *resting)
        page = self.open(run.save(self.recording))
        self.assertIn("keeps 1 shot in 2,", page.text("#thinned"))
        self.assertIn("2,000 samples", page.text("#flame-detail"))
        page.drag("#timeline", 0.5, 1)
        self.assertRegex(page.text("#range-text"), r": (499|500|501) shots")
        self.assertAlmostEqual(self.width("odd"), 0.5, delta=0.08)
        page.tab_to("timeline")
        page.press(*["ArrowDown"] * 30)
        page.settle()
        self.assertEqual(page.texts("#lane-names span").count("thread 29 129"), 1)


class Tables(Page):
    def test_sorting_unfolding_and_tabs(self):
        page = self.bank()
        self.assertEqual(page.text("#tabs [aria-selected=true]"), "functions")
        first = "#tables .view-table:first-child"
        page.click(f"{first} th button", "↕")
        self.assertEqual([name.split()[0] for name in page.texts(f"{first} .words")],
                         ["__lll_lock_wait", "add_up", "fsync", "sort"])
        page.click(f"{first} th button", "self")
        page.press("Enter")
        self.assertEqual(page.texts(f"{first} .share b"), ["16.7%", "16.7%", "33.3%", "33.3%"])
        page.click("#tabs button", "locks")
        self.assertRegex(page.text("#tables"), r"(?s)ledger.*transfer app.c:24.*add_up")
        page.click("#tabs button", "tree")
        rows = len(page.texts("#tables tbody tr"))
        page.click("#tables .fold button")
        self.assertEqual(len(page.texts("#tables tbody tr")), 1)
        page.press("Enter")
        self.assertEqual(len(page.texts("#tables tbody tr")), rows)
        page.click("#tabs button", "tree")
        page.press("ArrowLeft")
        self.assertEqual(page.text("#tabs [aria-selected=true]"), "functions")


class Resources(Page):
    def test_sizes_have_units_and_sites_their_programs(self):
        target = harness.build("resources.c", "-fopenmp")
        parent = self.start("sh", "-c", f"{target} threads 1; true")
        page = self.open("-p", parent.pid, "--children", "-n", 10)
        self.assertIn("resources: burn", page.text("#causes"))
        page.click("#tabs button", "resources")
        self.assertRegex(page.text("#tables"), r"(?s)Memory.*resources \(\d+\)\s*[\d.]+ [KM]iB")


class Jobs(Page):
    def test_snapshots_of_a_job(self):
        lots = random.Random(1)
        for snapshot in range(8):
            run = scripted.Run(["solver"] * 4, ranks=True, start_s=600 * snapshot)
            for _ in range(25):
                run.shot(*(scripted.blocked("fsync", "main", "fsync")
                           if (rank == 2 and snapshot >= 4) or lots.random() < 0.05
                           else computing("main", "solve") for rank in range(4)))
            run.save(self.recording)
        page = self.open(self.recording)
        self.assert_shares(self.recording)
        self.assertEqual(page.texts("#lane-names span"), [f"rank {rank}" for rank in range(4)])
        self.assertEqual(self.pixels("heat", 0.9, 0.6), {self.colour("syscall-ink")})
        self.assertNotEqual(self.pixels("heat", 0.1, 0.6), self.pixels("heat", 0.9, 0.6))
        page.click("#heat", across=0.9, down=0.6)
        self.assertRegex(page.text("#heat-detail"), r"^Rank 2 .*syscall is 100.0% of active time")
        self.assertRegex(page.text("#range-text"), r": 1\d shots")
        self.assertEqual(len(page.texts("#trend .band")), 2)
        self.assertEqual(len(page.texts("#trend .syscall circle")), 8)
        page.drag("#timeline", 0.25, 0.75)
        self.assert_shares(self.recording, "--from", "1100s", "--to", "3100s")


class RealPrograms(Page):
    def test_a_mutex(self):
        target = self.start(harness.build("one_mutex.c"))
        page = self.open("-p", target.pid, "-n", 40, "-r", 200, "-o", self.recording)
        self.assert_shares(self.recording)
        page.tab_to("timeline")
        for key in ["ArrowDown", "ArrowRight", "ArrowUp", "ArrowRight"] * 20:
            page.press(key)
            if len(cards := page.texts("#sample .card")) == 2:
                break
        self.assertRegex(cards[0], r"lock wait.*post_entries one_mutex.c:9")
        self.assertRegex(cards[1], r"^Held by.*post_entries")

    def test_an_mpi_job(self):
        job = programs.MpiJob(self, "tcp", programs.build_mpi("mpi_late_sender.c", "tcp"))
        page = self.open("-p", ",".join(map(str, job.pids)), "-n", 60, "-r", 200)
        self.assertEqual(page.texts("#heat-names span"), ["rank 0", "rank 1"])
        self.assertIn("MPI_Recv", page.text("#causes"))
        self.assertIn("ranks", page.texts("#tabs button"))


if __name__ == "__main__":
    harness.main()
