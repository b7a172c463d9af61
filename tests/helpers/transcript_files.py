"""Made-up genes with known choices, and their counts as each tool writes them."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.io import mmwrite

FIRST, A, B, C, LAST = (100, 300), (1000, 1090), (2000, 2120), (3000, 3060), (5000, 5600)
# Each gene's transcripts on the plus strand. The genes of the minus strand are their mirrors.
SHAPES = {
    "skip": [[FIRST, A, B, LAST], [FIRST, B, LAST]],
    "exclusive": [[FIRST, A, C, LAST], [FIRST, B, C, LAST]],
    "donor": [[FIRST, A, LAST], [FIRST, (1000, 1120), LAST]],
    "promoter": [[FIRST, B, LAST], [A, B, LAST]],
    "tail": [[FIRST, A, LAST], [FIRST, A, (5000, 5200)]],
    "tandem": [[FIRST, A, B, C, LAST], [FIRST, B, C, LAST], [FIRST, A, C, LAST], [FIRST, C, LAST]],
    "alone": [[FIRST, A, LAST]],
}


def models(copies=1):
    """Return a row per transcript, with `exons` as a list and a CDS from base 200 to 5,100 of its gene."""
    rows = []
    for copy in range(copies):
        for strand, word in (("+", "plus"), ("-", "minus")):
            for shape, forms in SHAPES.items():
                origin, gene = 10_000 * (len(rows) + 1), f"{shape}_{word}{copy or ''}"

                def placed(span, origin=origin, strand=strand):
                    return tuple(sorted(origin + (base if strand == "+" else 6000 - base) for base in span))

                for number, exons in enumerate(forms, 1):
                    rows.append((f"{gene}_t{number}", gene, strand, sorted(map(placed, exons)), placed((200, 5100))))
    return pd.DataFrame(rows, columns=["transcript_id", "gene_id", "strand", "exons", "cds"]).set_index("transcript_id")


def write_gtf(path, table, header=""):
    lines = [header] if header else []
    for name, (gene, strand, exons, (low, high)) in table[["gene_id", "strand", "exons", "cds"]].iterrows():
        coding = [(max(start, low), min(end, high)) for start, end in exons]
        for feature, spans in (("exon", exons), ("CDS", coding)):
            ids = f'gene_id "{gene}"; transcript_id "{name}";'
            lines += [f"chr1\ttoy\t{feature}\t{start}\t{end}\t.\t{strand}\t.\t{ids}" for start, end in spans]
    return write(path, "\n".join(lines))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")
    return path


def cells_of(table, n_cells=60, seed=0, mean=2.0, fold=1):
    """Draw counts. In the second of two groups, each gene's first transcript is `fold` times as common."""
    rng = np.random.default_rng(seed)
    group = np.arange(n_cells) >= n_cells // 2
    means = mean * np.where(np.outer(group, table.index.str.endswith("_t1")), fold, 1)
    barcodes = ["".join(bases) for bases in rng.choice(list("ACGT"), (n_cells, 16))]
    obs = pd.DataFrame({"group": pd.Categorical(np.where(group, "b", "a"))}, barcodes)
    return AnnData(rng.poisson(means), obs=obs, var=table[["gene_id"]].rename_axis(None))


def write_mtx(path, values, features, barcodes):
    """Write a matrix, and the two lists of lines in `features` and `barcodes`, which map a file's name to them."""
    for name, lines in (features | barcodes).items():
        write(path.parent / name, "\n".join(lines))
    mmwrite(path, sparse.coo_matrix(values), symmetry="general")


