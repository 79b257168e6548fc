"""The `key.zip` of the released app serves in place of a key's folder."""

import pytest

import fieldkey
from fieldkey.key.profile import profile


def test_the_released_key_zip_opens_as_its_key(released, released_key, tmp_path):
    folder, photos = released_key("default"), released.folder / "new"
    released.run("export", folder, "--to", "web", "--with-photos", "-o", tmp_path / "app")
    key, sent = fieldkey.Key.load(folder), fieldkey.Key.load(tmp_path / "app" / "key.zip")
    assert (sent.id, sent.manifest.classes, sent.manifest.map) == (key.id, key.manifest.classes, key.manifest.map)
    photo = next(photos.rglob("001.jpg"))
    assert sent.identify(photo)[0].candidates == key.identify(photo)[0].candidates
    assert profile(sent).accuracy == profile(key).accuracy > 0
    assert fieldkey.explain(sent.folder, photo, tmp_path / "why", beside=folder)
    with pytest.raises(fieldkey.FieldkeyError, match="cannot grow: it was exported for the app"):
        fieldkey.train([sent.folder, photos], tmp_path / "grown.key")

    its_id = released.python("-c", "import fieldkey; print(fieldkey.Key.load('default.key').id)").stdout.strip()
    for source in (folder, sent.folder):
        assert fieldkey.Key.load(fieldkey.export(source, tmp_path / "again.zip", to="key").path).id == its_id
