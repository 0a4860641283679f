"""pprof and trace, read back; and hostile names in every format."""
import collections
import csv
import gzip
import html.parser
import io
import json
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import harness

SECOND = 10 ** 9


def write_recording(path, shots, threads=1, host="a", rank=0):
    """Each shot is its time in seconds, and the stack that every thread has then."""
    lines = [{"type": "run", "format": "stackshot", "version": 1, "host": host, "stop": "all"}]
    lines += [{"type": "frame", "id": i, "function": name} for i, name in enumerate("mfg")]
    lines += [{"type": "stack", "id": i, "frames": [i + 1, 0], "end": "root"} for i in range(2)]
    lines += [{"type": "process", "id": 0, "pid": 7, "name": "app", "rank": rank}]
    lines += [{"type": "thread", "id": i, "process": 0, "tid": 7 + i, "name": "t"}
              for i in range(threads)]
    lines += [{"type": "shot", "time_ns": int(time * SECOND), "weight_ns": SECOND,
               "threads": [[0, threads - 1]],
               "samples": [{"thread": i, "stack": stack, "state": "running"}
                           for i in range(threads)]}
              for time, stack in shots]
    lines += [{"type": "end", "reason": "done", "duration_ns": (int(shots[-1][0]) + 1) * SECOND}]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


