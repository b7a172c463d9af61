"""Where each platform's reads name their cell and their molecule."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scsplice._core.messages import logger, some
from scsplice.io._junctions.bam.alignments import NAME
from scsplice.io._junctions.bam.files import Bam

AUTO, READ_GROUP = "auto", "RG"


class Platform(NamedTuple):
    """`cell` and `umi` are tags, patterns whose group is taken from the read's name, or None."""

    name: str
    cell: str | None
    umi: str | None
    droplets: bool = True  # Then most barcodes are no cells, and a read without a UMI is a faulty one.
    no_cell: str = "-"
    is_corrected: bool = True


# The first that fits is taken. Order matters: Cell Ranger also writes CR and UR, and its sample index in BC.
PLATFORMS = (
    Platform("Cell Ranger or STARsolo", "CB", "UB"),
    Platform("PacBio", "CB", "XM"),
    Platform("Parse", "CB", "pN"),
    Platform("BD Rhapsody", "CB", "MA", no_cell="0"),
    Platform("BD Rhapsody", "CB", "MR", no_cell="0", is_corrected=False),
    Platform("STARsolo without counting", "CB", "UR", is_corrected=False),
    Platform("the SAM standard", "CB", "RX"),
    Platform("Drop-seq", "XC", "XM"),
    Platform("STARsolo without sorting", "CR", "UR", is_corrected=False),
    Platform("zUMIs", "BC", "UB", droplets=False),
    Platform("SiCeLoRe", "BC", "U8"),
    Platform("barcodes without UMIs", "CB", None),
    Platform("barcodes without UMIs", "XC", None),
    Platform("Flexiplex or BLAZE", r"^([ACGTN]{8,})[_-][ACGTN]{6,}[#-]", r"^[ACGTN]{8,}[_-]([ACGTN]{6,})[#-]"),
    Platform("UMI-tools", r"_([ACGTN]{6,})_[ACGTN]{4,}$", r"_[ACGTN]{6,}_([ACGTN]{4,})$"),
    Platform("umis", r":CELL_([^:]+)", r":UMI_([ACGTN]+)"),
    Platform("barcodes without UMIs", "CR", None, is_corrected=False),
    Platform("plates with UMIs", None, "UB", droplets=False),
    Platform("plates", None, None, droplets=False),
)
_NO_UMIS = ("CB", "CR", "XC", "BC", "BX", READ_GROUP)  # Cells' barcodes and sample indexes, raw or corrected
_NO_CELLS = ("UB", "UR", "UX", "MR", "OX", READ_GROUP)  # UMIs
_SEQUENCE = r"[ACGTN]{6,}(?:[-_+][ACGTN]+)*"
_MOST_OF_ONE_VALUE = 0.8  # A sample's index varies only by sequencing errors.
_FEWEST_INTERNAL = 0.05


def is_tag(source: str) -> bool:
    """Tell a tag from a pattern."""
    return len(source) == 2


def choose_platform(bams: Sequence[Bam], cell_tag: str | None, umi_tag: str | None) -> Platform:
    """Fill in what is ``"auto"``, and refuse reads that seem to carry a barcode or a UMI in an unknown place."""
    for option, given in (("cell_tag", cell_tag), ("umi_tag", umi_tag)):
        _check_source(option, given)
    reads = [read for bam in bams for read in bam.reads]
    tags = {None, *(tag for read in reads for tag in read)}

    def has(source: str | None) -> bool:
        if source is None or is_tag(source):
            return source in tags
        return 2 * sum(bool(re.search(source, read[NAME])) for read in reads[:100]) > len(reads[:100])

    fitting = [row for row in PLATFORMS if has(row.cell) and has(row.umi)]
    found = fitting[0]
    if cell_tag not in (AUTO, found.cell):
        own = [row for row in fitting if row.cell == cell_tag and row.umi]
        other = found._replace(name="your choice", cell=cell_tag, droplets=cell_tag not in (None, READ_GROUP))
        found = own[0] if own else other._replace(is_corrected=True)
    if umi_tag != AUTO:
        found = found._replace(umi=umi_tag)
    if cell_tag == AUTO and found.cell is None and any(_groups_are_cells(bam, len(bams)) for bam in bams):
        found = found._replace(name="a read group for each cell", cell=READ_GROUP)
    if cell_tag == AUTO and found.cell is None:
        _refuse_unknown(bams, "cell_tag", "cell barcodes", [found.umi, *_NO_CELLS], also_umis=not found.umi)
    if umi_tag == AUTO and found.umi is None:
        _refuse_unknown(bams, "umi_tag", "UMIs", [found.cell, *_NO_UMIS])
    if umi_tag == AUTO and found.umi and is_tag(found.umi) and not found.droplets:
        n_internal = sum(not read.get(found.umi) for read in reads)
        if n_internal > _FEWEST_INTERNAL * len(reads):
            # Collapsing only the reads near the 5' end would favour the isoform whose junctions lie further in.
            logger.info(
                f"{n_internal / len(reads):.0%} of the first reads have no UMI, like Smart-seq3's internal reads, so "
                f"all are counted as reads. `umi_tag={found.umi!r}` counts only the molecules with a UMI."
            )
            found = found._replace(umi=None)
    return found


