"""The HTML report, used in a browser as a person would: by mouse and by keyboard."""
import os
import random
import re
import time

import harness
import programs
import report_page
import scripted
from report_page import Page
from scripted import computing, locking, sleeping

tearDownModule = report_page.end_browser
LONG_NAME = "storage::engine::detail::Table<std::map<int, std::vector<char>>, Hash>::rehash_buckets"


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

    def test_a_damaged_or_truncated_file_says_so(self):
        page = self.bank()
        whole, self.page = self.page.read_text(), self.directory / "damaged.html"
        for text in whole.replace('stream">', 'stream">AAAA'), whole[:-2000]:
            self.page.write_text(text)
            self.assertEqual(page.open(self.page), "failed")
            self.assertIn("may be cut short or damaged", page.text(".alarm"))
        for before in "</style>", "function readModel":
            self.page = self.directory / f"cut{len(before)}.html"
            self.page.write_text(whole[:whole.index(before)])
            page.problems, page.requests = [], []
            page.call("Page.navigate", url=self.page.as_uri())
            harness.wait_until(lambda: page.evaluate("location.href") == self.page.as_uri()
                               and "the file is cut short" in page.text(".alarm"), "it says so")

    def test_every_column_shows_at_every_width(self):
        page = self.bank()
        page.evaluate("document.querySelector('#shares .spin').textContent = "
                      "'waiting for other ranks'")
        for width in 400, 920, 1000, 1100, 1200:
            self.resize(width)
            self.assertEqual(page.evaluate(
                "[...document.querySelectorAll('html, section, #shares, #causes')]"
                ".filter(e => e.scrollWidth > e.clientWidth).map(e => e.outerHTML.slice(0, 40))"),
                [], width)

    def test_advice_leads_to_a_tab(self):
        page = self.bank()
        self.assertLess(page.box("#verdict")["bottom"], page.box("#shares")["top"])
        self.assertNotRegex(" ".join(self.everything().values()), "--(show|by|within)")
        page.click("#verdict a", "the locks tab")
        self.assertEqual(page.text("#tabs [aria-selected=true]"), "locks")
        self.assertLessEqual({"waits", "wall", "threads"}, set(page.texts("#tabs button")))

    def test_a_wait_is_labelled_by_its_kind(self):
        run = scripted.Run(["trainer"])
        for _ in range(40):
            run.shot(computing("main", ("train_step", 12), "cudaStreamSynchronize"))
        page = self.open(run.save(self.recording))
        for part in "#shares", "#legend", "#flame":
            self.assertIn("waiting for the GPU", page.text(part))
            self.assertNotIn("poll spin", page.text(part))
        self.assertIn(self.report(self.recording)["verdict"][0]["text"], page.text("#verdict"))

    def test_a_line_has_its_own_share_beside_it(self):
        wanted = "For 100% of the waiting its holder was in add_up (80% at app.c:10)."
        self.assertIn(wanted, self.bank().text("#verdict"))
        self.assertIn(wanted, " ".join(self.stackshot(self.recording).stdout.split()))
        alone = self.report(self.recording, "--thread", "auditor", "--to", "1s", "--show", "wall")
        self.assertIn("100% of that time is in add_up (80% at app.c:10)",
                      alone["verdict"][0]["text"])
        self.assertAlmostEqual(alone["wall"][0]["site"]["line_share"], 0.8)


