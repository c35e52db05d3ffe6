"""Assigning the frames of entry and exit animations to the steady tracks that they belong to.

A pop, slide, wipe or blur changes a line in every frame, so each of its frames is a track of its own.
Steady tracks absorb adjacent ones, most similar first, which splits each run at its weakest link.
"""

from collections.abc import Iterator
from dataclasses import replace

from unburn.tracking.glyph_comparison import compute_affinity
from unburn.tracking.track import Direction, Track

_MAX_FRAME_GAP = 2  # a frame in which the detector missed the line is bridged
_MAX_SHIFT_THICKNESSES = 3.0, 0.5  # horizontal and vertical gap between the boxes of consecutive frames


def _iter_links(track: Track, transients: list[Track]) -> Iterator[tuple[float, Track, Track, Direction]]:
    direction: Direction
    for direction in 1, -1:
        inward: Direction = -1 if direction > 0 else 1
        line = track.ends[direction].line
        search_box = line.box.pad(*(factor * line.thickness for factor in _MAX_SHIFT_THICKNESSES))
        for transient in transients:
            gap = (transient.get_end_index(inward) - track.get_end_index(direction)) * direction
            other = transient.ends[inward].line
            if 0 < gap <= _MAX_FRAME_GAP and search_box.intersect(other.box).area:
                overlap = line.box.intersection_over_smaller(other.box)
                yield (compute_affinity(other, line) + overlap / 2) / gap, track, transient, direction


def _absorb_track(track: Track, transient: Track, direction: Direction) -> None:
    for segment in transient.segments if direction > 0 else reversed(transient.segments):
        adjacent = track.get_end_segment(direction)
        times = (adjacent.end, segment.end) if direction > 0 else (segment.start, adjacent.start)
        track.add_segment(replace(segment, start=times[0], end=times[1], is_dynamic=True), direction)
    track.ends[direction] = transient.ends[direction]


def absorb_transients(steady_tracks: list[Track], transients: list[Track]) -> list[Track]:
    """Merge `transients` into `steady_tracks`, in place. Returns the tracks formed by those left over."""
    remaining, owners, new_tracks = list(transients), list(steady_tracks), []
    while remaining:
        links = [link for owner in owners for link in _iter_links(owner, remaining)]
        if links:
            _, owner, transient, direction = max(links, key=lambda link: link[0])
            _absorb_track(owner, transient, direction)
        else:
            transient = max(remaining, key=lambda track: track.scores.core + track.scores.overlay)
            new_tracks.append(transient)
            owners = [transient]
        remaining.remove(transient)
    return new_tracks
