"""Take a photo's background away, to see whether an answer rests on it."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from fieldkey.arrays import Bools, unit_rows
from fieldkey.backbones.patches import PatchFeatures
from fieldkey.explaining.pictures import resized

_MIDDLE, _RIM = 0.4, 0.8  # squared distances from the centre, where the middle of an edge is 1
_KEENNESS = 1.5  # a power of the attention, so that a small subject in a corner still outweighs the middle
_ALIKE = 0.5  # cosine to the subject, above which a patch is never background
_MARGIN = 0.02  # of the photo's side: a thin tail must not be cut off
_GREY = (128, 128, 128)


def find_subject(image: Image.Image, features: PatchFeatures) -> Bools:
    """Mark the patches that are more like what DINOv2 attends to near the middle than what it ignores at the rim.

    Whatever resembles that is kept too, so a trunk that fills the photo stays whole.
    """
    grid, attention = features.of(image)
    patches, attended = grid.reshape(-1, grid.shape[2]), attention.ravel() + 1e-9
    along = np.linspace(-1, 1, len(grid)) ** 2
    outward = (along[:, None] + along).ravel()
    middle = np.average(patches, axis=0, weights=attended**_KEENNESS * np.exp(-outward / _MIDDLE))
    rim = np.average(patches, axis=0, weights=(outward > _RIM) / np.sqrt(attended))
    leaning = patches @ (middle - rim)
    leaning -= threshold_otsu(leaning)
    subject = unit_rows((attended * (leaning >= 0)) @ patches)
    field = np.maximum(leaning, patches @ subject - _ALIKE).reshape(attention.shape)
    width, height = image.size
    reach = [2 * round(_MARGIN * side) + 1 for side in (height, width)]
    return ndimage.maximum_filter(resized(field, image.size) >= 0, reach)


def without_background(image: Image.Image, features: PatchFeatures) -> Image.Image:
    """Return the photo with everything but its subject greyed out."""
    return Image.composite(image, Image.new("RGB", image.size, _GREY), Image.fromarray(find_subject(image, features)))
