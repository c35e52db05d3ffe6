"""Color emoji, which stand for emoji, icons and graphic logos in synthetic overlays."""

import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unburn.imaging.operations import Array

_SPRITE_SIZE, _SPRITE_COUNT = 96, 300
_BITMAP_STRIKE_SIZE, _BITMAP_SIDE = 109, 136  # Noto Color Emoji has bitmaps of this size only
_CODE_POINTS = [*range(0x1F330, 0x1F393), *range(0x1F400, 0x1F4FD), *range(0x1F600, 0x1F650)]


def render_sprites(font_path: Path) -> Array:
    """Return uint8 RGBA emoji [N, side, side, 4] from Noto Color Emoji at `font_path`."""
    font = ImageFont.truetype(font_path, _BITMAP_STRIKE_SIZE)
    sheet = Image.new("RGBA", (_SPRITE_SIZE, _SPRITE_SIZE * _SPRITE_COUNT))
    for index, code_point in enumerate(random.Random(0).sample(_CODE_POINTS, _SPRITE_COUNT)):
        sprite = Image.new("RGBA", (_BITMAP_SIDE, _BITMAP_SIDE))
        ImageDraw.Draw(sprite).text((0, 4), chr(code_point), font=font, embedded_color=True)
        sheet.paste(sprite.resize((_SPRITE_SIZE,) * 2, Image.Resampling.LANCZOS), (0, index * _SPRITE_SIZE))
    return np.asarray(sheet).reshape(-1, _SPRITE_SIZE, _SPRITE_SIZE, 4)
