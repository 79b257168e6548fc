"""Pairs of photos that may be copies, found by the landmarks that they share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fieldkey.arrays import Array, Floats, Ints
from fieldkey.photos.neighbours import nearest_of_others
from fieldkey.photos.placement import Frame, Placement
from fieldkey.photos.resampling import TURNS
from fieldkey.photos.thumbnails import Thumbnail

_LEAST_COSINE = 0.8
_CLOSEST = 0.005  # landmarks nearer than this are no better evidence
_LEAST_SHARES = (0.8, 0.48)  # of the smaller and the larger frame; lenient, as one landmark places roughly
_MATCHES_A_BATCH = 100_000
_MATRICES = TURNS.astype(np.float32)
_RELATIVE_TURN = np.array(
    [[(second @ first.T == TURNS).all(axis=(1, 2)).argmax() for second in TURNS] for first in TURNS], np.int8
)


class Guess(NamedTuple):
    """`first` may lie on `second` by `placement`, once `second` is turned by `turn`."""

    first: int
    second: int
    turn: int
    placement: Placement


def guess_copies(thumbnails: Sequence[Thumbnail], landmarks: Sequence[Array], groups: Ints) -> Iterator[Guess]:
    """Guesses between photos of different groups, likeliest first."""
    matcher = _Matcher(thumbnails, landmarks)
    ours, theirs, cosine = matcher.matches(groups)
    first, second = matcher.photo_of[ours], matcher.photo_of[theirs]
    turn, placement = matcher.place(ours, theirs)

    # All the matches of a pair and turn vote for it, and the closest of them places it.
    keys = (first * len(thumbnails) + second) * len(TURNS) + turn
    _, closest, pair = np.unique(keys, return_index=True, return_inverse=True)
    votes = np.bincount(pair, 1 / np.sqrt(1 + _CLOSEST - cosine))
    for row in closest[np.argsort(-votes, kind="stable")]:
        yield Guess(
            int(first[row]),
            int(second[row]),
            int(turn[row]),
            Placement(placement.zoom[row], placement.shift[row]),
        )


class _Matcher:
    def __init__(self, thumbnails: Sequence[Thumbnail], landmarks: Sequence[Array]) -> None:
        self.photo_of = np.repeat(np.arange(len(landmarks), dtype=np.int64), [len(each) for each in landmarks])
        self._marks = np.concatenate(landmarks)
        self._shapes = np.array([each.grey.shape for each in thumbnails], np.float32)
        self._frame_centres = np.array([each.frame_centre for each in thumbnails])
        self._frame_shapes = np.array([each.frame_shape for each in thumbnails])

    def matches(self, groups: Ints) -> tuple[Ints, Ints, Floats]:
        """Pairs of like landmarks that would make one photo a crop of the other, closest first."""
        owners = groups[self.photo_of].astype(np.int32)
        ours, theirs, cosine = nearest_of_others(self._marks["patch"], owners, _LEAST_COSINE)
        is_whole = self._marks["scale"] == 0
        keep = is_whole[ours] == is_whole[theirs]
        for start in range(0, len(keep), _MATCHES_A_BATCH):
            batch = slice(start, start + _MATCHES_A_BATCH)
            turn, placement = self.place(ours[batch], theirs[batch])
            first, second = self.photo_of[ours[batch]], self.photo_of[theirs[batch]]
            our_frame = Frame(self._frame_centres[first], self._frame_shapes[first])
            their_frame = Frame(
                _turned(self._frame_centres[second], turn), np.abs(_turned(self._frame_shapes[second], turn))
            )
            keep[batch] &= our_frame.placed(placement).shares(their_frame, *_LEAST_SHARES)
        rows = np.flatnonzero(keep)[np.argsort(-cosine[keep], kind="stable")]
        return ours[rows], theirs[rows], cosine[rows]

    def place(self, ours: Ints, theirs: Ints) -> tuple[Ints, Placement]:
        """The turn and placement that lay each of our landmarks on theirs."""
        scales, points, turns = self._marks["scale"], self._marks["point"], self._marks["turn"]
        turn = _RELATIVE_TURN[turns[ours], turns[theirs]]
        their_shape = np.abs(_turned(self._shapes[self.photo_of[theirs]], turn))
        by_frame = their_shape / self._shapes[self.photo_of[ours]]
        by_spot = scales[theirs] / np.maximum(scales[ours], 1)
        zoom = np.where(scales[ours, None] == 0, by_frame, by_spot[:, None])
        return turn, Placement(zoom, _turned(points[theirs], turn) - zoom * points[ours])


def _turned(points: Floats, turns: Ints) -> Floats:
    return np.einsum("ni,nij->nj", points, _MATRICES[turns])