def _check_source(option: str, given: str | None) -> None:
    try:
        is_valid = given in (None, AUTO) or is_tag(str(given)) or re.compile(str(given)).groups == 1
    except re.error:
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"`{option}={given!r}` is no tag. A tag has two characters, such as 'CB'. For a part of the read's name, "
            "give a regular expression with one group, such as '^([ACGT]+)_'."
        )


def read_groups(bam: Bam) -> dict[str, str]:
    """Return each read group's sample, or its own id if it names none."""
    lines = (line.split("\t")[1:] for line in bam.header.splitlines() if line.startswith("@RG"))
    groups = [{field[:2]: field[3:] for field in line} for line in lines]
    listed = {group["ID"]: group.get("SM", group["ID"]) for group in groups if "ID" in group}
    return listed or {read[READ_GROUP]: read[READ_GROUP] for read in bam.reads if READ_GROUP in read}


def _groups_are_cells(bam: Bam, n_files: int) -> bool:
    """Tell whether a file's read groups are cells, rather than the lanes of one."""
    groups = read_groups(bam)
    is_plate = bool(re.search(r"--soloType\s+SmartSeq", bam.header))
    samples = {re.sub(r"(?i)(^|[._-])(L|lane_?)\d+$", "", sample) for sample in groups.values()}
    if len(samples) < 2:
        return is_plate and any(READ_GROUP in read for read in bam.reads)
    if bam.reads and not any(READ_GROUP in read for read in bam.reads):
        raise ValueError(
            f"{bam.path} joins the read groups {some(groups, 3)}, but its reads do not say which they belong to. "
            "Align with RG among `--outSAMattributes`; or, if the file is one cell, pass `cell_tag=None`."
        )
    if not is_plate and n_files > 1 and all(name == sample for name, sample in groups.items()):
        raise ValueError(
            f"{bam.path} has the read groups {some(groups, 3)}. If those are cells, pass `cell_tag='RG'`; "
            "if each file is one cell, pass `cell_tag=None`."
        )
    return True


def _refuse_unknown(
    bams: Sequence[Bam], option: str, what: str, known: Sequence[str | None], *, also_umis: bool = False
) -> None:
    for bam in bams:
        for source, values in _sequences(bam.reads, known).items():
            counts = Counter(values)
            if 2 * len(values) > len(bam.reads) and max(counts.values()) < _MOST_OF_ONE_VALUE * len(values):
                place = "names hold" if source == NAME else f"tag {source} holds"
                choice = "a regular expression whose group picks them" if source == NAME else repr(source)
                other = " If they are UMIs, pass that as `umi_tag`." if also_umis else ""
                raise ValueError(
                    f"{bam.path} is of no known platform: its reads' {place} {some(counts, 3)}, which look like "
                    f"{what}. If they are, pass {choice} as `{option}`.{other} To ignore them, pass `{option}=None`."
                )


def _sequences(reads: Sequence[Mapping[str, str]], known: Sequence[str | None]) -> dict[str, list[str]]:
    """List the stretches of bases in each tag that is not `known`, and in the names."""
    patterns = [source for source in known if source and not is_tag(source)]
    in_name, in_tag = re.compile(rf"(?<![A-Za-z0-9]){_SEQUENCE}(?![A-Za-z0-9])"), re.compile(rf"{_SEQUENCE}(-\d+)?$")
    found: dict[str, list[str]] = {}
    for read in reads:
        name, used = read[NAME], [read[tag] for tag in known if tag and tag in read]
        used += [match[1] for pattern in patterns if (match := re.search(pattern, name))]
        for value in filter(in_tag.match, used):
            name = name.replace(value.removesuffix("-1"), "")
        values = {tag: value for tag, value in read.items() if tag != NAME and in_tag.match(value)}
        for source, value in (values | {NAME: " ".join(in_name.findall(name))}).items():
            if value and source not in known and value not in used:
                found.setdefault(source, []).append(value)
    return found
