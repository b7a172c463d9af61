import base64
import time

import numpy as np
import pypdf
import pytest
from chromium import Browser
from plotted_cells import gene_cells

import scsplice as sp

MARKUP, LONG = "<b>x</b>", "=" + "W" * 74
GENES = [MARKUP, "</script><script>document.title='x'</script>", '"><img src=x>', "Pkm", "Pkm2", "Pkm10"]
ROWS = "[...document.querySelectorAll('.hits')[%d].querySelectorAll('tr.hit, tr.miss')]"


@pytest.fixture(scope="module")
def mdata():
    mdata = gene_cells(groups=(MARKUP, LONG))
    adata = mdata["splicing"]
    adata.var["gene_name"], adata.var["gene_id"] = GENES, [f"G{number}" for number in range(len(GENES))]
    adata.obs[MARKUP] = adata.obs["group"]
    adata.layers["some"] = np.tile(np.arange(adata.n_vars) != 4, (adata.n_obs, 1))
    sp.tl.modality(mdata, MARKUP, method="anchor")
    sp.tl.differential(mdata, MARKUP, key_added="<i>test")
    sp.tl.kruskal(mdata, MARKUP, mask="some")
    sp.tl.trend(mdata, "time")
    return mdata


@pytest.fixture(scope="module")
def browser(mdata, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    browser = Browser(tmp_path_factory.mktemp("profile"))
    try:
        sp.report(mdata, path, title=MARKUP, n_top=2)
        browser.open(path)
        wait_for(lambda: browser.value("document.querySelector('#hits').hasAttribute('data-ready')"))
        yield browser
    finally:
        browser.close()


@pytest.fixture
def page(browser):
    resize(browser, 1200)
    search(browser, " ")
    return browser


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline


def resize(page, width):
    page.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)


def search(page, typed):
    page.click("document.querySelector('input')")
    page.value("document.querySelector('input').select()")
    page.call("Input.insertText", text=typed)
    return page.value("document.querySelector('output').textContent")


def rows(page, test=0):
    return page.value(f"{ROWS % test}.map((row) => [...row.cells].map((cell) => cell.textContent))")


def genes(page, test=0):
    return [row[0] for row in rows(page, test)]


def test_names_stay_text(page):
    assert sorted(genes(page)) == sorted(GENES)
    assert page.value("document.title") == page.value("document.querySelector('h1').textContent") == MARKUP
    assert page.value("document.querySelector('#modalities td').textContent") == MARKUP
    assert page.value("document.querySelectorAll('b, i, img').length") == 0
    assert page.value("document.scripts.length") == 1


def test_rows_name_the_groups_with_the_figures_of_the_table(page, mdata):
    table = sp.get.results(mdata, "<i>test")
    for shown, row in zip(rows(page), table.itertuples(), strict=True):
        assert shown[2:6] == [row.highest, f"{row.psi_highest:.2f}", row.lowest, f"{row.psi_lowest:.2f}"]
        assert float(shown[7]) == pytest.approx(row.pval_adj, rel=0.05, abs=0)
        assert shown[-1] == ("\u25cf significant" if row.pval_adj < 0.05 else "not significant")


def test_clicks_sort_by_value(page, mdata):
    def click(name):
        page.click(f"[...document.querySelectorAll('.hits th')].find((th) => th.textContent === '{name}')")

    click("gene")
    assert genes(page)[-3:] == ["Pkm", "Pkm2", "Pkm10"]
    for is_reversed in (False, True):
        click("adjusted p")
        pvals = [float(row[7]) for row in rows(page)]
        assert pvals == sorted(pvals, reverse=is_reversed) != pvals[::-1]


def test_one_search_covers_all_tests_and_tells_absent_from_untested(page, mdata):
    var = mdata["splicing"].var
    place = f"{var['chrom'].iloc[3].removeprefix('chr')}:{var['exon_start'].iloc[3]:,}"
    cases = {"pKM": GENES[3:], "pkm ale": ["Pkm10"], MARKUP: [MARKUP], "g4": ["Pkm2"], var.index[3]: ["Pkm"]}
    for typed, expected in (cases | {place: ["Pkm"]}).items():
        assert "matching" in search(page, typed)
        assert sorted(genes(page, 0)) == sorted(genes(page, 1)) == sorted(genes(page, 2)) == sorted(expected)
    search(page, "Pkm2")
    assert "significant" in rows(page, 0)[0][-1]
    assert rows(page, 1)[0][-1] == "untested: no reads"
    for typed in (".*", "Actb", "chr9:1-2"):
        assert search(page, typed).startswith("Absent")
        assert not genes(page)


def test_a_hit_opens_its_picture(page, mdata):
    event = sp.get.results(mdata, "<i>test")["event"][0]
    page.click(f"{ROWS % 0}[0]")
    means, arcs = (page.value(f"document.querySelector('.hits .{part}').textContent") for part in ("means", "locus"))
    page.click(f"{ROWS % 0}[0]")
    assert page.value("document.querySelectorAll('.hits .picture').length") == 0
    assert page.value("document.querySelectorAll('#top .locus path').length") >= 8
    for row in sp.get.results(mdata, "<i>test", group=[MARKUP, LONG], events=event).itertuples():
        assert f"{row.group}{row.psi:.2f} ({row.psi_low:.2f}\u2013{row.psi_high:.2f}), {row.n_cells}" in means
        junction = mdata["splicing"].var.loc[event, "inclusion_junctions"].split(",")[0]
        reads = mdata["junctions"][:, junction].X.toarray()[mdata["splicing"].obs["group"] == row.group].sum()
        assert f"{reads:,}" in arcs.partition(row.group)[2]


def test_a_download_is_the_commands_table(page, mdata, tmp_path):
    page.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    page.click("document.querySelector('[data-name=\"kruskal.tsv\"]')")
    page.click("document.querySelector('[data-name]')")
    wait_for(lambda: len(list(tmp_path.glob("*.tsv"))) == 2)
    sp.io.write_table(sp.get.results(mdata, "kruskal"), tmp_path / "expected")
    assert (tmp_path / "kruskal.tsv").read_bytes() == (tmp_path / "expected").read_bytes()
    assert f"\t'{LONG}\t" in next(tmp_path.glob("*test.tsv")).read_text()


def test_nothing_is_cut_in_a_narrow_window_or_in_print(page, tmp_path):
    page.click(f"{ROWS % 0}[0]")
    for width in (360, 800, 900):
        resize(page, width)
        assert page.value("document.documentElement.scrollWidth") <= width
    page.click(f"{ROWS % 0}[0]")
    shown = rows(page)
    (tmp_path / "page.pdf").write_bytes(base64.b64decode(page.call("Page.printToPDF")["data"]))
    printed = "".join(sheet.extract_text() for sheet in pypdf.PdfReader(tmp_path / "page.pdf").pages)
    for row in shown:
        assert all("".join(text.split()) in "".join(printed.split()) for text in (row[6], row[7], row[8]))


def test_nothing_is_fetched(page):
    requested = [each["params"]["request"]["url"] for each in page.events if "request" in each.get("params", {})]
    assert [url for url in requested if not url.startswith("blob:")] == [page.value("location.href")]
    assert not [each for each in page.events if each.get("method") in ("Log.entryAdded", "Runtime.exceptionThrown")]
