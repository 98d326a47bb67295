"""The page, as a browser shows it."""

import html
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import tepal
from tepal.sim import tools

# Opens the page in a frame, clicks what it is told to, and reports what can be seen.
PROBE = """<iframe src="{page}" width="1200" height="900"></iframe><pre></pre><script>
document.querySelector("iframe").onload = event => {{
  const page = event.target.contentDocument;
  const seen = query => [...page.querySelectorAll(query)].filter(it => it.getBoundingClientRect().width);
  const texts = selector => seen(selector).map(each => each.textContent.trim().replace(/\\s+/g, " "));
  const view = () => ({{
    title: texts("h1"), shown: seen("section").map(each => each.id), loops: texts(".source .loop"),
    banks: texts(".banking:first-child td"), bars: texts(".bar.call"), dots: seen(".dots circle").length,
    foreign: page.querySelectorAll("script, img, link, u").length,
  }});
  const views = [view()];
  for (const selector of {clicks}) {{
    page.querySelector(selector).dispatchEvent(new MouseEvent("click", {{bubbles: true}}));
    views.push(view());
  }}
  document.querySelector("pre").textContent = JSON.stringify(views);
}};
</script>"""


@pytest.fixture
def browse(tool, tmp_path):
    def views(page, *clicks):
        probe = tmp_path / "probe.html"
        probe.write_text(PROBE.format(page=page.as_uri(), clicks=json.dumps(clicks)))
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        lines = []
        command = [tool("chromium", "chromium-browser"), *flags, f"--user-data-dir={tmp_path / 'profile'}"]
        with TemporaryDirectory() as short:  # Chromium makes a socket there, whose path has a limit.
            tools.run([*command, "--dump-dom", probe.as_uri()], Path(short), on_line=lines.append)
        return json.loads(html.unescape(re.search("<pre>(.*)</pre>", "".join(lines))[1]))

    return views


def test_a_click_in_a_plot_or_the_table_shows_that_point(browse, scale, tmp_path, in_process):
    tepal.explore(scale, tmp_path, factors=[1, 2, 4], simulate=False)
    first, plotted, listed = browse(tmp_path / "explore.html", ".dots a", ".points a[href='#point-1']")
    assert [view["shown"] for view in (first, plotted, listed)] == [["point-2"], ["point-0"], ["point-1"]]
    assert "affine.for %i = 0 to 24 { 4 lanes interval 1" in first["loops"][0]
    assert (first["bars"], listed["bars"]) == (["4"], ["2"])
    assert first["banks"] == [str(n % 4) for n in range(24)]
    assert first["dots"] == 3 + 1 + 3  # the front, the best, and the speed-ups
    assert first["foreign"] == 0


def test_names_and_source_stay_text_in_the_page_of_a_build(browse, scale, tmp_path):
    name = "</title><u>&amp;"
    text = scale.read_text().replace("@scale", f'@"{name}"').replace("24 {", "24 { // <img src=x></code>")
    (source := tmp_path / "<u>.mlir").write_text(text)
    tepal.compile(source, factor=2).write(tmp_path / "out")
    (view,) = browse(tmp_path / "out" / "report.html")
    assert (view["title"], view["shown"], view["foreign"]) == ([name], ["point-0"], 0)
    assert "// <img src=x></code> 2 lanes" in view["loops"][0]
