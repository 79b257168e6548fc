"""Counting again replaces only the overlays that the user left alone."""

import pytest
from PIL import Image, PngImagePlugin

import fieldkey
from fieldkey.images.drawn_trays import draw_tray


@pytest.mark.parametrize("change", ["drawn on", "read-only", "no checksum"])
def test_an_overlay_that_the_user_may_have_worked_on_is_kept(tmp_path, change):
    draw_tray(2, seed=0, size=(320, 240), length=40).image.save(photo := tmp_path / "tray.jpg")
    fieldkey.count(photo, overlays=(folder := tmp_path / "checked"))
    overlay = folder / "tray.png"
    if change == "read-only":
        overlay.chmod(0o444)
    else:
        with Image.open(overlay) as opened:
            image, text = opened.copy(), PngImagePlugin.PngInfo()
        if change == "drawn on":
            image.putpixel((5, 5), (1, 2, 3))
        else:
            del image.info["fieldkey-pixels"]
        for name, value in image.info.items():
            text.add_text(name, value)
        image.save(overlay, pnginfo=text)
    before = overlay.read_bytes()
    for _ in range(2):
        fieldkey.count(photo, overlays=folder)
    assert overlay.read_bytes() == before
    assert {path.name for path in folder.iterdir()} == {"tray.png", "tray-2.png"}
