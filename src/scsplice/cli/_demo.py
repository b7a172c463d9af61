"""``scsplice demo``: the whole workflow on a simulated differentiation."""

from argparse import Namespace

import scsplice as sp
from scsplice._core import keys
from scsplice._core.messages import logger
from scsplice.cli._arguments import build_parser
from scsplice.cli._assistant import Mapper
from scsplice.cli._output import staged
from scsplice.cli._run import print_summary, write_results

_INPUT = "input"


def demo(options: Namespace, mapper: Mapper) -> None:
    """Simulate cells, write them as files, analyse those, and say how many planted exons were found."""
    about = {"version": sp.__version__, "command": "demo"}
    with staged(options.out, [], about) as folder:
        logger.info("Simulating a differentiation ...")
        simulated = sp.sim.simulate(n_cells=300, n_genes=900, n_groups=3, trajectory=True, delta_psi=0.4, rng=0)
        files = folder / _INPUT
        sp.sim.write_star(simulated, files)
        arguments = [
            *("run", files / "star", "--gtf", files / "genes.gtf", "--expression", files / "tpm.tsv"),
            *("--cells", files / "cells.tsv", "--groupby", "group", "--pseudotime", "pseudotime", "--out", folder),
        ]
        outcome = write_results(build_parser().parse_args(list(map(str, arguments))), folder, mapper)
    print_summary(outcome, options.out)
    truth = simulated[keys.SPLICING].var
    trend = next(each for each in outcome.findings if each.key == "trend")
    planted, found = set(truth.index[truth["changed"]]), set(trend.hits("event")["event"])
    print(
        f"Found {len(found & planted)} of {len(planted)} planted exons by their trend along pseudotime, "
        f"and {len(found - planted)} that were not planted."
    )
