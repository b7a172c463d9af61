"""Options that hold for a whole Python process."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import pooch


@dataclass(slots=True)
class Settings:
    """Options for all functions; change them as in ``sp.settings.n_jobs = 4``.

    Attributes
    ----------
    n_jobs
        Threads to work with. Results do not depend on it.
    block_size
        Stored counts that one thread handles at a time. Results do not depend on it.
    max_dense_size
        Most cells x events entries, of 8 bytes each, that a dense Psi matrix may have.
    progress
        Whether work that lasts over two seconds shows a progress bar, in a terminal or a notebook.
    dataset_dir
        Where :mod:`scsplice.datasets` keeps downloads. The variable ``SCSPLICE_DATA_DIR`` sets it too.
    """

    n_jobs: int = os.process_cpu_count() or 1
    block_size: int = 700_000
    max_dense_size: int = 250_000_000
    progress: bool = True
    dataset_dir: Path = field(
        default_factory=lambda: Path(os.environ.get("SCSPLICE_DATA_DIR", pooch.os_cache("scsplice")))
    )


settings = Settings()
