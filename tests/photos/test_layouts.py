import json
import random

import pytest

from fieldkey.dataset.plan import learnable_labels
from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress
from fieldkey.sources.collection import read_collection
from fieldkey.sources.subfolders import specimen_folders


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def grid(root, outer, inner):
    return make(root, *(f"{first}/{second}/1.jpg" for first in outer for second in inner))


def labels(photos):
    return sorted({photo.label for photo in photos})


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("Train_Set", "Test_Set"),
        ("TrainingData", "Validation Images"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train2017", "val2017"),
        ("archive/trees/train", "archive/trees/test"),
        ("train/images", "test/images"),
    ],
)
def test_splits_are_read_as_people_name_them(tmp_path, train, test):
    collection = read_collection([grid(tmp_path, [train, test], ["Ash", "Oak"])])
    assert (labels(collection.train), labels(collection.test)) == (["Ash", "Oak"], ["Ash", "Oak"])
    assert all(photo.path.is_relative_to(tmp_path / test) for photo in collection.test)


def test_a_label_that_only_contains_a_split_word_stays_a_label(tmp_path):
    names = ["contest", "sea urchin test", "train track", "Testudo"]
    assert labels(read_collection([make(tmp_path, *(f"{name}/1.jpg" for name in names))]).train) == sorted(names)


def test_wrapping_folders_change_no_label_or_name(tmp_path):
    rng = random.Random(0)
    for number in range(25):
        split = rng.choice([[""], ["train/"], ["train/", "test/"], ["Train_Set/", "Val_Set/"]])
        below = rng.choice([[""], ["tree1/", "tree2/"], ["adult/", "leaf/"], ["", "north wood/"]])
        names = [f"{part}{label}/{inner}1.jpg" for part in split for label in ("Oak", "Red ash") for inner in below]
        wrapper = "/".join(rng.sample(["archive (1)", "trees", "data", "images"], rng.randint(1, 3)))
        make(tmp_path / f"{number}w" / wrapper, *names)
        plain, wrapped = (
            [(p.name, p.label, p.subfolder) for p in read_collection([root]).everything]
            for root in (make(tmp_path / str(number), *names), tmp_path / f"{number}w")
        )
        assert wrapped == plain
        assert {label for _, label, _ in plain} == {"Oak", "Red ash"}


@pytest.mark.parametrize("inner", [["tree1", "tree2"], ["adult", "leaf"], ["north wood", "south wood"], ["a", "b"]])
def test_the_subfolders_of_labels_are_no_labels(tmp_path, inner):
    both = read_collection([grid(tmp_path / "both", ["Ash", "Oak"], inner)])
    assert (labels(both.train), both.warnings) == (["Ash", "Oak"], [])
    assert labels(read_collection([grid(tmp_path / "one", ["Oak"], inner)]).train) == ["Oak"]


def test_known_labels_decide_whether_a_lone_folder_is_a_label(tmp_path):
    old = make(tmp_path / "old", "Ash/1.jpg", "Oak/1.jpg")
    added = grid(tmp_path / "added", ["Yew"], ["churchyard", "garden"])
    zipped = grid(tmp_path / "zipped", ["download"], ["Oak", "Elm"])
    assert labels(read_collection([old, added, zipped]).train) == ["Ash", "Elm", "Oak", "Yew"]
    collection = read_collection([added, old])
    assert labels(collection.train) == ["Ash", "Oak", "Yew"]
    assert ["is read as one label, 'Yew'" in warning for warning in collection.warnings] == [True]
    assert labels(read_collection([added], known=["yew", "Oak"]).train) == ["Yew"]


