import re

import pandas as pd
import pytest
from junction_cells import CASSETTE, cells_with, dense, introns_of, write_gtf

import scsplice as sp

HEADER = "ID\tGeneID\tgeneSymbol\tchr\tstrand\texonStart_0base\texonEnd\t"
HEADER += "upstreamES\tupstreamEE\tdownstreamES\tdownstreamEE\n"
ROW = '7\t"G"\t"g"\tchr1\t+\t300\t500\t0\t100\t800\t1000\n'


def rmats_isoforms(path):
    """Yield each row's type, place, and the exons of its inclusion and its exclusion."""
    kind = re.search("SE|MXE|A5SS|A3SS", path.name)[0]
    for row in pd.read_csv(path, sep="\t").head(300).to_numpy():
        exons = [(row[at] + 1, row[at + 1]) for at in range(5, 13 if kind == "MXE" else 11, 2)]
        if kind == "SE":
            pair = exons, exons[1:]
        else:
            one, other = exons[1::-1] if kind == "MXE" and row[4] == "-" else exons[:2]
            pair = [one, *exons[2:]], [other, *exons[2:]]
        yield kind, row[3], row[4], *pair


def suppa_isoforms(path):
    for name in pd.read_csv(path, sep="\t")["event_id"]:
        kind, chrom, *sites, strand = name.split(";")[1].split(":")
        n = list(map(int, re.split("[:-]", ":".join(sites))))
        left, right = (min(n) - 150, n[0]), (n[-1], max(n) + 150)
        pair = {
            "SE": lambda n=n, left=left, right=right: ([left, (n[1], n[2]), right], [left, right]),
            "MX": lambda n=n, left=left, right=right: ([left, (n[1], n[2]), right], [left, (n[5], n[6]), right]),
            "A5": lambda n=n, left=left, right=right: ([left, right], [(left[0], n[2]), right]),
            "A3": lambda n=n, left=left, right=right: ([left, (n[1], right[1])], [left, right]),
            "AF": lambda n=n, right=right: ([(n[0], n[1]), right], [(n[3], n[4]), right]),
            "AL": lambda n=n, left=left: ([left, (n[4], n[5])], [left, (n[1], n[2])]),
        }[kind]()
        yield {"MX": "MXE", "A5": "A5SS", "A3": "A3SS", "AF": "AFE", "AL": "ALE"}.get(kind, kind), chrom, strand, *pair


def definitions(var):
    return set(var[["type", "inclusion_junctions", "exclusion_junctions"]].itertuples(index=False, name=None))


def expected(rows):
    return {
        (kind, *(",".join(introns_of([("G", chrom, strand, exons)])) for exons in pair))
        for kind, chrom, strand, *pair in rows
    }


@pytest.mark.parametrize("folder", ["rmats/fromgtf", "rmats/turbo", "rmats/v3", "suppa"])
def test_tables_are_read_and_find_events_recovers_them_on_both_strands(shared, tmp_path, folder, caplog):
    folder = shared / "formats" / folder
    isoforms = suppa_isoforms if folder.name == "suppa" else rmats_isoforms
    rows = [row for path in sorted(folder.iterdir()) if "RI." not in path.name for row in isoforms(path)]
    assert expected(rows) <= definitions(sp.io.read_events(folder))
    n_retained = len(pd.read_csv(next(folder.glob("*RI.*")), sep="\t"))
    assert f"Left out {n_retained} intron retention" in caplog.text

    rows += [
        (kind, f"m{chrom}", "+-"[strand == "+"], *([(10**9 - b, 10**9 - a) for a, b in exons] for exons in pair))
        for kind, chrom, strand, *pair in rows
    ]
    transcripts = [(f"G{at}", row[1], row[2], exons) for at, row in enumerate(rows) for exons in row[3:]]
    mdata = cells_with(introns_of(transcripts))
    sp.pp.find_events(mdata, write_gtf(tmp_path / "rows.gtf", transcripts), method="outrigger")
    assert expected(rows) <= definitions(mdata["splicing"].var)


