"""Scene text, which belongs to the image and must not be classified as an overlay."""

import random

import cv2
import numpy as np

from unburn.imaging.operations import Array, resize_image
from unburn.training.synth.captions import sample_color
from unburn.training.synth.fonts import FontLibrary
from unburn.training.synth.text_rendering import Typeface, render_random_text


def render_scene_text(images: list[Array], fonts: FontLibrary, rng: random.Random) -> Array:
    """Add a sign in perspective, with the scene's lighting. Returns its glyphs' mean coverage."""
    height, width = images[0].shape[:2]
    script, file = fonts.choose_font(rng)
    face = Typeface(script, file, rng.randint(12, 70), 0, rng.random() < 0.6, 0, 0, rng.gauss(0, 4), None)
    cover = render_random_text(face, (width, height), height * rng.uniform(0.2, 0.8), rng).fill
    noise = np.random.default_rng(rng.getrandbits(32))
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    skewed = corners + noise.normal(0, rng.choice([3, 8, 16]), (4, 2)).astype(np.float32)
    view = cv2.getPerspectiveTransform(corners, skewed)
    focus = rng.uniform(0.55, 1.0 + face.size / 60)
    cover = cv2.GaussianBlur(cv2.warpPerspective(cover, view, (width, height)), (0, 0), focus)
    board = np.zeros_like(cover)
    if rng.random() < 0.6:
        x, y, w, h = cv2.boundingRect((cover > 0.3).astype(np.uint8))
        margin = rng.randint(3, 40)
        cv2.rectangle(board, (x - margin, y - margin), (x + w + margin, y + h + margin), 1, -1)
        board = cv2.GaussianBlur(cv2.warpPerspective(board, view, (width, height)), (0, 0), focus)
    dark = rng.random() < 0.5
    foreground, background = (
        sample_color(rng, 0.6 * (not dark), 0.6 * dark),
        sample_color(rng, 0.6 * dark, 0.5 * (not dark)),
    )
    light = resize_image(noise.uniform(0.6, 1, (3, 4)).astype(np.float32), width, height)[..., None]
    texture = noise.normal(0, rng.uniform(1, 4), (height, width, 1)).astype(np.float32)
    ambient = np.array([rng.uniform(30, 140), rng.gauss(128, 8), rng.gauss(128, 8)], np.float32)
    strength, drift = rng.uniform(0.55, 0.95), noise.normal(0, rng.choice([0, 0.1, 0.6]), 2)
    total: Array = np.zeros_like(cover)
    for index, image in enumerate(images):
        move = np.column_stack([np.eye(2), drift * index])
        letters, panel = (cv2.warpAffine(layer, move, (width, height)) for layer in (cover, board))
        for alpha, paint in (panel * 0.95, background), (letters * strength, foreground):
            image += alpha[..., None] * (ambient + (paint - ambient) * light + texture - image)
        total += letters
    return total / len(images)
