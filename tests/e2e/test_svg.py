"""The svg export, read by an XML parser and drawn by librsvg."""
import struct
import subprocess
from xml.etree import ElementTree

import harness
import scripted

SVG = "{http://www.w3.org/2000/svg}"


class Svg(harness.TestCase):
    def boxes(self, *arguments):
        """Each box's name, the rest of its tooltip, and its rectangle."""
        self.stackshot("-o", "graph.svg", *arguments)
        self.root = ElementTree.parse(self.directory / "graph.svg").getroot()
        return [(*group.find(f"{SVG}title").text.split("\n"), group.find(f"{SVG}rect").attrib)
                for group in self.root.iter(f"{SVG}g")]

    def test_widths_are_shares_and_callees_lie_within_their_callers(self):
        boxes = self.boxes(scripted.bank(self.directory / "bank.stackshot"))
        named = {name: (text, rect) for name, text, rect in boxes}
        self.assertNotIn("rest", named)
        for name, samples in ("lock wait", 100), ("user code", 150), ("save", 50):
            text, rect = named[name]
            self.assertEqual(text, f"{samples / 3:.1f}% of active time, {samples} samples")
            self.assertAlmostEqual(int(rect["width"]), 1180 * samples / 300, delta=1)
        self.assertEqual(len({named[name][1]["fill"] for name in ("transfer", "save", "sort")}), 3)
        spans = [(int(r["y"]), int(r["x"]), int(r["x"]) + int(r["width"])) for *_, r in boxes]
        for y, left, right in spans:
            callers = [s for s in spans if s[0] == y - 18 and s[1] <= left and right <= s[2]]
            self.assertEqual(len(callers), int(y > spans[0][0]))

    def test_idle_and_filters(self):
        recording = scripted.bank(self.directory / "bank.stackshot")
        self.assertIn(("rest", "25.0% of all thread time, 100 samples"),
                      [box[:2] for box in self.boxes(recording, "--include-idle")])
        self.assertEqual(self.boxes(recording, "--within", "<absent>"), [])
        self.assertIn("Only --within <absent>", "".join(self.root.itertext()))

    def test_names_stay_text(self):
        boxes = self.boxes(scripted.hostile(self.directory / "hostile.stackshot"))
        for name in scripted.HOSTILE:
            self.assertIn(name, [box[0] for box in boxes])
        self.assertEqual({element.tag[len(SVG):] for element in self.root.iter()},
                         {"svg", "style", "rect", "text", "g", "title"})

    def test_a_real_program_is_drawn(self):
        harness.need_programs("rsvg-convert")
        target = self.start(harness.build("one_mutex.c"))
        boxes = self.boxes("-p", target.pid, "-n", 20, "-r", 200)
        self.assertIn("post_entries", [box[0] for box in boxes])
        png = subprocess.check_output(["rsvg-convert", self.directory / "graph.svg"])
        self.assertEqual(struct.unpack(">II", png[16:24]), (1200, int(self.root.get("height"))))
        self.assertGreater(len(png), 8000, "a blank picture takes less")


if __name__ == "__main__":
    harness.main()