class Exports(harness.TestCase):
    def pprof(self, path, *arguments):
        harness.need_programs("go")
        result = subprocess.run(["go", "tool", "pprof", *arguments, path], capture_output=True,
                                text=True, env={**self.environment, "HOME": str(self.directory)})
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def slices(self, text):
        """Checks that edges nest and keep order. Gives (pid, tid, path, begin, end) for each."""
        stacks, clocks, found = collections.defaultdict(list), {}, []
        for event in json.loads(text)["traceEvents"]:
            thread = event["pid"], event["tid"]
            if event["ph"] == "M":
                continue
            self.assertGreaterEqual(event["ts"], clocks.get(thread, 0))
            clocks[thread] = event["ts"]
            if event["ph"] == "B":
                stacks[thread].append(event)
                continue
            path = ";".join(edge["name"] for edge in stacks[thread])
            begin = stacks[thread].pop()
            self.assertEqual((event["ph"], event["name"]), ("E", begin["name"]))
            found.append((*thread, path, begin["ts"] / 1e6, event["ts"] / 1e6))
        self.assertFalse(any(stacks.values()))
        return found

    def test_a_real_run_reads_back(self):
        program = harness.build("crew.c")
        target = self.start(program)
        harness.wait_until(lambda: list(harness.thread_states(target.pid).values()).count("S") == 4,
                           "the threads wait")
        report = self.report("-p", target.pid, "-n", 20, "-r", 200, "-o", "x.pb.gz",
                             "-o", "x.trace.json")
        profile = self.directory / "x.pb.gz"
        top = self.pprof(profile, "-top", "-lines", "-sample_index=samples",
                         "-tagfocus=category=lock")
        self.assertRegex(top, r"File: crew\n")
        self.assertRegex(top, r" 40 +40\.00%  file_papers \S*crew.c:27\n")
        self.assertRegex(self.pprof(profile, "-top", "-tagfocus=thread=solver"), r"burn \(inline\)")
        tags = self.pprof(profile, "-tags", "-sample_index=samples")
        for label in ("lock", "mutex"):
            self.assertRegex(tags, rf" 40\S* \(.*\): {label}\n")
        notes = subprocess.run(["eu-readelf", "-n", program], capture_output=True, text=True).stdout
        self.assertIn(re.search(r"Build ID: (\w+)", notes)[1], self.pprof(profile, "-raw"))

        slices = self.slices((self.directory / "x.trace.json").read_text())
        waiters = {tid for _, tid, path, _, _ in slices
                   if re.search(r"file_papers;.*\[lock/mutex]", path)}
        self.assertEqual(waiters, {thread["tid"] for thread in report["stacks"][0]["threads"]})

    def test_slices_last_until_the_next_shot_but_not_over_gaps(self):
        path = write_recording(self.directory / "a", [(0, 0), (1.5, 0), (2, 1), (10, 1)])
        slices = self.slices(self.stackshot(path, "-f", "trace").stdout)
        self.assertEqual([found[2:] for found in slices if "[" not in found[2]],
                         [("m;f", 0, 2), ("m;g", 2, 3), ("m", 0, 3),
                          ("m;g", 10, 11), ("m", 10, 11)])

    def test_ranks_with_one_pid_stay_apart(self):
        paths = [write_recording(self.directory / host, [(0, rank)], host=host, rank=rank)
                 for rank, host in enumerate("ab")]
        trace = self.stackshot(*paths, "-f", "trace", "-o", "x.pb.gz").stdout
        self.assertEqual(len({found[0] for found in self.slices(trace)}), 2)
        self.assertIn("rank 1 app (7 on b)", trace)
        top = self.pprof(self.directory / "x.pb.gz", "-top", "-tagfocus=rank=^0$")
        self.assertEqual(re.findall(r"(?m)^ +(\S+) .*%  (\w)$", top), [("1s", "f"), ("0", "m")])

    def test_dumps_have_counts_and_no_times(self):
        dump = harness.ROOT / "tests" / "dumps" / "gdb.txt"
        self.stackshot(dump, "-o", "x.pb.gz")
        self.assertIn("Samples:\nsamples/count\n", self.pprof(self.directory / "x.pb.gz", "-raw"))
        self.assertIn("no times", self.stackshot(dump, "-f", "trace", status=2).stderr)

    def test_a_trace_past_its_limit_is_refused(self):
        path = write_recording(self.directory / "a", [(0, 0)], threads=1000)
        *head, end = path.read_text().splitlines()
        apart = [json.dumps({"type": "shot", "time_ns": i * 1000, "weight_ns": 1})
                 for i in range(4 * 10 ** 6, 6 * 10 ** 6, 2000)]
        path.write_text("\n".join([*head, *apart, end, ""]))
        result = self.stackshot(path, "-o", "x.trace.json", "-o", "x.folded", status=1)
        self.assertIn("at most 1000000 changes of stack", result.stderr)
        self.assertEqual([file.name for file in self.directory.glob("x*")], ["x.folded"])

    def test_hostile_names_stay_text_in_every_format(self):
        harness.need_programs("objcopy")
        program = harness.build("hostile_names.c", "-g0")
        markup, formula = "</script><evil a>&lt;]]><!--", '+SUM(1);-2,"x" 7'
        subprocess.run([b"objcopy", b"--redefine-sym=escapes=\033]0;x\a\r\n\xff\xe2\x80\xae\\",
                        b"--redefine-sym=formula=" + formula.encode(),
                        b"--redefine-sym=markup=" + markup.encode(), program],
                       check=True)
        self.stackshot("-p", self.start(program).pid, "-n", 10, "-r", 200, "-o", "x.stackshot")
        refusal = self.stackshot("x.stackshot", "-f", "?", status=2).stderr
        names = re.search("use (.*) or recording", refusal)
        out = {name: self.stackshot("x.stackshot", "--show", "all", "-f", name, text=False).stdout
               for name in names[1].split(", ")}
        (self.directory / "x.pb.gz").write_bytes(out.pop("pprof"))
        out = {name: data.decode() for name, data in out.items()}
        out["pprof"] = self.pprof(self.directory / "x.pb.gz", "-raw")
        out["recording"] = gzip.decompress((self.directory / "x.stackshot").read_bytes()).decode()
        for name, text in out.items():
            self.assertNotRegex(text.replace("\r\n", "\n"),
                                "[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", name)
        self.assertEqual(set(out), {"text", "json", "csv", "folded", "prometheus", "pprof", "trace",
                                    "html", "svg", "recording"}, "a new format needs a check here")

        for name in ("text", "pprof"):
            self.assertIn(markup, out[name])
        leaves = {stack["frames"][0]["function"] for stack in json.loads(out["json"])["stacks"]}
        self.assertLess({markup, formula, r"\x1b]0;x\x07\x0d\x0a\xff\xe2\x80\xae" + "\\"}, leaves)
        events = json.loads(out["trace"])["traceEvents"]
        self.assertLess(leaves, {event["name"] for event in events})
        lines = [re.fullmatch(r".*;(.*) \d+", line) for line in out["folded"].splitlines()]
        self.assertEqual({line[1] for line in lines}, {leaf.replace(";", ":") for leaf in leaves})
        rows = list(csv.reader(io.StringIO(out["csv"])))
        self.assertEqual(len({len(row) for row in rows}), 1)
        for cell in (cell for row in rows for cell in row):
            self.assertNotRegex(cell, r"(^|;)\s*([=+@]|-(?![\d.e]+$))")
        for line in out["prometheus"].splitlines():
            self.assertRegex(line, r'^(# .*|\w+\{(\w+="([^"\\]|\\["\\n])*",?)+\} \S+)$')
        svg = ElementTree.fromstring(out["svg"])
        self.assertIn(markup, "".join(svg.itertext()))
        tags = [element.tag for element in svg.iter()]
        page = html.parser.HTMLParser()
        page.handle_starttag = lambda tag, attributes: tags.append(tag)
        page.feed(out["html"])
        self.assertIn("script", tags)
        self.assertFalse([tag for tag in tags if "evil" in tag])


if __name__ == "__main__":
    harness.main()