@pytest.mark.parametrize(
    ("sites", "inner"),
    [
        (["site1", "Site 2"], ["Ash", "Oak"]),
        (["2023", "2024-05"], ["Ash", "Oak"]),
        (["siteA", "Plot b"], ["diseased", "healthy"]),
        (["north", "Camera trap 2"], ["North American beaver", "Trap-door spider"]),
    ],
)
def test_sites_above_labels_are_read(tmp_path, sites, inner):
    train = read_collection([grid(tmp_path, sites, [f"{name}/tree1" for name in inner])]).train
    assert labels(train) == inner
    assert {photo.columns["site"] for photo in train} == set(sites)
    assert len(set(specimen_folders(train))) == len(sites)


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        (["Devon", "Kent"], ["Ash", "Oak"]),
        (["North American beaver", "South American coati"], ["Anna", "Ben"]),
        (["Trap-door spider", "Venus fly trap"], ["Anna", "Ben"]),
        (["flowering", "vegetative"], ["Malus domestica", "Vitis vinifera"]),
        (["2022", "2023"], ["100CANON", "101CANON"]),
    ],
)
def test_where_either_level_could_be_the_labels_the_outer_is_read_and_both_are_named(tmp_path, outer, inner):
    collection = read_collection([grid(tmp_path, outer, inner)])
    [warning] = collection.warnings
    assert labels(collection.train) == outer
    assert f"{str(outer)[1:-1]} are read as the labels, but they share the subfolders {str(inner)[1:-1]}" in warning
    assert labels(read_collection(sorted(tmp_path.glob("*"))).train) == inner


@pytest.mark.parametrize("wrapper", ["Train_Set/Train_Set", "archive", "archive (1)/images"])
@pytest.mark.parametrize("inner", [["diseased", "healthy"], ["0", "1", "2"], ["North Island kiwi", "Trap-door spider"]])
def test_a_folder_whose_name_is_no_label_wraps_any_labels(tmp_path, wrapper, inner):
    assert labels(read_collection([grid(tmp_path, [wrapper], inner)]).train) == inner


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["images/a.jpg", "labels/a.txt"], r"lacks data\.yaml or classes\.txt"),
        (["images/a.jpg", "labels/a.txt", "classes.txt"], "no training photo has exactly one class"),
        (["images/a.jpg", "labels/a.txt", "data.yaml"], "annotations cannot be read"),
        (["labels/a.txt", "classes.txt", "notes.json"], "lacks its photos"),
        (["images/a.jpg", "studio.json"], "a Label Studio export"),
        (["JPEGImages/a.jpg", "Annotations/a.xml"], "a Pascal VOC export"),
        (["train_images/a.jpg", "test_images/b.jpg", "train.csv"], r"train\.csv holds the labels"),
        (["multimedia.txt", "meta.xml"], r"lacks occurrence\.txt"),
        (["occurrence.txt", "meta.xml"], r"has no multimedia\.txt"),
        (["0012/occurrence.txt", "0012/multimedia.txt"], "0012 is a download"),
        (["Oak.zip", "Ash.zip"], "2 archives to unpack first"),
    ],
)
def test_a_folder_whose_labels_are_elsewhere_is_refused_with_the_cause(tmp_path, files, message):
    make(tmp_path, *files)
    for path in tmp_path.rglob("studio.json"):
        path.write_text(json.dumps([{"id": 1, "annotations": [], "data": {"image": "a.jpg"}}]))
    with pytest.raises(FieldkeyError, match=message):
        read_collection([tmp_path])


MARKS = {"train": {"a": [0, 0], "b": [1], "both": [0, 1], "none": []}, "test": {"a": [1]}}


def write(root, name, text):
    (make(root, name) / name).write_text(text, encoding="utf-8")


def as_yolo(root, split, photos, images, names):
    write(root, *names)
    for stem, marks in photos.items():
        make(root, f"{images.format(split)}/{stem}.jpg")
        boxes = "".join(f"{mark} .5 .5 .2 .2\n" for mark in marks)
        write(root, f"{images.format(split).replace('images', 'labels')}/{stem}.txt", boxes)


