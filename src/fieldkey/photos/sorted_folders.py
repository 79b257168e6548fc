"""The names by which fetching and sorting call the folder walker."""

from fieldkey.photos.find import find_photos as find_unsorted_photos
from fieldkey.photos.own_outputs import SORTED_MARKER

__all__ = ["SORTED_MARKER", "find_unsorted_photos"]