def write_as(tool, folder, adata, table):
    """Write a tool's files, and tell whether they hold the models."""
    folder.mkdir(parents=True, exist_ok=True)
    values, cells, ids, genes = adata.X, list(adata.obs_names), list(adata.var_names), list(adata.var["gene_id"])
    wide = adata.to_df().T
    long = wide.rename_axis("feature_id").reset_index().melt("feature_id", var_name="group_id", value_name="count")
    match tool:
        case "isoquant":
            stem, command = "S.discovered_transcript_grouped_barcode_counts", "# Command line: isoquant --mode tenX_v3"
            write_mtx(
                folder / f"{stem}.matrix.mtx",
                1.0 * values.T,
                {f"{stem}.features.tsv": [f"{id}\t{id}" for id in ids]},
                {f"{stem}.barcodes.tsv": cells},
            )
            (0 * wide).rename_axis("gene_id").to_csv(folder / "S.transcript_grouped_barcode_counts.tsv", sep="\t")
            write_gtf(folder / "S.transcript_models.gtf", table, f"# S IsoQuant generated GTF\n{command}")
        case "isoquant linear":
            long.loc[len(long)] = ids[0], "NA", 7
            long.to_csv(folder / "S.discovered_transcript_grouped_tag_CB_counts.linear.tsv", sep="\t", index=False)
            write_gtf(folder / "S.transcript_models.gtf", table)
        case "isoquant 3":
            wide.loc["__no_feature"] = 3
            wide.rename_axis("#feature_id").to_csv(folder / "S.transcript_model_grouped_counts.tsv", sep="\t")
            write_gtf(folder / "S.transcript_models.gtf", table)
        case "flames":
            adata.var.join(wide).rename_axis("transcript_id").to_csv(folder / "transcript_count.csv.gz")
            lines = [f"chr1\tFLAMES\tgene\t1\t9\t.\t+\t.\tID=gene:{gene};gene_id={gene}" for gene in set(genes)]
            for name, row in table.iterrows():
                about = f"ID=transcript:{name};transcript_id={name};Parent=gene:{row.gene_id}"
                lines.append(
                    f"chr1\tFLAMES\ttranscript\t{row.exons[0][0]}\t{row.exons[-1][1]}\t.\t{row.strand}\t.\t{about}"
                )
                lines += [
                    f"chr1\tFLAMES\texon\t{a}\t{b}\t.\t{row.strand}\t.\tParent=transcript:{name}" for a, b in row.exons
                ]
            write(folder / "isoform_annotated.gff3", "\n".join(lines))
        case "oarfish":
            write_mtx(folder / "S.count.mtx", 1.0 * values, {"S.features.txt": ids}, {"S.barcodes.txt": cells})
        case "wf-single-cell":
            rows = [f"unknown_{at:05}\t{id}\tGene Expression" for at, id in enumerate(ids)]
            for kind, own in (("raw", values), ("processed", np.log1p(values))):
                path = folder / f"S.transcript_{kind}_feature_bc_matrix/matrix.mtx"
                write_mtx(path, own.T, {"features.tsv": rows}, {"barcodes.tsv": cells})
            write_gtf(folder / "S.transcriptome.gff", table.rename(index=lambda name: f"chr1.stringtie.{name}"))
        case "bambu":
            rows = [f"{id}\t{gene}" for id, gene in zip(ids, genes, strict=True)]
            listed = ["id\tsampleName\tBarcode", *(f"{cell}\tS\t{cell}" for cell in cells)]
            write_mtx(
                folder / "S_counts_transcript.mtx", values.T, {"txANDgenes.tsv": rows}, {"S_sampleData.tsv": listed}
            )
            write_mtx(
                folder / "S_EM_counts_transcript.mtx", values[:2].T, {}, {"S_EM_sampleData.tsv": ["id", "0", "1"]}
            )
            write_gtf(folder / "S_extendedAnnotations.gtf", table)
        case "pigeon" | "pigeon with colons":
            form = "{0}\t{1}" if tool == "pigeon" else "{0}:{1}\t{0}:{1}"
            rows = list(map(form.format, ids, genes, strict=True))
            write_mtx(folder / "isoforms_seurat/matrix.mtx", values.T, {"genes.tsv": rows}, {"barcodes.tsv": cells})
            write_gtf(folder / "collapsed.gff", table)
        case "sicelore":
            described = pd.DataFrame({"geneId": genes, "transcriptId": ids, "nbExons": 3}, ids)
            described.join(wide).to_csv(folder / "S_isomatrix.txt", sep="\t", index=False)
        case "lr-kallisto":
            barcodes = {"../counts_unfiltered/cells_x_tcc.barcodes.txt": cells}
            write_mtx(
                folder / "quant_unfiltered/matrix.abundance.mtx", 1.0 * values, {"transcripts.txt": ids}, barcodes
            )
        case "salmon":
            for cell in cells:
                quant = pd.DataFrame({"Name": ids, "Length": 900, "TPM": 0.5, "NumReads": wide[cell].to_numpy()})
                write(folder / cell / "quant.sf", quant.to_csv(sep="\t", index=False))
        case "h5ad":
            adata.write_h5ad(folder / "counts.h5ad")
    return tool.startswith(("isoquant", "flames", "bambu", "pigeon"))
