"""Converts a finished track to a text instance in displayed pixels, and to an image for recognition."""

from dataclasses import replace

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, compute_mean_and_std, dilate_mask, to_rgb, to_uint8
from unburn.overlays import TimedBox
from unburn.text_instances import PROFILE_LENGTH, LineImage, TextInstance, TrackFeatures
from unburn.tracking.track import Segment, Track

_BOX_MARGIN = 0.14  # of the thickness, plus one pixel, for the outline
_MAX_STATIC_SHIFT = 0.15  # of the thickness, plus one pixel
_MIN_STATIC_SECONDS = 0.1


def _scale_box(box: Box, source: Box, target: Box) -> Box:
    return (
        box.intersect(source)
        .scale(target.width / source.width, target.height / source.height)
        .intersect(target)
    )


def create_line_image(track: Track) -> LineImage:
    """Return the mean of the frames that matched the track's best detection."""
    line, (mean, temporal_std) = track.line, compute_mean_and_std(track.best_appearance.samples)
    detection, glyphs = line.source_line, line.source_glyphs
    box = detection.box.relative_to(glyphs.roi)
    return LineImage(
        mean,
        temporal_std,
        glyphs.values,
        box,
        detection.size,
        detection.angle_degrees,
        detection.is_vertical and line.is_vertical,
    )


def _join_segments(segments: list[Segment], tolerance: float) -> list[Segment]:
    """Join consecutive segments that differ only by the detector's noise."""
    joined, anchor = [replace(segments[0])], segments[0].box
    for segment in segments[1:]:
        last, is_near = joined[-1], np.abs(np.subtract(anchor, segment.box)).max() <= tolerance
        if is_near and segment.is_dynamic == last.is_dynamic and segment.recolored_position is None:
            last.end, last.box = segment.end, Box.from_union([last.box, segment.box])
        else:
            joined.append(replace(segment))
            anchor = segment.box
    return joined


def _measure_color(image: LineImage) -> str:
    glyph_pixels: Array = image.pixels[image.glyphs >= 0.8 * image.glyphs.max()]
    return "#" + to_uint8(to_rgb(np.median(glyph_pixels, 0)[None, None])).tobytes().hex()


def _measure_contrast(image: LineImage) -> float:
    """Return the mean luma difference between the glyphs and the pixels that border them."""
    luma, mask = image.pixels[..., 0], image.glyphs >= 0.6 * image.glyphs.max()
    border = dilate_mask(mask, 2) & (image.glyphs < 0.2)
    return float(np.abs(luma[border] - np.median(luma[mask])).mean()) if border.any() else 0.0


def summarize_track(track: Track, image: LineImage, display_bounds: Box) -> TextInstance:
    line, scores, duration = track.line, track.scores, track.end - track.start
    # A translation found by template search is exact, and so is never treated as noise.
    has_moved = any(end.offset != (0, 0) for end in track.ends.values())
    segments = _join_segments(
        list(track.segments), 0 if has_moved else _MAX_STATIC_SHIFT * line.thickness + 1
    )
    margin = _BOX_MARGIN * line.thickness + 1
    timed_boxes = [
        TimedBox(
            s.start, s.end, _scale_box(s.box.pad(margin), track.analysis_bounds, display_bounds), s.is_dynamic
        )
        for s in segments
    ]
    features = TrackFeatures(
        core_logit=scores.core,
        overlay_logit=scores.overlay,
        mark_logit=scores.mark,
        title_logit=scores.title,
        graphic_logit=scores.graphic,
        surround_change=scores.surround_change,
        max_frame_change=track.max_frame_change,
        entry_opacity=track.ends[-1].outside_opacity,
        exit_opacity=track.ends[1].outside_opacity,
        entry_change=track.ends[-1].outside_change,
        exit_change=track.ends[1].outside_change,
        moving_time_fraction=sum(
            s.duration for s in segments if s.duration < min(_MIN_STATIC_SECONDS, duration)
        )
        / max(duration, 1e-6),
        detection_count=track.detection_count,
        scene_line_count=track.scene_line_count,
        angle_degrees=line.source_line.angle_degrees,
        confirmed_fraction=scores.is_confirmed,
        occlusion_probability=scores.occlusion_probability,
        contrast=_measure_contrast(image),
    )
    glyphs = line.glyphs.crop_to(line.box)
    profile = cv2.resize(
        glyphs.T if line.is_vertical else glyphs, (PROFILE_LENGTH, 2), interpolation=cv2.INTER_AREA
    )
    box = _scale_box(line.box, track.analysis_bounds, display_bounds)
    # The thickness of a lone narrow character is its width.
    is_narrow = (
        line.is_vertical
        and box.height < 4 * box.width
        and len(np.unique(cv2.connectedComponents((glyphs > 0.5).view(np.uint8))[1])) < 4
    )
    return TextInstance(
        box,
        box.height if is_narrow else line.thickness * display_bounds.height / track.analysis_bounds.height,
        line.is_vertical and not is_narrow,
        timed_boxes,
        features,
        _measure_color(image),
        profile.ravel().round(2).tolist(),
        [(s.start, s.recolored_position) for s in segments if s.recolored_position is not None],
    )
