"""Write bigWig files, on the Pythons that pybigtools supports."""

import sys

HAS_BIGWIG, REASON = sys.version_info < (3, 14), "pybigtools does not install on this Python"


def write_bigwig(path, sizes, entries):
    import pybigtools

    pybigtools.open(str(path), "w").write(sizes, entries)
