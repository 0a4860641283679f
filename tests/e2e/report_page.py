"""What the tests of the HTML report share: one browser, and the page that most of them use."""
import functools
import re

import harness
import scripted
from browser import Browser

LEAST_CONTRAST = """(() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3)
        .map(v => ((v / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
    return Math.min(...[...document.querySelectorAll('.box')].map(box => {
        const style = getComputedStyle(box);
        const ratio = light(style.color) / light(style.backgroundColor);
        return 1 + (Math.max(ratio, 1 / ratio) - 1) * style.opacity;
    }));
})()"""


@functools.lru_cache(maxsize=None)
def bank_recording():
    return scripted.bank(harness.new_directory() / "bank.stackshot")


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
        self.stackshot("-o", self.directory / "report.html", *arguments)
        return self.show(self.directory / "report.html")

    def show(self, page):
        self.page = page
        self.assertEqual(self.browser.open(self.page), "ready", self.browser.problems)
        return self.browser

    def bank(self, *arguments):
        self.recording = bank_recording()
        if arguments:
            return self.open(self.recording, *arguments)
        page = self.recording.with_suffix(".html")
        if not page.exists():
            self.stackshot("-o", page, self.recording)
        return self.show(page)

    def range_options(self):
        """Those that the page says give what it shows."""
        return re.search(r"Only (--.*?)\. The", self.browser.text("#filters"))[1].split()

    def everything(self):
        """All that the page says of the time that is selected."""
        said = {part: self.browser.text(part)
                for part in ("h1", "#filters", "#alarms", "#verdict", "#summary", "#warnings")}
        for tab in self.browser.texts("#tabs button"):
            self.browser.evaluate(f"{self.browser.matching('#tabs button', tab)}[0].click()")
            said[tab] = self.browser.text("#tables")
        return said

    def resize(self, width):
        self.addCleanup(self.browser.resize, 1280, 900)
        self.browser.resize(width, 900)
        self.browser.settle()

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


def end_browser():
    if Page.browser:
        Page.browser.end()