class Ranges(Page):
    def test_a_range_has_the_report_that_the_command_line_gives(self):
        lots = random.Random(1)
        run = scripted.Run(["holder", "first", "second"])
        run.add("lock-home", id=1, kind="static", name="journal", variable=True)
        late = {**locking(100, "main", ("append", 40), address="0x2000"), "lock_home": 1}
        for shot in range(60):
            wait = locking(100, "main", ("transfer", 24)) if shot < 40 else late
            run.shot(computing("main", "audit" if shot < 40 else "flush"), wait,
                     lots.choice([wait, computing("main", "sort")]), delay_ns=lots.randrange(10**7))
        run.add("counted-lock", id=0, kind="mutex", pid=100, home="static", name="ledger",
                variable=True, address="0x1000")
        run.add("lock-count", lock=0, stack=0, acquisitions=777)
        page = self.open(run.save(self.recording))
        self.assertIn("ledger", page.text("#verdict"))
        self.assertIn("777", page.text("#tables"))
        page.drag("#timeline", 0.68, 0.93)
        self.assertIn("Lock counts have no times", page.text("#filters"))
        self.assertNotIn("777", page.text("#tables"))
        del run.lines[-3:]
        self.recording.unlink()
        self.open(run.save(self.recording))
        page.drag("#timeline", 0.68, 0.93)
        options, shown = self.range_options(), self.everything()
        self.assertRegex(page.text("#range-text"), r"^Only 0.8\d* s to 1.0\d* s: 15 shots")
        self.assertNotRegex(page.text("body"), "ledger|transfer|audit")
        self.assertIn(self.report(self.recording, *options)["verdict"][0]["text"],
                      shown["#verdict"])
        self.assertIn("journal", shown["locks"])
        self.assert_shares(self.recording, *options)
        self.open(self.recording, *options)
        self.assertEqual(self.everything(), shown)

    def test_a_part_has_its_true_share_and_clock(self):
        page = self.bank("--from", "1500ms")
        self.assertIn("which has 25.0% of the run's active time", page.text("#filters"))
        self.assertEqual(page.texts("#axis span")[0], "1.5 s")
        page.click("#tabs button", "trend")
        self.assertIn("+1.50 s", page.text("#tables"))
        page.drag("#timeline", 0, 0.4)
        self.assertEqual(page.text("#range-text"), "Only 1.500 s to 1.680 s: 10 shots")
        self.assertEqual(self.range_options(), ["--from", "1500ms", "--to", "1.7s"])

    def test_a_range_without_a_report_shows_nothing_of_another(self):
        page = self.bank()
        page.click("#snap")
        page.drag("#timeline", 0.47, 0.57)
        self.assertEqual(page.texts("#verdict, #summary, #tables-section"), [])
        self.assertEqual(page.text("h1"), "bank (100)")
        self.assertAlmostEqual(self.width("transfer"), 0.2, places=2)
        self.assertIn("10 shots of", self.stackshot(
            self.recording, *page.text("#unprepared code").split()).stdout)
        page.click("#unprepared button")
        self.assert_shares(self.recording, *self.range_options())


class Comparison(Page):
    def test_changes_since_a_baseline(self):
        """`hash` has two lines, and 30 callers none of which changes beyond noise."""
        paths = [self.directory / "before.stackshot", self.recording]
        for path, slow in zip(paths, (6, 30)):
            run = scripted.Run(["worker"] * 50, start_s=slow)
            for shot in range(20):
                hashing = [computing("main", f"caller_{(shot * slow + i) % 30}",
                                     ("hash", 10 + (i % 3 == 0))) for i in range(slow)]
                run.shot(*hashing, *[computing("main", "parse")] * (50 - slow))
            run.save(path)
        page = self.open(self.recording, "--diff", paths[0])
        page.click("#invert")
        page.point(".box", "▲ hash")
        self.assertIn("+48.0 points since the baseline, beyond noise", page.text("#flame-detail"))
        page.click("#by-line")
        self.assertAlmostEqual(self.width("▲ hash app.c:10"), 0.4, places=2)
        self.assertAlmostEqual(self.width("▲ hash app.c:11"), 0.2, places=2)
        page.tab_to("flame-mode")
        page.press("ArrowDown")
        self.assertAlmostEqual(self.width("▼ parse"), 0.88, places=2)

    def test_every_changed_function_is_listed_and_sorts_by_number(self):
        paths = [self.directory / "before.stackshot", self.recording]
        for side, path in enumerate(paths):
            busy = [computing("main", f"step_{i}") for i in range(12) if i % 2 == side
                    for _ in range(i + 1)]
            run = scripted.Run(["worker"] * len(busy), start_s=side)
            for _ in range(150):
                run.shot(*busy)
            run.save(path)
        page = self.open(self.recording, "--diff", paths[0])
        marked = [row for row in self.report(self.recording, "--diff", paths[0])["diff_functions"]
                  if row["beyond_noise"]]
        page.click("#diff .view-table > button")
        self.assertGreater(len(marked), 8)
        self.assertEqual(sorted(page.texts("#diff .code bdi:not(.faint)")),
                         sorted(row["function"] for row in marked))
        page.evaluate(f"{page.matching('#diff th button', 'difference')}[1].click()")
        points = [float(found[1]) for text in page.texts("#diff .view-table:nth-child(3) bdi")
                  if (found := re.match(r" *([-+][\d.]+) ", text))]
        self.assertEqual((len(points), points), (len(marked), sorted(points)))


