"""A dish and a lot number are no seeds."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from fieldkey.counting.finding import find_objects
from fieldkey.images.drawn_trays import draw_tray


def below_a_bare_strip(count, ground):
    image = Image.new("RGB", (800, 720), ground)
    seeds = draw_tray(count, seed=3, size=(800, 600), background=ground, uneven_light=0, touching=0.3, length=50)
    image.paste(seeds.image, (0, 120))
    return image


@pytest.mark.parametrize("count", [0, 15])
@pytest.mark.parametrize(("text", "size"), [("Lot 2086 B", 44), ("Tray 19, bed 4", 36), ("A-0360", 60)])
def test_writing_on_the_tray_is_not_counted(count, text, size):
    image = below_a_bare_strip(count, (225, 225, 220))
    ImageDraw.Draw(image).text((80, 30), text, "black", ImageFont.load_default(size))
    assert len(find_objects(np.asarray(image)).blobs) == count


@pytest.mark.parametrize("turn", [0, 20])
@pytest.mark.parametrize("ground", [(25, 25, 28), (40, 80, 170)])
def test_a_tag_is_not_counted(ground, turn):
    image, tag = below_a_bare_strip(15, ground), Image.new("RGBA", (110, 56), "white")
    ImageDraw.Draw(tag).text((10, 12), "Lot 208", "black", ImageFont.load_default(26))
    tag = tag.rotate(turn, Image.Resampling.BICUBIC, expand=True)
    image.paste(tag, (100, 15), tag)
    assert len(find_objects(np.asarray(image)).blobs) == 15


@pytest.mark.parametrize("seed", range(3))
def test_chains_of_thin_seeds_are_not_writing(seed):
    tray = draw_tray(60, seed=seed, species="rice", touching=0.9, size=(800, 600), length=50)
    assert len(find_objects(np.asarray(tray.image)).blobs) == pytest.approx(60, abs=2)


@pytest.mark.parametrize(("shape", "count"), [("ellipse", 0), ("ellipse", 4), ("rectangle", 4)])
@pytest.mark.parametrize("coin", [False, True])
def test_a_small_dish_never_passes_for_its_seeds(shape, count, coin):
    image = Image.new("RGB", (800, 600), (215, 205, 190))
    pen = ImageDraw.Draw(image)
    getattr(pen, shape)((310, 210, 490, 390), (40, 40, 45))
    for x, y in [(365, 270), (435, 270), (365, 330), (435, 330)][:count]:
        pen.ellipse((x - 16, y - 10, x + 16, y + 10), "ivory")
    if coin:
        pen.circle((650, 300), 25, "goldenrod")
    found = find_objects(np.asarray(image))
    if count:
        assert len(found.blobs) == count + coin
    else:  # nothing tells an empty dish from a reference disc
        assert len(found.blobs) in (coin, coin + 1)
