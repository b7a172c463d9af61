"""Published datasets, downloaded on first use."""

from scsplice.datasets._published import chen2016, lebrigand2020, song2017

__all__ = ["chen2016", "lebrigand2020", "song2017"]
