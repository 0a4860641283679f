"""Filters, views, CSV and rules, on a recording of threads that each do one known thing."""
import csv
import datetime
import io

import harness


class Crew(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        test = cls()
        test.setUp()
        cls.recording = test.directory / "crew.stackshot"
        try:
            cls.pid = test.start(harness.build("crew.c")).pid
            harness.wait_until(lambda: [*harness.thread_states(cls.pid).values()].count("S") == 4,
                               "the threads wait")
            test.stackshot("-p", cls.pid, "-n", 100, "-r", 200, "--max-overhead", 100,
                           "-o", cls.recording)
        finally:
            test.doCleanups()

    def read(self, *filters):
        return self.report(self.recording, *filters)

    def text(self, *filters):
        return " ".join(self.stackshot(self.recording, *filters).stdout.split())


class Filters(Crew):
    def threads(self, *filters):
        return {thread["name"]: thread["tid"] for stack in self.read(*filters)["stacks"]
                for thread in stack["threads"]}

    def test_thread_takes_ids_names_and_patterns(self):
        everyone = self.threads()
        self.assertEqual(set(self.threads("--thread", "clerk-*")), {"clerk-1", "clerk-2"})
        self.assertEqual(set(self.threads("--thread", f"{everyone['clerk-2']},solver")),
                         {"clerk-2", "solver"})
        self.assertEqual(set(self.threads("--thread", "solver", "--thread", self.pid)),
                         {"solver", "crew"})
        lock = self.read("--thread", "clerk-*")["categories"]["lock"]
        self.assertEqual((lock["fraction"], lock["samples"]), (1, 200))
        self.assertAlmostEqual(lock["threads"], 2)

    def test_shares_are_of_the_time_within_the_function(self):
        self.assertAlmostEqual(self.read()["categories"]["user"]["fraction"], 1 / 3, delta=0.02)
        report = self.read("--within", "solve")
        self.assertGreater(report["categories"]["user"]["fraction"], 0.95)
        self.assertEqual(report["filters"]["within"], "solve")
        self.assertAlmostEqual(report["filters"]["passed"]["fraction"], 1 / 3, delta=0.02)
        self.assertIn("Only --within solve The shares below are of this part: 33.",
                      self.text("--within", "solve"))

    def test_every_format_is_filtered(self):
        folded = self.stackshot(self.recording, "-f", "folded", "--category", "lock/mutex").stdout
        self.assertRegex(folded, r"\A.*;file_papers;.* 200\n\Z")
        self.assertRegex(self.text("--fraction", "lock", "--category", "lock,idle"),
                         r"^100\.0% .* with --category lock,idle$")
        table = self.text("-f", "csv", "--show", "stacks", "--thread", "solver")
        self.assertNotIn("file_papers", table)
        self.assertIn("--thread solver", table)

    def test_from_and_to_divide_the_shots(self):
        whole, early, late = self.read(), self.read("--to", "200ms"), self.read("--from", "0.2")
        self.assertEqual(early["shots"] + late["shots"], 100)
        self.assertAlmostEqual(early["duration_s"], 0.2)
        self.assertAlmostEqual(late["duration_s"], whole["duration_s"] - 0.2)
        self.assertAlmostEqual(late["categories"]["lock"]["threads"], 2)
        hour_ago = datetime.datetime.now().astimezone() - datetime.timedelta(hours=1)
        self.assertEqual(self.read("--from", hour_ago.isoformat(timespec="seconds"))["shots"], 100)
        self.assertEqual(self.read("--to", hour_ago.strftime("%F %H:%M"))["shots"], 0)

    def test_a_filter_that_matches_nothing_says_so(self):
        for option, value in [("--thread", "nobody"), ("--rank", "0-3"), ("--within", "nowhere"),
                              ("--category", "lock/gil"), ("--from", "2h")]:
            with self.subTest(option):
                text = self.text(option, value, "--show", "all")
                self.assertIn(f"{option} {value} matches nothing", text)
                self.assertNotIn("%", text)
        self.assertIn("together they match nothing",
                      self.text("--thread", "solver", "--within", "file_papers"))
        self.assertIn("matches nothing",
                      self.stackshot(self.recording, "-f", "csv", "--thread", "nobody").stderr)

    def test_bad_filters_are_refused(self):
        for words, cause in [(["--rank", "7-3"], "such as 0,4-7"), (["--rank", "1,"], "--rank"),
                             (["--category", "lock/door"], "no kind 'door'"),
                             (["--from", "soon"], "such as 30s"), (["--to", "25:00"], "--to"),
                             (["--from", "2025-02-30"], "--from cannot be"),
                             (["--from", "9s", "--to", "3s"], "is not before"),
                             (["--thread", "1", "-o", "x.stackshot"], "apply to a recording")]:
            with self.subTest(words):
                self.assertIn(cause, self.stackshot(self.recording, *words, status=2).stderr)


class Views(Crew):
    def test_the_summary_leads_to_the_views(self):
        self.assertRegex(self.text("--thread", "solver"),
                         "Next: stackshot --show functions .* Other views: .*tree, threads")

    def test_options_of_a_view_show_it(self):
        self.assertRegex(self.text("--by", "line"), r"each line.* file_papers \(crew.c:\d+\)")
        self.assertRegex(self.text("--invert", "--category", "lock"),
                         "Leaves and their callers.* file_papers .* clerk ")

    def test_views_fit_80_columns(self):
        text = self.stackshot(self.recording, "--show", "functions,tree,threads").stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 80, text)

    def test_threads_have_the_kernels_times(self):
        report = self.read("--show", "threads")
        threads = {thread["name"]: thread for thread in report["threads"]}
        solver, clerk = threads["solver"], threads["clerk-1"]
        self.assertGreater(solver["cpu_s"] + solver["preempted_s"], 0.5 * solver["wall_s"])
        self.assertAlmostEqual(clerk["wall_s"], report["duration_s"], delta=0.5 * clerk["wall_s"])
        self.assertEqual((clerk["cpu_s"], clerk["voluntary_switches"]), (0, 0))
        pool = report["pools"][0]
        self.assertEqual((pool["name"], pool["entry"], pool["members"]), ("clerk-*", "clerk", 2))

    def test_csv_keeps_a_column_without_values(self):
        table = self.stackshot(self.recording, "-f", "csv", "--show", "threads").stdout
        self.assertRegex(table, "^table,row,parent_row,host,pid,rank,tid,name,entry,")

    def test_csv_has_one_width_and_the_numbers_of_json(self):
        path = self.directory / "all.csv"
        self.stackshot(self.recording, "--show", "all", "-o", path)
        text = path.read_bytes().decode()
        self.assertEqual(text.count("\n"), text.count("\r\n"))
        lines = list(csv.reader(io.StringIO(text, newline=""), strict=True))
        self.assertEqual({len(line) for line in lines}, {len(set(lines[0]))})
        rows = [dict(zip(lines[0], line)) for line in lines[1:]]
        report = self.read("--show", "all")
        for table in {row["table"] for row in rows if "." not in row["table"]} - {"alarms"}:
            self.assertEqual(sum(row["table"] == table for row in rows), len(report[table]))
        lock = next(row for row in rows if (row["table"], row["category"]) == ("summary", "lock"))
        for key in ("fraction", "low", "high"):
            self.assertEqual(float(lock[f"share_{key}"]), report["categories"]["lock"][key])
        clerk = next(row for row in rows
                     if (row["table"], row["name"]) == ("stacks.threads", "clerk-1"))
        self.assertIn("< file_papers (crew.c:", rows[int(clerk["parent_row"]) - 1]["frames"])
        self.assertIn("'=1+1;'@x,\"y\"", {row["name"] for row in rows})