class Source(Page):
    def record(self, file, built=True):
        run = scripted.Run(["worker"], file=str(file), start_s=int(time.time()) - 1_700_000_000,
                           **{"built_ns": time.time_ns()} if built else {})
        for shot in range(8):
            run.shot(computing(("main", 30), ("add_up", 10 + shot % 4 // 3)))
        self.recording.unlink(missing_ok=True)
        run.save(self.recording)

    def write(self, path, age=60):
        lines = [f"\tstep({number}); // <b>" for number in range(1, 41)]
        lines[7], lines[27] = "long add_up(void)", "int main(void)"
        path.parent.mkdir(exist_ok=True)
        path.write_text("\r\n".join(lines))
        os.utime(path, (time.time() - age,) * 2)
        return path

    def shown(self, *arguments):
        page = self.open(self.recording, *arguments)
        page.click("#causes a")
        return page.text("#source")

    def test_lines_have_shares_always_and_text_only_on_request(self):
        self.record(self.write(self.directory / "app.c"))
        self.assertRegex(self.shown(), r"(?s)--source DIR.*75.0%75.0%1025.0%25.0%11")
        self.assertNotIn(b"step(", scripted.page_data(self.page))
        self.shown("--source", self.directory)
        self.assertEqual(self.browser.texts("#source .marked, #source-remark"),
                         ["75.0%75.0%10    step(10); // <b>"])
        self.assertEqual(len(self.browser.texts("#source td.code")), 12)
        self.assertNotIn(b"step(20)", scripted.page_data(self.page))
        self.browser.press("Escape")
        self.assertEqual(self.browser.texts("#source"), [])
        self.assertIn("add -o report.html",
                      self.stackshot(self.recording, "--source", ".", status=2).stderr)

    def test_a_line_that_waits_has_its_idle_share(self):
        run = scripted.Run(["busy", "resting"])
        for _ in range(5):
            run.shot(computing(("serve", 3)), sleeping(("serve", 4)))
        run.save(self.recording)
        self.assertRegex(self.shown(), r"idleline100.0%100.0%350.0%4")

    def test_text_that_may_not_match_is_left_out_or_marked(self):
        source = self.write(self.directory / "app.c")
        self.record("/build/gone/app.c")
        self.assertRegex(self.shown("--source", "."), r"(?s)another path.*step\(10\)")
        self.record(source, built=False)
        self.assertRegex(self.shown("--source", "."), r"(?s)may be another version.*step\(10\)")
        self.record(source)
        self.write(source, age=-60)
        self.assertIn("modified after the program was built", self.shown("--source", "."))
        self.assertNotIn(b"step(", scripted.page_data(self.page))
        source.write_text("step();\n" * 40)
        os.utime(source, (1, 1))
        self.assertIn("does not match", self.shown("--source", "."))

    def test_a_recording_cannot_pull_in_other_files(self):
        root, outside = self.directory / "src", self.write(self.directory / "src2" / "app.c")
        self.write(root / "app.c")
        self.write(outside.with_name("lone.c"))
        (root / "link.c").symlink_to(outside)
        os.mkfifo(root / "pipe.c")
        for file in (outside, root / "link.c", root / "../src2/app.c", "../src2/lone.c",
                     self.write(root / "id_rsa"), self.write(root / ".ssh" / "key.c"),
                     root / "pipe.c"):
            self.record(file)
            self.stackshot(self.recording, "--source", root, "-o", self.page)
            self.assertNotIn(b"step(", scripted.page_data(self.page), file)
        self.assertIn("is not a regular file", self.shown("--source", root))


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

    def test_invert_and_lines_keep_the_zoom(self):
        page = self.bank()
        page.click(".box", "audit")
        page.click("#invert")
        self.assertEqual(page.texts(".box"),
                         ["only audit 16.7%", "user code 16.7%", "add_up", "audit", "main"])
        page.click("#by-line")
        self.assertAlmostEqual(self.width("add_up app.c:11"), 0.2, places=2)
        page.click("#flame-reset")
        self.assertIn("sort app.c:1", page.texts(".box"))

    def test_a_search_matches_labels_steps_through_them_and_stays_readable(self):
        self.addCleanup(self.browser.prefer, "light")
        page = self.bank()
        page.press("/", *"add_up", "Enter", "Enter")
        self.assertRegex(page.text("#matched"), "^2 of 2")
        self.assertAlmostEqual(self.width("add_up"), 1, places=2)
        page.click("#flame-reset")
        page.click("#by-line")
        for label in "transfer app.c:24", "lock wait 33.3%":
            page.evaluate("(e => (e.value = '', e.blur()))(document.getElementById('search'))")
            page.press("/", *label)
            self.assertEqual(page.texts(".box.match"), [label])
        for scheme in "dark", "light":
            page.prefer(scheme)
            harness.wait_until(lambda: page.evaluate("document.documentElement.className")
                               == scheme.replace("light", ""), "the theme has changed")
            self.assertGreater(page.evaluate(report_page.LEAST_CONTRAST), 4.5, scheme)

    def test_long_names_deep_stacks_and_scripts(self):
        run = scripted.Run(["deep", "long", "script", "other"])
        for _ in range(5):
            run.shot(computing("main", *["descend"] * 600), computing("main", LONG_NAME),
                     computing(("train", 7, "python")), computing("main", "other"))
        page = self.open(run.save(self.recording))
        self.assertLess(page.box("#flame-section")["height"], 900)
        self.assertRegex(page.text(".box"), r"\n….*::rehash_buckets\n")
        self.assertIn("Table<>::rehash_buckets", page.text("#causes"))
        self.assertEqual(page.texts(".box.script"), ["train"])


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

    def test_a_drag_selects_a_range(self):
        page = self.bank()
        page.drag("#timeline", 0.61, 0.19)
        self.assertEqual(page.text("#range-text"), "Only 0.40 s to 1.18 s: 40 shots")
        self.assert_shares(self.recording, "--from", "400ms", "--to", "1200ms")
        self.assertAlmostEqual(self.width("transfer"), 0.5, places=2)
        self.assertRegex(page.text("#causes tr"), r"^user code33.3% .*add_up app.c")
        page.click("#time-in")
        page.click("#timeline", across=0.01, down=0.12)
        self.assertIn("0.400 s", page.text("#sample h3"))
        page.click("#time-scroll", across=0.95)
        harness.wait_until(lambda: float(page.texts("#axis span")[0][:-2]) > 1, "it has scrolled")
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
        self.assert_shares(self.recording, "--to", "100ms")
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
        shots = int(re.search(r": ([\d,]+) shots", page.text("#range-text"))[1].replace(",", ""))
        self.assertAlmostEqual(shots, 1000, delta=100)
        self.assertAlmostEqual(self.width("odd"), 0.5, delta=0.08)
        page.tab_to("timeline")
        page.press(*["ArrowDown"] * 30)
        page.settle()
        self.assertEqual(page.texts("#lane-names span").count("thread 29 129"), 1)


class Tables(Page):
    def test_sorting_unfolding_and_tabs(self):
        page = self.bank()
        self.assertEqual(page.text("#tabs [aria-selected=true]"), "locks")
        page.click("#tabs button", "functions")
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
        page.tap("#heat", across=0.9, down=0.6)
        harness.wait_until(lambda: page.texts("#range"), "the tap has selected a range")
        self.assertRegex(page.text("#heat-detail"), r"^Rank 2 .*syscall is 100.0% of its time")
        self.assertRegex(page.text("#range-text"), r": 1\d shots")
        self.assertGreater(float(self.range_options()[1][:-1]), 4000)
        self.assertEqual(len(page.texts("#trend .band")), 2)
        self.assertEqual(len(page.texts("#trend .syscall circle")), 8)
        page.click("#trend", across=0.99)
        self.assert_shares(self.recording, "--from", "4100s")
        page.press("ArrowLeft", "Enter")
        self.assert_shares(self.recording, "--from", "3500s", "--to", "4100s")
        page.drag("#timeline", 0.25, 0.75)
        self.assert_shares(self.recording, "--from", "1100s", "--to", "3100s")

    def test_a_rank_that_mostly_sleeps_is_not_hot(self):
        run = scripted.Run(["solver"] * 2, ranks=True)
        syncing = scripted.blocked("fsync", "main", "fsync")
        for shot in range(100):
            run.shot(syncing, scripted.sleeping("main", "load") if shot % 10 else syncing)
        page = self.open(run.save(self.recording))
        page.click("#heat", across=0.45, down=0.75)
        self.assertRegex(page.text("#heat-detail"), r"^Rank 1 .*syscall is 1?\d\.\d% of its time")


class RealPrograms(Page):
    def test_a_mutex(self):
        target = self.start(harness.build("one_mutex.c"))
        page = self.open("-p", target.pid, "-n", 40, "-r", 200, "-o", self.recording,
                         "--source", harness.TARGETS)
        self.assert_shares(self.recording)
        page.click("#verdict a", "one_mutex.c:9")
        self.assertRegex(page.text("#source .marked, #source-remark"), r"^[\d.%]+9 .*mutex_lock")
        page.press("Escape")
        page.drag("#timeline", 0.3, 0.8)
        self.assertIn(self.report(self.recording, *self.range_options())["verdict"][0]["text"],
                      page.text("#verdict"))
        page.tab_to("timeline")
        for key in ["ArrowDown", "ArrowRight", "ArrowUp", "ArrowRight"] * 20:
            page.press(key)
            if len(cards := page.texts("#sample .card")) == 2:
                break
        self.assertRegex(cards[0], r"lock wait.*post_entries one_mutex.c:9")
        self.assertRegex(cards[1], r"^Held by.*post_entries")

    def test_a_script_is_shown_until_it_is_edited(self):
        script = self.directory / "spin.py"
        script.write_text("def work():\n    print('ready', flush=True)\n"
                          "    while True: pass\nwork()\n")
        target = self.start("/usr/bin/python3", script)
        page = self.open("-p", target.pid, "-n", 9, "-r", 200, "-o", self.recording,
                         "--source", ".")
        page.click("#causes a", "work")
        self.assertRegex(page.text("#source .marked, #source-remark"),
                         r"^[\d.%]+3 +while True: pass$")
        script.write_text("\n" + script.read_text())
        self.stackshot(self.recording, "--source", ".", "-o", self.page)
        self.assertIn(b"modified after the program started", scripted.page_data(self.page))

    def test_an_mpi_job(self):
        job = programs.MpiJob(self, "tcp", programs.build_mpi("mpi_late_sender.c", "tcp"))
        page = self.open("-p", ",".join(map(str, job.pids)), "-n", 60, "-r", 200)
        self.assertEqual(page.texts("#heat-names span"), ["rank 0", "rank 1"])
        self.assertIn("MPI_Recv", page.text("#causes"))
        self.assertIn("ranks", page.texts("#tabs button"))


if __name__ == "__main__":
    harness.main()