def as_coco(root, split, photos, images, file):
    make(root, *(f"{images.format(split)}/{stem}.jpg" for stem in photos))
    coco = {
        "images": [{"id": stem, "file_name": f"images\\{stem}.jpg"} for stem in photos],
        "categories": [{"id": 0, "name": "Chêne"}, {"id": 1, "name": "no"}],
        "annotations": [{"image_id": stem, "category_id": mark} for stem in photos for mark in photos[stem]],
    }
    write(root, file.format(split), json.dumps(coco))


def as_roboflow(root, split, photos):
    make(root, *(f"{split}/{stem}.jpg" for stem in photos))
    rows = [f"{stem}.jpg, {int(0 in marks)}, {int(1 in marks)}" for stem, marks in photos.items()]
    write(root, f"{split}/_classes.csv", "\n".join(["filename, Chêne, no", *rows]))


@pytest.mark.parametrize(
    ("export", "layout"),
    [
        (as_yolo, ["images/{}", ("data.yaml", "names:\n  0: Chêne\n  1: no\n")]),
        (as_yolo, ["zip/{}/images", ("zip/snakes.yaml", "names: ['Chêne', 'no']\n")]),
        (as_yolo, ["obj_{}_data", ("obj.names", "Chêne\nno\n")]),
        (as_coco, ["{}2017", "annotations/instances_{}2017.json"]),
        (as_coco, ["{}", "{}/_annotations.coco.json"]),
        (as_roboflow, []),
    ],
)
def test_an_export_labels_the_photos_in_which_one_class_is_marked(tmp_path, export, layout):
    for split, photos in MARKS.items():
        export(tmp_path, split, photos, *layout)
    collection = read_collection([tmp_path])
    assert [(p.path.stem, p.label, p.subfolder) for p in collection.train] == [("a", "Chêne", ""), ("b", "no", "")]
    assert [(p.path.stem, p.label) for p in collection.test] == [("a", "no")]
    assert all(name in collection.warnings[-1] for name in ("both.jpg", "none.jpg"))


@pytest.mark.parametrize("images", ["photos", "snakes", "data/obj", "images/batch_{}", "images/day{}", "snakes/day{}"])
@pytest.mark.parametrize(("export", "file"), [(as_yolo, ("obj.names", "Chêne\nno\n")), (as_coco, "coco{}.json")])
def test_an_export_is_read_whatever_its_photos_folder_is_called(tmp_path, images, export, file):
    export(tmp_path, "1", {"a": [0]}, images, file)
    export(tmp_path, "2", {"b": [1]}, images, file)
    assert labels(read_collection([tmp_path]).train) == ["Chêne", "no"]


@pytest.mark.parametrize(
    ("marks", "known"), [({"a": [0], "b": [0]}, []), ({"a": [0], "b": [1]}, ["Oak"]), ({"a": [7]}, [])]
)
def test_a_lone_label_keeps_its_name_beside_boxes(tmp_path, marks, known):
    as_yolo(tmp_path, "", marks, "Oak", ("classes.txt", "leaf\nbark\n"))
    assert labels(read_collection([tmp_path], known).train) == ["Oak"]


def test_notes_beside_labelled_photos_make_no_export(tmp_path):
    make(tmp_path, "Oak/1.jpg", "Oak/1.txt", "Ash/2.jpg", "Ash/2.xml", "labels/list.txt", "classes.csv")
    assert labels(read_collection([tmp_path]).train) == ["Ash", "Oak"]


def test_the_classes_are_counted_before_the_long_work(tiny, caplog):
    with caplog.at_level("INFO", "fieldkey"):
        learnable_labels(read_collection([tiny]).train, Progress())
    for folder in filter(lambda path: path.is_dir(), tiny.iterdir()):
        assert f"{folder.name} ({len(list(folder.iterdir()))})" in caplog.text


def test_numbered_labels_inside_one_folder_are_pointed_to(tmp_path):
    photos = read_collection([grid(tmp_path, ["trees"], ["class1", "class2"])]).train
    with pytest.raises(FieldkeyError, match=r"If the subfolders of .*trees are the labels"):
        learnable_labels(photos, Progress())