def test_suppas_minus_strand_ids(tmp_path):
    ids = ["A5:1:100-300:100-400:-", "A3:1:200-400:100-400:-", "AF:1:100-300:350:100-500:600:-"]
    pd.DataFrame({"event_id": [f"G;{name}" for name in [*ids, "AL:1:50:100-500:200:300-500:-"]]}).to_csv(
        tmp_path / "all.ioe", sep="\t"
    )
    assert definitions(sp.io.read_events(tmp_path / "all.ioe")) == {
        ("A5SS", "1:101-299:-", "1:101-399:-"),
        ("A3SS", "1:201-399:-", "1:101-399:-"),
        ("AFE", "1:101-499:-", "1:101-299:-"),
        ("ALE", "1:101-499:-", "1:301-499:-"),
    }


def test_miso_and_brie(shared):
    miso = sp.io.read_events(shared / "formats/miso")
    assert ("SE", "chr1:17056-17232:-,chr1:17743-17914:-", "chr1:17056-17914:-") in definitions(miso)
    assert set(miso["type"]) == {"SE", "MXE"}
    assert miso["gene_id"].isna().all()
    brie = sp.io.read_events(shared / "formats/brie/events.gff3.gz")
    assert (len(brie), brie["gene_name"].count()) == (50, 50)


def test_misos_other_shapes(tmp_path, caplog):
    isoforms = {
        "site": [[(1, 100), (101, 150), (400, 500)], [(1, 100), (400, 500)]],
        "last": [[(1, 100), (200, 300)], [(1, 100), (600, 700)]],
        "retained": [[(1, 500)], [(1, 100), (400, 500)]],
    }
    lines = []
    for name, pair in isoforms.items():
        for at, exons in enumerate(pair):
            lines.append(f"1\t.\tmRNA\t1\t700\t.\t+\t.\tID={name}.{at};Parent={name}\n")
            lines += [f"1\t.\texon\t{a}\t{b}\t.\t+\t.\tParent={name}.{at}\n" for a, b in exons]
    (tmp_path / "events.gff3").write_text("".join(lines))
    events = sp.io.read_events(tmp_path)
    assert definitions(events) == {("A5SS", "1:151-399:+", "1:101-399:+"), ("ALE", "1:101-599:+", "1:101-199:+")}
    assert "Left out 1 intron retention" in caplog.text


@pytest.mark.parametrize("text", [HEADER + ROW + ROW[:25], "a\tb\n1\t2\n", HEADER, ""])
def test_a_cut_or_wrong_file_is_named(tmp_path, text):
    (tmp_path / "SE.txt").write_text(text)
    with pytest.raises(ValueError, match=r"SE\.txt"):
        sp.io.read_events(tmp_path / "SE.txt")


def test_add_events_joins_those_present_and_keeps_unseen_ones(tmp_path):
    (tmp_path / "SE.txt").write_text(HEADER + ROW + ROW.replace("chr1", "chr2"))
    mdata = cells_with({name[3:]: reads for name, reads in introns_of(CASSETTE, [20, 1]).items()})
    sp.pp.find_events(mdata)
    sp.pp.add_events(mdata, tmp_path / "SE.txt", annotation=write_gtf(tmp_path / "genes.gtf", CASSETTE))
    assert dense(mdata, "inclusion") == [[40, 2], [0, 0]]
    assert mdata["splicing"].var["gene_name"].tolist() == ["g", "g"]
    assert mdata["junctions"].var["constitutive"].sum() == 2
    with pytest.raises(ValueError, match="genome assembly"):
        sp.pp.add_events(mdata, sp.io.read_events(tmp_path / "SE.txt").tail(1))


@pytest.mark.parametrize(
    "text",
    [
        "Table S2\n\nCHR,Strand,exonstart_0base,exonEnd,upstreamEE,downstreamES\nchr1,+,200,300,100,400\n",
        "event_id\nG1;SE:chr1:100-201:300-401:+\n",
    ],
    ids=["rMATS from a spreadsheet", "a bare list of SUPPA's ids"],
)
def test_event_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "events.txt").write_text(text)
    (tmp_path / "none.txt").write_text("ID\tchr\tstrand\n")
    events = sp.io.read_events([tmp_path / "events.txt", tmp_path / "none.txt"])
    assert list(events.index) == ["SE:chr1:201-300:+:-100:199"]
