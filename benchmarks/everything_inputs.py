"""The inputs of `everything.py` at one size, each made when it is first needed."""

import itertools
from functools import cached_property

import features
import numpy as np
import pandas as pd
import readers
from anndata import AnnData
from everything_cases import CASES, function
from harness import SHARED, table_of

import scsplice as sp

# Steps that cases need first and that are not cases themselves.
STEPS = {
    "anchor": lambda data: sp.tl.modality(data, "group", method="anchor"),
    "pooled_anchor": lambda data: sp.tl.modality(data, method="anchor"),
}


def suppa_id(number):
    at = 1000 * number
    return f"G{number};SE:1:{at + 100}-{at + 200}:{at + 300}-{at + 400}:+"


class Inputs:
    """`n_cells` simulated cells, and for the annotators as many events on a random genome."""

    def __init__(self, folder, n_cells, n_genes, rng, lazy=False):
        self.folder, self.n_cells, self.n_genes, self.rng = folder, n_cells, n_genes, rng
        self.shares = rng.uniform(0.05, 0.95, n_cells)
        self._numbers, self._made, self._is_lazy = itertools.count(), {}, lazy

    def new_path(self, suffix=""):
        return self.folder / f"{self.n_cells}_{next(self._numbers)}{suffix}"

    def _once(self, key, make):
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _after(self, data, steps):
        """Return a fresh copy, so that no call profits from what an earlier one stored."""

        def make():
            changed = data.copy()
            for step in steps:
                if step in STEPS:
                    STEPS[step](changed)
                else:
                    arguments, options = CASES[step](self)
                    function(step)(changed, *arguments[1:], **options)
            return changed

        return (self._once((id(data), steps), make) if steps else data).copy()

    def cells(self, *steps):
        data = self._once("lazy", lambda: sp.io.read_lazy(self.store)) if self._is_lazy else self.simulated
        return self._after(data, steps)

    def genes(self, *steps):
        return self._after(self._genes[0], steps)

    def gene_file(self, name):
        return self._genes[1] / name if "." in name else SHARED / "formats" / "seq" / name

    def result(self, name):
        def make():
            arguments, options = CASES[name](self)
            return function(name)(*arguments, **options)

        return self._once(name, make)

    def table(self, name):
        def make():
            tables = {
                "cells": lambda: self.splicing.obs[["group", "pseudotime"]],
                "events": lambda: pd.DataFrame({"event_id": map(suppa_id, range(10 * self.n_cells))}),
                "junctions": lambda: table_of(self.simulated["junctions"]).T,
                "psi": lambda: self.psi.T,
                "transcripts": lambda: self.transcripts.var.join(table_of(self.transcripts).T),
            }
            tables[name]().to_csv(path := self.new_path(".tsv"), sep="\t")
            return path

        return self._once(name, make)

    @cached_property
    def simulated(self):
        mdata = sp.sim.simulate(
            n_cells=self.n_cells, n_genes=self.n_genes, trajectory=True, delta_psi=0.5, rng=self.rng
        )
        adata = mdata["splicing"]
        time = adata.obs["pseudotime"].to_numpy()
        adata.obs["group"] = pd.qcut(time, 2, labels=["0", "1"]).as_unordered()
        adata.obs["donor"] = pd.Categorical(self.rng.integers(6, size=self.n_cells).astype(str))
        places = time[:, None] + self.rng.normal(0, 0.05, (self.n_cells, 10))
        mdata["rna"].obsm.update(X_pca=places, X_umap=places[:, :2].copy())
        adata.var[["charge_inclusion", "charge_exclusion"]] = self.rng.normal(0, 5, (adata.n_vars, 2))
        for holder in (mdata, mdata["rna"], mdata["junctions"]):
            if "group" in holder.obs:
                holder.obs["group"] = adata.obs["group"]
        return mdata

    @property
    def splicing(self):
        return self.simulated["splicing"]

    @cached_property
    def transcripts(self):
        """Four transcripts for each gene."""
        names = [f"T{number}" for number in range(4 * self.n_genes)]
        var = pd.DataFrame({"gene_id": [f"G{number // 4}" for number in range(len(names))]}, names)
        counts = self.rng.poisson(0.3, (self.n_cells, len(names)))
        return AnnData(counts, obs=self.splicing.obs[["group"]], var=var.rename_axis("transcript_id"))

    @cached_property
    def psi(self):
        return sp.get.psi(self.simulated)

    @cached_property
    def event(self):
        """The most variable of the twenty events that are seen in most cells."""
        return self.psi[self.psi.count().nlargest(20).index].var().idxmax()

    @cached_property
    def kinetics(self):
        values = self.rng.uniform(0.1, 0.9, (self.n_cells, 4))
        return pd.DataFrame(values, columns=["binary_share", "size", "frequency", "mean_reads"])

    @cached_property
    def star(self):
        sp.sim.write_star(self.simulated, folder := self.new_path())
        return folder

    @cached_property
    def solo(self):
        return readers.write_solo(self.new_path(), sp.io.read_star(self.star / "star")["junctions"])

    @cached_property
    def store(self):
        sp.io.write_lazy(self.simulated, path := self.new_path(".zarr"))
        return path

    @cached_property
    def bams(self):
        """Real files, since the simulator writes no alignments."""
        return readers.cycled([readers.write_bam(self.new_path(".bam"))], max(2, self.n_cells // 150))

    @cached_property
    def tpm(self):
        return table_of(self.simulated["rna"])

    @cached_property
    def rsem(self):
        """Files of 50,000 genes, for a tenth of the cells."""
        ids = [f"ENSG{gene:011}" for gene in range(50_000)]
        tpm = (self.rng.lognormal(3, 2, len(ids)) * (self.rng.random(len(ids)) < 0.15)).round(2)
        lengths = {"transcript_id(s)": "ENST00000373020,ENST00000494424", "length": 2206.0, "effective_length": 2012.43}
        table = pd.DataFrame({"gene_id": ids, **lengths, "expected_count": tpm, "TPM": tpm, "FPKM": tpm})
        table.to_csv(path := self.new_path(".genes.results"), sep="\t", index=False, float_format="%.2f")
        return readers.cycled([path], self.n_cells // 10)

    @cached_property
    def _genes(self):
        (folder := self.new_path()).mkdir()
        events = features.write_files(folder, self.n_cells, self.rng)
        return sp.io.from_psi(np.zeros((2, self.n_cells)), var=events), folder
