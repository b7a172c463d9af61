import pytest
from chromium import Browser
from plotted_cells import gene_cells

import scsplice as sp

MARKUP = "<b>x</b>"
GENES = [MARKUP, "</script><script>document.title='x'</script>", '"><img src=x>', "Pkm", "Pkm2", "Pkm10"]


@pytest.fixture(scope="module")
def mdata():
    mdata = gene_cells(groups=(MARKUP, "b"))
    mdata["splicing"].var["gene_name"] = GENES
    mdata["splicing"].obs[MARKUP] = mdata["splicing"].obs["group"]
    sp.tl.modality(mdata, MARKUP, method="anchor")
    sp.tl.kruskal(mdata, MARKUP, key_added="<i>test")
    return mdata


@pytest.fixture(scope="module")
def page(mdata, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    browser = Browser(tmp_path_factory.mktemp("profile"))
    try:
        sp.report(mdata, path, title=MARKUP, n_top=2)
        browser.open(path)
        yield browser
    finally:
        browser.close()


def visible_genes(page):
    rows = "[...document.querySelectorAll('.hits tbody tr')].filter((row) => row.offsetHeight)"
    return page.value(f"{rows}.map((row) => row.cells[0].textContent)")


def header(name):
    return f"[...document.querySelectorAll('.hits th')].find((th) => th.textContent === '{name}')"


def test_names_stay_text(page):
    assert sorted(visible_genes(page)) == sorted(GENES)
    assert page.value("document.title") == page.value("document.querySelector('h1').textContent") == MARKUP
    assert page.value("document.querySelector('#modalities td').textContent") == MARKUP
    assert page.value("document.querySelectorAll('b, i, table img').length") == 0
    assert page.value("document.scripts.length") == 1


def test_clicks_sort_by_value(page, mdata):
    by_pval = sp.get.results(mdata, "<i>test").sort_values("pval")["gene_name"].tolist()
    page.click(header("gene"))
    assert visible_genes(page)[-3:] == ["Pkm", "Pkm2", "Pkm10"]
    page.click(header("pval"))
    assert visible_genes(page) == by_pval
    page.click(header("pval"))
    assert visible_genes(page) == by_pval[::-1]


def test_typing_searches(page):
    page.click("document.querySelector('input')")
    for typed, expected in (("pKM", GENES[3:]), ("pkm ale", ["Pkm10"]), (MARKUP, [MARKUP]), (".*", []), (" ", GENES)):
        page.value("document.querySelector('input').select()")
        page.call("Input.insertText", text=typed)
        assert sorted(visible_genes(page)) == sorted(expected)


def test_pictures_load_and_nothing_is_fetched(page):
    assert page.value("[...document.images].map((image) => image.naturalWidth > 500)") == [True, True]
    requested = [each["params"]["request"]["url"] for each in page.events if "request" in each.get("params", {})]
    assert [url for url in requested if not url.startswith("data:")] == [page.value("location.href")]
    assert not [each for each in page.events if each.get("method") in ("Log.entryAdded", "Runtime.exceptionThrown")]