class Rules(Crew):
    def rules(self, content):
        path = self.directory / "my.rules"
        path.write_bytes(content.encode())
        return "--rules", path.name

    def test_own_rules_come_first_however_they_are_typed(self):
        for content in ["\nidle/desk stack=file_papers syscall=futex",
                        "\ufeff# mine\r\n\tIDLE/Desk\tSTACK = file_papers SysCall=FUTEX \r\n\r\n"]:
            with self.subTest(content):
                text = self.text(*self.rules(content), "--explain", "--within", "clerk")
                self.assertRegex(text, "200 samples: idle/desk .* By rule my.rules:2: ")

    def test_the_printed_table_is_the_built_in_one(self):
        table = self.stackshot("--print-rules").stdout
        own, built_in = self.read(*self.rules(table)), self.read()
        self.assertEqual([stack["rule"].replace("my.rules", "built-in") for stack in own["stacks"]],
                         [stack["rule"] for stack in built_in["stacks"]])
        line = int(built_in["stacks"][0]["rule"].split(":")[1])
        self.assertRegex(table.splitlines()[line - 1], "^lock/mutex ")

    def test_a_bad_rule_is_refused_with_its_line(self):
        many = "list a = " + ",".join(["f"] * 10000) + "\n" + "user stack=$a\n" * 20
        for content, cause in [("# mine\r\n\r\nlock solve\r\n", "my.rules:3: 'solve' is not"),
                               (many, "my.rules:12: a file may take")]:
            result = self.stackshot(self.recording, *self.rules(content), status=2)
            self.assertIn(cause, result.stderr)


if __name__ == "__main__":
    harness.main()
