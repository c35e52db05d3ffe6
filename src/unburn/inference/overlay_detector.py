"""Detects lines of text, emoji and logos in one frame, each with a glyph mask and overlay scores.

The overlay network proposes regions and scores them. PP-OCR then locates the lines in those regions,
and the segmentation network extracts their glyphs. Results are at the analysis resolution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array, resize_image
from unburn.inference.glyph_extraction import LineGlyphs, extract_glyphs
from unburn.inference.line_splitting import LineSplitter
from unburn.inference.overlay_network import OverlayMaps, Proposal, compute_sigmoid, run_overlay_network
from unburn.inference.text_detector import MIN_VERTICAL_ASPECT, LineDetection, detect_lines
from unburn.media.frames import Frame

MIN_OVERLAY_LOGIT = -2.0  # lines below it are detected only when scene text is requested

# A proposal that PP-OCR does not confirm, such as a lone letter or an emoji, needs one of these.
_MIN_UNCONFIRMED_CORE_LOGIT, _MIN_UNCONFIRMED_OCCLUSION = 0.7, 0.96
_MIN_UNCONFIRMED_OVERLAY_LOGIT, _MAX_WORD_ASPECT = 2.0, 3.0
_MIN_PROPOSAL_EVIDENCE, _LONG_LINE_THICKNESSES = 1.0, 8
_PPOCR_TEXT_HEIGHT, _MIN_PPOCR_SCALE, _MAX_PPOCR_SCALE = 12, 0.35, 2.0  # pixels; relative to analysis size
_PROPOSAL_MARGINS = 3.0, 0.8  # thicknesses around a proposal that PP-OCR gets, horizontally and vertically
_SEGMENTATION_MARGINS = 1.1, 0.2  # sizes around a line, parallel and perpendicular
_MIN_GLYPH_AREA = 0.015  # of the squared size
_MAX_HINT_COUNT, _MIN_HINT_HEIGHT = 4, 9  # the height is in pixels
_MIN_HINT_FRACTION, _MAX_CHARACTER_ASPECT = 0.55, 2.0  # of a hint's height; width over height
_MIN_TRACKED_FRACTION = 0.75
_ROI_MARGIN = 0.15  # of the thickness, around the box of a glyph mask
_CHANGED_LUMA = 10  # code values by which a pixel differs when the scene has moved


class LineScores(NamedTuple):
    """The fields of NetworkScores, then other evidence."""

    core: float
    overlay: float
    mark: float
    title: float
    graphic: float
    is_confirmed: float  # 1 if PP-OCR found the line
    occlusion_probability: float  # of the glyph pixels, by the segmentation network
    surround_change: float  # fraction of the nearby pixels that differ one second earlier or later


@dataclass(frozen=True)
class GlyphMask:
    """Per-pixel glyph probabilities over `roi`."""

    roi: Box
    values: Array

    def crop_to(self, roi: Box) -> Array:
        """Return the probabilities over another box, with 0 outside `self.roi`."""
        result, shared = np.zeros((roi.height, roi.width), np.float32), roi.intersect(self.roi)
        if shared.area:
            result[shared.relative_to(roi).slices] = self.values[shared.relative_to(self.roi).slices]
        return result


@dataclass(frozen=True)
class DetectedLine:
    box: Box  # tight around the glyphs
    thickness: float  # the text height of a horizontal line
    glyphs: GlyphMask
    scores: LineScores
    source_line: LineDetection  # in the decoded frame's pixels, as is `source_glyphs`
    source_glyphs: GlyphMask

    @property
    def is_vertical(self) -> bool:
        return self.box.height > MIN_VERTICAL_ASPECT * self.box.width


class Detections(NamedTuple):
    lines: list[DetectedLine]
    skipped: list[Proposal]  # scene text, and proposals in boxes that are already tracked


def _is_plausible_overlay(proposal: Proposal) -> bool:
    """A weak response must be long, as a line of text is, to be worth a PP-OCR run."""
    scores, length = proposal.scores, max(proposal.box.width, proposal.box.height) / proposal.thickness
    evidence = (
        1.5 * min(scores.core, 0.7) + min(scores.overlay, 4) / 2 + min(length, _LONG_LINE_THICKNESSES) / 4
    )
    return scores.overlay > MIN_OVERLAY_LOGIT and evidence > _MIN_PROPOSAL_EVIDENCE


def _merge_regions(proposals: list[Proposal], roi: Box) -> list[tuple[Box, float]]:
    """Return disjoint regions around the proposals, each with its smallest text thickness."""
    regions: list[tuple[Box, float]] = []
    for proposal in proposals:
        box = proposal.box.pad(*(margin * proposal.thickness + 6 for margin in _PROPOSAL_MARGINS)).intersect(
            roi
        )
        thickness = proposal.thickness
        while overlapping := [region for region in regions if region[0].intersect(box).area]:
            regions = [region for region in regions if region not in overlapping]
            box = Box.from_union([box, *(other for other, _ in overlapping)])
            thickness = min(thickness, *(other for _, other in overlapping))
        regions.append((box, thickness))
    return regions


def _measure_surround_change(packed: Array, box: Box) -> float:
    bounds = Box(0, 0, packed.shape[2], packed.shape[1])
    region = packed[:, *box.pad(1.5 * box.min_side).scale(0.5).intersect(bounds).slices].astype(np.float32)
    return float((np.abs(region[[6, 9]] - region[:4].mean(0)).max(0) > _CHANGED_LUMA).mean())


def _get_glyph_box(glyphs: GlyphMask, threshold: float = 0.5) -> Box:
    return Box.from_xywh(*cv2.boundingRect((glyphs.values > threshold).view(np.uint8))).translate(
        *glyphs.roi[:2]
    )


class FrameDetector:
    """`packed` is the overlay network's input for `frame`, whose analysis size is `bounds`."""

    def __init__(
        self, settings: ComputeSettings, frame: Frame, packed: Array, bounds: Box, splitter: LineSplitter
    ) -> None:
        self._splitter = splitter
        self._settings, self._frame, self._packed, self._bounds = settings, frame, packed, bounds
        self._scale = frame.bounds.width / bounds.width, frame.bounds.height / bounds.height

    def detect_lines(
        self,
        roi: Box,
        tracked_boxes: Sequence[Box] = (),
        include_scene_text: bool = False,
        hints: Sequence[Box] = (),
    ) -> Detections:
        """Return the lines that lie wholly in the rows of `roi`, except those inside `tracked_boxes`.

        `hints` are boxes in which to look for a lone character, which both detectors tend to miss.
        """
        maps = run_overlay_network(self._settings, self._packed, self._bounds, roi)
        proposals, skipped = list[Proposal](), list[Proposal]()
        for proposal in maps.find_proposals():
            is_tracked = sum(map(proposal.box.intersection_over_area, tracked_boxes)) > _MIN_TRACKED_FRACTION
            is_requested = include_scene_text or _is_plausible_overlay(proposal)
            (proposals if is_requested and not is_tracked else skipped).append(proposal)
        regions = (
            [(maps.roi, _PPOCR_TEXT_HEIGHT)] if include_scene_text else _merge_regions(proposals, maps.roi)
        )
        located = [line for region, thickness in regions for line in self._locate_lines(region, thickness)]
        lines = [
            line
            for detection in located
            if sum(map(self._to_analysis_box(detection.box).intersection_over_area, tracked_boxes))
            < _MIN_TRACKED_FRACTION
            for line in self._segment_confirmed(self._extend_to_hints(detection, hints), maps)
        ]
        for proposal in proposals:
            is_located = any(proposal.box.intersection_over_smaller(line.box) > 0.3 for line in lines)
            if not is_located and proposal.scores.overlay > 0:
                lines += filter(None, [self._convert_unconfirmed(proposal, maps)])
        for hint in [
            box
            for box in hints
            if box.min_side > 2 and box.height >= _MIN_HINT_HEIGHT and box.intersect(maps.roi).area
        ][:_MAX_HINT_COUNT]:
            if not any(hint.intersect(box).area for box in (*tracked_boxes, *(line.box for line in lines))):
                lines += filter(None, [self._find_lone_character(hint, maps)])
        is_band = maps.roi.top > 0, maps.roi.bottom < self._bounds.bottom
        lines = [
            line
            for line in lines
            if not (is_band[0] and line.box.top <= maps.roi.top + 1)
            and not (is_band[1] and line.box.bottom >= maps.roi.bottom - 1)
        ]
        return Detections(sorted(lines, key=lambda line: -line.box.area), skipped)

    def _to_source_box(self, box: Box) -> Box:
        return box.scale(*self._scale).intersect(self._frame.bounds)

    def _to_analysis_box(self, box: Box) -> Box:
        return box.scale(1 / self._scale[0], 1 / self._scale[1]).intersect(self._bounds)

    def _locate_lines(self, region: Box, thickness: float) -> list[LineDetection]:
        """Run PP-OCR on `region`, widened to the whole row if a line reaches its left or right edge."""
        scale = (
            float(np.clip(_PPOCR_TEXT_HEIGHT / thickness, _MIN_PPOCR_SCALE, _MAX_PPOCR_SCALE))
            / self._scale[0]
        )
        roi, width = self._to_source_box(region), self._frame.bounds.width
        lines = detect_lines(self._settings, self._frame, roi, scale)
        if any(0 < roi.left >= line.box.left or line.box.right >= roi.right < width for line in lines):
            return detect_lines(self._settings, self._frame, roi._replace(left=0, right=width), scale)
        return lines

    def _extend_to_hints(self, line: LineDetection, hints: Sequence[Box]) -> LineDetection:
        """Lengthen a line over changes in its own rows, such as punctuation that PP-OCR omits."""
        for hint in (
            sorted(map(self._to_source_box, hints)) if not (line.is_vertical or line.angle_degrees) else []
        ):
            is_in_rows = line.box.top <= hint.top and hint.bottom <= line.box.bottom
            if is_in_rows and hint.left < line.box.right + line.size and hint.right > line.box.right:
                line = replace(line, box=line.box._replace(right=hint.right))
        return line

    def _extract_glyphs(self, detection: LineDetection) -> tuple[Box, Array, LineGlyphs]:
        """Return the region around `detection`, its pixels, and the line's glyphs in it."""
        parallel, perpendicular = (margin * detection.size for margin in _SEGMENTATION_MARGINS)
        roi = self._to_source_box(
            self._to_analysis_box(detection.get_padded_box(parallel, perpendicular + 4))
        )
        image, local = (
            self._frame.read(roi).astype(np.float32),
            replace(detection, box=detection.box.relative_to(roi)),
        )
        return roi, image, extract_glyphs(self._settings, image, None, local)

    def _segment_confirmed(self, detection: LineDetection, maps: OverlayMaps) -> Iterator[DetectedLine]:
        """Yield the part of the line that is on each panel."""
        roi, image, glyphs = self._extract_glyphs(detection)
        for panel in self._splitter.find_panels(roi, image, glyphs.coverage, detection):
            part = replace(detection, box=detection.box.intersect(panel))
            mask = GlyphMask(panel, np.ascontiguousarray(glyphs.coverage[panel.relative_to(roi).slices]))
            if part.box.area and (
                line := self._create_line(part, mask, maps, True, glyphs.overlay_probability)
            ):
                yield line

    def _segment_unconfirmed(self, detection: LineDetection, maps: OverlayMaps) -> DetectedLine | None:
        roi, _, glyphs = self._extract_glyphs(detection)
        return self._create_line(
            detection, GlyphMask(roi, glyphs.coverage), maps, False, glyphs.overlay_probability
        )

    def _convert_unconfirmed(self, proposal: Proposal, maps: OverlayMaps) -> DetectedLine | None:
        """Keep a proposal that PP-OCR does not confirm if it is strong, or a few clearly overlaid glyphs."""
        scores, box = proposal.scores, proposal.box
        if scores.core > _MIN_UNCONFIRMED_CORE_LOGIT:
            return self._convert_proposal(proposal, maps)
        if scores.graphic > 0 or scores.overlay < _MIN_UNCONFIRMED_OVERLAY_LOGIT:
            return None
        line = self._convert_proposal(proposal, maps) if box.width < _MAX_WORD_ASPECT * box.height else None
        return line if line and line.scores.occlusion_probability > _MIN_UNCONFIRMED_OCCLUSION else None

    def _convert_proposal(self, proposal: Proposal, maps: OverlayMaps) -> DetectedLine | None:
        box = self._to_source_box(proposal.box.pad(0.15 * proposal.thickness))
        detection = LineDetection(box, box.height, 0, box.height > MIN_VERTICAL_ASPECT * box.width)
        if proposal.scores.graphic < 0:
            return self._segment_unconfirmed(detection, maps)
        roi = self._to_analysis_box(box).intersect(maps.roi)
        box, values = (
            self._to_source_box(roi),
            compute_sigmoid(maps.glyph_logits[roi.relative_to(maps.roi).slices]),
        )
        return self._create_line(
            detection, GlyphMask(box, resize_image(values, box.width, box.height)), maps, False, 1.0
        )

    def _find_lone_character(self, hint: Box, maps: OverlayMaps) -> DetectedLine | None:
        box = self._to_source_box(hint.pad(0.15 * hint.height))
        line = self._segment_unconfirmed(LineDetection(box, box.height), maps)
        is_character = (
            line is not None
            and line.scores.occlusion_probability > _MIN_UNCONFIRMED_OCCLUSION
            and line.box.height > _MIN_HINT_FRACTION * hint.height
            and line.box.width < _MAX_CHARACTER_ASPECT * line.box.height
        )
        return line if is_character else None

    def _create_line(
        self,
        detection: LineDetection,
        source_glyphs: GlyphMask,
        maps: OverlayMaps,
        is_confirmed: bool,
        occlusion: float,
    ) -> DetectedLine | None:
        box = self._to_analysis_box(_get_glyph_box(source_glyphs))
        glyph_area = np.count_nonzero(source_glyphs.values > 0.5)
        if glyph_area < max(8, _MIN_GLYPH_AREA * detection.size**2) or not box.intersect(maps.roi).area:
            return None
        size = detection.size / self._scale[1]
        is_column = detection.is_vertical and box.height > MIN_VERTICAL_ASPECT * box.width
        thickness = (
            0.7 * size
            if detection.angle_degrees
            else max(box.width if is_column else box.height, 0.55 * size)
        )
        roi = box.pad(_ROI_MARGIN * thickness + 2).intersect(self._bounds)
        # Thin strokes lose their peak when they are scaled down.
        values = resize_image(source_glyphs.crop_to(self._to_source_box(roi)), roi.width, roi.height)
        glyphs = GlyphMask(
            roi,
            np.minimum(
                values
                / max(float(np.percentile(values[values > 0.1], 80)) if values.max() > 0.1 else 1, 0.3),
                1,
            ),
        )
        scores = LineScores(
            *maps.score_line(box), is_confirmed, occlusion, _measure_surround_change(self._packed, box)
        )
        return DetectedLine(
            box,
            thickness,
            glyphs,
            scores._replace(graphic=-abs(scores.graphic)) if is_confirmed or occlusion < 1 else scores,
            detection,
            source_glyphs,
        )
