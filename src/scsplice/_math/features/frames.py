"""Splice a form into a coding transcript, and follow its reading frame to the first stop.

Coordinates are closed and rise along the transcript: those of the minus strand are negated. An offset counts the
transcript's bases before a position.
"""

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

Span = tuple[int, int]
STOPS = ("TAA", "TAG", "TGA")
KEPT, SHIFTED, UNTRANSLATED = "kept", "shifted", "untranslated"
STOP_GAINED, STOP_LOST, START_LOST = "stop gained", "stop lost", "start lost"
_BEYOND_STOP = 50  # A junction more than these bases after the stop triggers decay (Nagy and Maquat 1998).
_SURELY_STOPS = 150  # Nine in ten random stretches of these bases have a stop in a given frame.


class Transcript(NamedTuple):
    """A transcript, with the first and last base of its annotated coding sequence."""

    start: int
    end: int
    introns: tuple[Span, ...]
    first_coding: int
    last_coding: int

    def has(self, base: int) -> bool:
        """Tell whether a base is in an exon."""
        return self.start <= base <= self.end and not any(first <= base <= last for first, last in self.introns)

    def offset(self, base: int) -> int:
        """Count the bases before one that is in an exon."""
        return base - self.start - sum(last - first + 1 for first, last in self.introns if last < base)

    def exons(self) -> list[Span]:
        """List the exons."""
        starts = [self.start, *(last + 1 for _, last in self.introns)]
        return list(zip(starts, [*(first - 1 for first, _ in self.introns), self.end], strict=True))

    def coding_length(self) -> int:
        """Count the bases from the first coding one to the last."""
        return self.offset(self.last_coding) - self.offset(self.first_coding) + 1

    def safe_from(self) -> int:
        """Return the offset from which a stop codon no longer triggers decay."""
        return self.offset(self.introns[-1][1] + 1) - _BEYOND_STOP - 3 if self.introns else 0

    def is_decayed(self) -> bool:
        """Tell whether the annotated stop triggers decay."""
        return self.offset(self.last_coding) + 1 < self.safe_from()


class Form(NamedTuple):
    """The `introns` that a form has within a `span`. A transcript takes it if both `anchors` are in its exons.

    A form without anchors is a whole transcript.
    """

    introns: tuple[Span, ...]
    span: Span
    anchors: Span | None

    def within(self, host: Transcript) -> Transcript | None:
        """Return a transcript spliced in this form, or None where it cannot be."""
        if self.anchors is None:
            return host._replace(start=self.span[0], end=self.span[1], introns=self.introns)
        if not all(map(host.has, self.anchors)):
            return None
        others = [each for each in host.introns if each[1] < self.span[0] or each[0] > self.span[1]]
        return host._replace(introns=tuple(sorted([*others, *self.introns])))

    def is_in(self, host: Transcript) -> bool:
        """Tell whether a transcript has this form already."""
        return (spliced := self.within(host)) is not None and spliced.introns == host.introns


class Reading(NamedTuple):
    """What a form does to the frame, and whether it triggers decay. None is unknown."""

    frame: str | None = None
    is_decayed: bool | None = None


def first_change(host: Transcript, spliced: Transcript) -> int | None:
    """Return the offset in `spliced` from which its coding bases differ from the host's, if they do."""
    own, other = ([each for each in one.introns if each[0] > host.first_coding] for one in (host, spliced))
    differing = next((pair for pair in zip_longest(own, other) if pair[0] != pair[1]), ())
    base = min([spliced.end + 1, *(intron[0] for intron in differing if intron)])
    if base > host.last_coding or not spliced.has(host.first_coding):
        return None
    return spliced.offset(base - 1) + 1


def read(host: Transcript, spliced: Transcript, bases: str | None, known_ends: Iterable[int]) -> Reading:
    """Translate from the host's start. Without the `bases`, stops are known only from annotated last coding bases."""
    if not spliced.has(host.first_coding):
        return Reading(START_LOST)
    if (change := first_change(host, spliced)) is None:
        return Reading(KEPT, spliced.is_decayed())
    # The frame is taken from the stop, since an annotated start may be cut short.
    start = spliced.offset(host.first_coding) + host.coding_length() % 3
    if not spliced.has(host.last_coding):
        frame = STOP_LOST
    else:
        frame = SHIFTED if (spliced.coding_length() - host.coding_length()) % 3 else KEPT
    if bases is None:
        ends = (spliced.offset(end) + 1 for end in known_ends if spliced.has(end))
        stop = min((at for at in ends if at >= change - 2 and (at - start) % 3 == 0), default=None)
    else:
        # Earlier codons are the host's own, among which TGA is selenocysteine.
        codons = range(max(start, change - (change - start) % 3), len(bases) - 2, 3)
        stop = next((at for at in codons if bases[at : at + 3] in STOPS), None)
    # GFF3 files count the stop as coding.
    if frame == KEPT and stop is not None and stop < spliced.offset(host.last_coding) - 2:
        frame = STOP_GAINED
    is_decayed = None if stop is None else stop < spliced.safe_from()
    if bases is None and not is_decayed:
        is_decayed = _without_sequence(host, spliced, frame, spliced.safe_from() - change, is_decayed)
    return Reading(frame, is_decayed)


def _without_sequence(host: Transcript, spliced: Transcript, frame: str, room: int, so_far: bool | None) -> bool | None:
    """Judge decay where unread codons may hold a stop. `room` is the bases in which a stop would trigger it."""
    if room <= 0:
        return False
    if frame != KEPT:
        return so_far if so_far is not None or room < _SURELY_STOPS else True
    coding = [(max(a, host.first_coding), min(b, host.last_coding)) for a, b in spliced.exons()]
    is_old = all(any(c <= a and b <= d for c, d in host.exons()) for a, b in coding if a <= b)
    return False if is_old else None
