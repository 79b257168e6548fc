"""Finding and measuring the objects on drawn trays."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import KDTree

from fieldkey.counting.finding import Steering, blob_at, find_objects, split_blob
from fieldkey.counting.measures import measure
from fieldkey.images.drawn_trays import draw_tray

SMALL = (800, 600)


def measures_of(image):
    pixels = np.asarray(image)
    return [measure(blob, pixels) for blob in find_objects(pixels).blobs]


def length_errors(tray, found):
    _, nearest = KDTree([(one.x, one.y) for one in found]).query([(seed.x, seed.y) for seed in tray.seeds])
    return np.abs([found[index].length / seed.length - 1 for index, seed in zip(nearest, tray.seeds, strict=True)])


def sheet(colour="white"):
    image = Image.new("RGB", SMALL, colour)
    return image, ImageDraw.Draw(image)


def test_five_hundred_mixed_seeds_are_counted_and_measured():
    tray = draw_tray(500, seed=0, species=["bean", "coffee", "rice", "pea"], touching=0.3, size=(2000, 1500))
    found = measures_of(tray.image)
    assert len(found) == pytest.approx(500, rel=0.02)
    assert length_errors(tray, found).mean() < 0.03


@pytest.mark.parametrize("background", [(240, 240, 240), (15, 15, 18), (40, 80, 170), (128, 128, 128)])
def test_any_plain_background_under_uneven_light(background):
    tray = draw_tray(25, seed=1, background=background, touching=0.5, uneven_light=0.5, size=SMALL)
    assert len(measures_of(tray.image)) == 25


@pytest.mark.parametrize(
    ("species", "background"),
    [("rice", (230, 230, 230)), ("winged", (230, 230, 230)), ("winged", (20, 20, 25)), ("hairy", (230, 230, 230))],
)
def test_long_winged_and_hairy_seeds_stay_whole(species, background):
    tray = draw_tray(15, seed=2, species=species, background=background, touching=0.3, length=60, size=SMALL)
    found = measures_of(tray.image)
    assert len(found) == 15
    assert np.median(length_errors(tray, found)) < 0.03


def test_small_hairy_seeds_are_not_cut_between_their_hairs():
    assert len(measures_of(draw_tray(40, seed=0, species="hairy", length=38, size=SMALL).image)) == 40


@pytest.mark.parametrize("count", [0, 12])
def test_a_ruler_the_edge_and_dust_are_not_objects(count):
    tray = draw_tray(count, seed=3, ruler=True, tray_edge=True, dust=60, uneven_light=0.5, size=(1200, 900))
    found = find_objects(np.asarray(tray.image))
    assert (len(found.blobs), found.doubt) == (count, "")


def test_the_marks_of_a_clear_ruler_are_not_objects():
    assert measures_of(draw_tray(0, seed=4, ruler=True, background=(235, 205, 90)).image) == []


def test_a_soft_shadow_is_not_an_object():
    shade = np.zeros(SMALL[::-1])
    shade[250:330, 300:420] = 90
    grey = 220 - ndimage.gaussian_filter(shade, 25)
    assert measures_of(Image.fromarray(grey.astype(np.uint8)).convert("RGB")) == []


def test_a_groove_of_the_trays_colour_does_not_halve_a_seed():
    image, pen = sheet()
    pen.ellipse((300, 250, 420, 340), "saddlebrown")
    pen.line((290, 295, 430, 295), "white", 6)
    assert len(measures_of(image)) == 1


def test_a_dull_seed_against_a_bright_one_is_found():
    image, pen = sheet((25, 25, 25))
    pen.ellipse((200, 200, 340, 340), "white")
    pen.ellipse((340, 245, 410, 295), (90, 55, 30))
    assert [one.colour for one in measures_of(image)] == ["#ffffff", "#5a371e"]


def test_one_seed_that_fills_much_of_the_photo_is_measured():
    image, pen = sheet()
    pen.ellipse((150, 175, 649, 424), (120, 60, 30))
    (one,) = measures_of(image)
    assert (one.x, one.y, one.length, one.width) == pytest.approx((400, 300, 500, 250), abs=1.5)
    assert (one.area, one.roundness) == pytest.approx((np.pi * 250 * 125, 0.5), rel=0.01)
    assert (one.colour, one.at_edge) == ("#783c1e", False)


def test_objects_come_in_reading_order_and_a_cut_one_is_marked():
    image, pen = sheet()
    centres = [(100, 110), (400, 95), (700, 105), (12, 400), (300, 390)]
    for x, y in centres:
        pen.ellipse((x - 30, y - 20, x + 30, y + 20), "brown")
    found = measures_of(image)
    assert [one.y for one in found] == pytest.approx([y for _, y in centres], abs=1)
    assert [one.at_edge for one in found] == [False, False, False, True, False]


@pytest.mark.parametrize("sky_rows", [0, 300])
def test_soil_is_doubted_even_under_a_plain_sky(sky_rows):
    grain = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=SMALL[::-1]), 3)
    soil = ((1 + 0.3 * grain / grain.std())[..., None] * (110, 80, 55)).clip(0, 255).astype(np.uint8)
    soil[:sky_rows] = (150, 190, 240)
    assert "plain" in find_objects(np.asarray(soil)).doubt


@pytest.mark.parametrize("seed", range(3))
def test_a_heap_is_doubted(seed):
    image, pen = sheet()
    for x, y in np.random.default_rng(seed).normal((400, 300), 50, (300, 2)):
        pen.ellipse((x - 16, y - 11, x + 16, y + 11), (150, 70, 40), (110, 50, 30))
    assert "one layer" in find_objects(np.asarray(image)).doubt


@pytest.mark.parametrize("seed", range(3))
def test_a_small_heap_alone_is_doubted(seed):
    image, pen = sheet()
    for x, y in np.random.default_rng(seed).normal((400, 300), 16, (15, 2)):
        pen.ellipse((x - 16, y - 11, x + 16, y + 11), (150, 70, 40), (110, 50, 30))
    assert "one layer" in find_objects(np.asarray(image)).doubt


def oval(x, y, length, width, turn=0.0):
    angles = np.linspace(0, 2 * np.pi, 80)
    points = complex(x, y) + (length * np.cos(angles) + 1j * width * np.sin(angles)) / 2 * np.exp(1j * turn)
    return list(zip(points.real, points.imag, strict=True))


@pytest.mark.parametrize("loose", [0, 12])
@pytest.mark.parametrize("count", range(8, 16))
def test_a_smooth_clump_is_never_counted_short(count, loose):
    random = np.random.default_rng(count)
    image = Image.new("RGB", (420, 320), "white")
    places = [
        *random.normal((210, 110), 14, (count, 2)),
        *((45 + 65 * (n % 6), 220 + 60 * (n // 6)) for n in range(loose)),
    ]
    for x, y in places:
        ImageDraw.Draw(image).polygon(oval(x, y, 44, 28, random.uniform(0, np.pi)), "saddlebrown")
    assert "one layer" in find_objects(np.asarray(image)).doubt


def test_a_close_up_of_one_lobed_fruit_is_counted_or_doubted():
    angles = np.linspace(0, 2 * np.pi, 200)
    points = complex(400, 300) + 150 * (1 + 0.105 * np.cos(5 * angles)) * np.exp(1j * angles)
    image = Image.new("RGB", (800, 600), "white")
    ImageDraw.Draw(image).polygon(list(zip(points.real, points.imag, strict=True)), "saddlebrown")
    found = find_objects(np.asarray(image))
    assert len(found.blobs) == 1 or found.doubt


@pytest.mark.parametrize(("large", "length", "small"), [(3, 18, 12), (3, 22, 1), (0, 8, 12)])
def test_small_seeds_are_not_dust(large, length, small):
    image = Image.new("RGB", (1500, 1500) if not large else SMALL, "white")
    pen = ImageDraw.Draw(image)
    for n in range(large):
        pen.polygon(oval(150 + 250 * n, 150, 150, 95), "saddlebrown")
    for n in range(small):
        pen.polygon(oval(60 + 60 * n, 400, length, 0.75 * length, n), "black")
    assert len(measures_of(image)) == large + small


def test_round_dust_of_mixed_sizes_is_not_a_crowd_of_small_seeds():
    image, pen = sheet()
    for n in range(6):
        pen.polygon(oval(80 + 120 * n, 80, 90, 50), "saddlebrown")
    for n, radius in enumerate(np.linspace(1, 4, 40)):
        pen.circle((50 + 70 * (n % 10), 200 + 90 * (n // 10)), radius, "black")
    assert len(measures_of(image)) == 6


@pytest.mark.parametrize("count", [1, 5])
def test_a_wing_on_a_neck_belongs_to_its_seed(count):
    image, pen = sheet()
    for y in range(100, 100 + 100 * count, 100):
        pen.polygon(oval(342, y, 90, 36), (185, 150, 100))
        pen.polygon(oval(294, y, 36, 32), (90, 55, 30))
    assert [one.length for one in measures_of(image)] == pytest.approx([111] * count, rel=0.03)


def test_stripes_of_the_trays_colour_do_not_divide_a_seed():
    image, pen = sheet()
    pen.polygon(oval(400, 300, 90, 48), "black")
    for y in (291, 309):
        pen.line((350, y, 450, y), "white", 8)
    assert len(measures_of(image)) == 1


def test_hard_shadows_are_not_measured():
    image, pen = sheet((230, 230, 230))
    for n in range(4):
        pen.polygon(oval(112 + 150 * n, 312, 60, 36, n), (110, 110, 110))
        pen.polygon(oval(100 + 150 * n, 300, 60, 36, n), (200, 160, 90))
    widths = [one.width for one in measures_of(image)]
    assert widths == pytest.approx([37] * 4, rel=0.1)
    assert np.mean(widths) == pytest.approx(37, rel=0.03)


@pytest.mark.parametrize("width", [6, 14])
def test_needles_are_seeds_or_doubted_but_a_scale_bar_and_a_round_rim_are_not(width):
    image, pen = sheet((30, 30, 30))
    pen.circle((400, 300), 270, (230, 230, 230))
    pen.rectangle((350, 480, 450, 495), "black")
    for n in range(5):
        pen.polygon(oval(400, 150 + 60 * n, 130, width, 0.1 * n), (120, 70, 30))
    found = find_objects(np.asarray(image))
    assert len(found.blobs) == 5 or (width == 6 and found.doubt)


@pytest.mark.parametrize(("grey", "noise", "grain"), [(25, 7, 0), (215, 8, 1)])
def test_an_empty_tray_with_noise_or_grain_gives_zero(grey, noise, grain):
    specks = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(680, 900)), grain)
    pixels = (grey + noise * specks / specks.std()).clip(0, 255).astype(np.uint8)
    assert measures_of(Image.fromarray(pixels).convert("RGB")) == []


def three_cornered(x, y, radius, turn=0.0):
    angles = np.linspace(0, 2 * np.pi, 200)
    radii = radius * (1 + 0.2 * np.cos(3 * (angles + turn)))
    return list(zip(x + radii * np.cos(angles), y + radii * np.sin(angles), strict=True))


def test_three_cornered_seeds_that_touch_are_neither_heap_nor_scenery():
    image, pen = sheet()
    for x in (150, 350, 550):
        pen.polygon(three_cornered(x, 300, 30), "brown")
        pen.polygon(three_cornered(x + 69, 300, 30, np.pi / 3), "brown")
    assert len(measures_of(image)) == 6


def test_clouds_over_a_sea_are_doubted():
    image, pen = sheet((150, 190, 240))
    waves = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(240, 800)), 2)
    image.paste(Image.fromarray((60 + 10 * waves / waves.std()).astype(np.uint8)), (0, 360))
    for x in (150, 400, 650):
        pen.polygon(three_cornered(x, 150, 30), "white")
    assert "plain" in find_objects(np.asarray(image)).doubt


def test_a_headland_is_no_seed():
    image, _ = sheet((150, 190, 240))
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SMALL[::-1]), 2)
    shape = Image.new("1", SMALL)
    ImageDraw.Draw(shape).polygon([(0, 130), (400, 120), (620, 290), (0, 310)], 1)
    image.paste(Image.fromarray((50 + 10 * grain / grain.std()).astype(np.uint8)), mask=shape)
    assert measures_of(image) == []


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (16, 16)])
def test_a_tiny_blank_photo_holds_nothing(shape):
    assert find_objects(np.full((*shape, 3), 200, np.uint8)).blobs == []


def test_the_table_around_a_tray_is_not_counted():
    table = Image.new("RGB", (1000, 750), (120, 80, 50))
    table.paste(draw_tray(12, seed=6, size=SMALL).image, (100, 75))
    assert len(measures_of(table)) == 12


def beans_and_peas():
    image, pen = sheet()
    for n in range(8):
        pen.polygon(oval(60 + 95 * n, 150, 70, 40, n), "saddlebrown")
        pen.polygon(oval(60 + 95 * n, 400, 28, 22, n), "darkgreen")
    return np.asarray(image)


@pytest.mark.parametrize(
    ("steering", "rows"),
    [
        (Steering(), [150] * 8 + [400] * 8),
        (Steering(region=(0, 0, 400, 300)), [150] * 4),
        (Steering(min_length=40), [150] * 8),
        (Steering(max_length=40), [400] * 8),
    ],
)
def test_a_region_and_size_limits_choose_the_seeds(steering, rows):
    found = find_objects(beans_and_peas(), steering)
    assert [blob.middle[0] for blob in found.blobs] == pytest.approx(rows, abs=2)
    assert not found.doubt


def test_an_example_on_bare_ground_is_doubted():
    found = find_objects(beans_and_peas(), Steering(example=(400, 280)))
    assert len(found.blobs) == 16
    assert "example" in found.doubt


def test_an_example_brings_in_seeds_that_would_pass_for_dust():
    image, pen = sheet()
    for n in range(6):
        pen.polygon(oval(80 + 120 * n, 80, 90, 50), "saddlebrown")
    for n in range(20):
        pen.polygon(oval(50 + 70 * (n % 10), 300 + 90 * (n // 10), 10, 7, n), "black")
    assert len(find_objects(np.asarray(image)).blobs) == 6
    assert len(find_objects(np.asarray(image), Steering(example=(50, 300))).blobs) == 26


def test_small_seeds_across_the_tiles_of_a_large_photo_are_counted_once_beside_a_whole_coin():
    tray = draw_tray(300, seed=7, length=16, size=(2000, 1600), disc_diameter=300)
    lengths = sorted(one.length for one in measures_of(tray.image))
    assert len(lengths) == 301
    assert lengths[-1] == pytest.approx(300, rel=0.01)


def test_a_colour_card_is_not_counted():
    image, pen = sheet((20, 20, 24))
    for n, fill in enumerate(np.random.default_rng(0).integers(40, 255, (24, 3)).tolist()):
        x, y = 200 + 50 * (n % 6), 30 + 50 * (n // 6)
        pen.rectangle((x, y, x + 42, y + 42), tuple(fill))
    for n in range(7):
        pen.polygon(oval(80 + 105 * n, 420, 75, 40, n), "sienna")
    assert len(measures_of(image)) == 7


def test_a_split_keeps_every_pixel_and_an_added_seed_has_the_usual_area():
    pixels = beans_and_peas()
    beans = find_objects(pixels).blobs[:8]
    assert [part.area for part in split_blob(beans[0], 2)] == pytest.approx([beans[0].area / 2] * 2, rel=0.05)
    added = blob_at(pixels, 400, 280, beans)
    assert (*added.middle, added.area) == pytest.approx((280, 400, beans[0].area), rel=0.05)


def speckled_floor(seed):
    random, floor = np.random.default_rng(seed), Image.new("RGB", SMALL, (150, 146, 138))
    pen = ImageDraw.Draw(floor)
    for radius in random.lognormal(1.5, 0.35, 1500):
        corners = (*random.uniform(0, SMALL), radius)
        pen.regular_polygon(corners, 6, random.uniform(0, 60), fill=(int(random.choice([45, 95, 215])),) * 3)
    return floor


def lay_plate(floor, count, left, seed):
    plate = draw_tray(count, seed=seed, species="coffee", length=24, uneven_light=0, size=(280, 280))
    floor.paste(plate.image, (left, 160))


@pytest.mark.parametrize("counts", [(30,), (20, 8)])
def test_a_speckled_floor_around_one_plate_or_two_is_not_counted(counts):
    floor = speckled_floor(sum(counts))
    for number, count in enumerate(counts):
        lay_plate(floor, count, 80 + 360 * number, seed=number)
    assert len(measures_of(floor)) == sum(counts)


def test_a_floor_whose_chips_are_as_clear_as_the_few_seeds_is_doubted():
    lay_plate(floor := speckled_floor(3), 3, 80, seed=0)
    found = find_objects(np.asarray(floor))
    assert len(found.blobs) == 3 or found.doubt


def test_tiny_seeds_beside_large_ones_are_counted_or_doubted():
    photo = draw_tray(6, seed=1, length=70, uneven_light=0, size=SMALL).image
    tiny = draw_tray(20, seed=2, species="coffee", length=11, uneven_light=0, size=(300, 600)).image
    both = np.hstack([photo, tiny])
    found = find_objects(both)
    assert len(found.blobs) == 26 or found.doubt


def test_seeds_on_a_rough_sheet_beside_the_tray_are_counted_or_doubted():
    plain, rough = (
        draw_tray(20, seed=seed, species="pea", length=20, background=ground, uneven_light=0, size=(400, 600)).image
        for seed, ground in enumerate([(235, 235, 235), (120, 90, 60)])
    )
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 70, (600, 400)), 1.2)[..., None]
    found = find_objects(np.hstack([plain, (rough + grain).clip(0, 255).astype(np.uint8)]))
    assert len(found.blobs) == pytest.approx(40, abs=2) or found.doubt
