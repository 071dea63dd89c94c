import importlib.util
import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageCms

from patchgen import InputError, Photos
from patchgen.images import open_image, open_opaque
from patchgen.photos.builtin import clutter
from patchgen.photos.opencv import cv2


def names(photos):
    return {photo.name for photo in photos.items}


def test_nested_folders_upper_case_and_litter(tmp_path):
    for name in ("a.JPG", "küche/b.png", "küche/deep/c.AVIF", ".hidden/d.png", "__MACOSX/e.png", "._f.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(clutter(len(name))).save(tmp_path / name)
    (tmp_path / "Thumbs.db").write_bytes(b"x")
    (tmp_path / "küche/loop").symlink_to(tmp_path)
    assert names(Photos.open(tmp_path).checked()) == {"a.JPG", "küche/b.png", "küche/deep/c.AVIF"}


def test_an_unreadable_file_is_named_and_counted(scenes, tmp_path):
    folder = shutil.copytree(scenes, tmp_path / "photos")
    (folder / "broken.jpg").write_bytes(b"not a picture")
    photos = Photos.open(folder).checked()
    assert len(photos) == 30
    assert len(photos.unreadable) == 1
    assert photos.unreadable[0].startswith("broken.jpg")
    assert str(folder) not in photos.unreadable[0]


@pytest.mark.parametrize("seed", range(3))
def test_near_duplicates_never_straddle_the_split(tmp_path, seed):
    for number in range(12):
        picture = Image.fromarray(clutter(number))
        picture.save(tmp_path / f"{number}-original.png")
        picture.resize((200, 200)).save(tmp_path / f"{number}-copy.jpg", quality=60)
    fit, held_out = ({name.split("-")[0] for name in names(side)} for side in Photos.open(tmp_path).split(seed=seed))
    assert len(held_out) == 4
    assert not fit & held_out


def test_stretches_of_a_video_never_straddle_the_split(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "room.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 320))
    for number in range(90):
        writer.write(clutter(number // 2))
    writer.release()
    fit, held_out = ({photo.family for photo in side.items} for side in Photos.open(tmp_path / "room.mp4").split())
    assert len(fit | held_out) == 9
    assert not fit & held_out


def test_built_in_scenes_score_on_photos_that_training_never_sees():
    fit, held_out = Photos.builtin().split()
    assert len(held_out.without(fit.checked().fingerprints)) == len(held_out) > 100


def test_rotated_photos_come_upright(data):
    upright, *turned = (np.asarray(open_opaque(data / f"formats/exif/Landscape_{n}.jpg"), float) for n in (1, 3, 6))
    assert all(np.abs(each - upright).mean() < 4 for each in turned)


def test_awkward_formats_load_as_a_viewer_shows_them(data):
    photos = Photos.open(data / "formats").checked()
    assert len(photos.unreadable) == (importlib.util.find_spec("pillow_heif") is None)
    assert all("heic" in reason for reason in photos.unreadable)
    deep = np.asarray(open_opaque(data / "formats/png/basn0g16.png"))
    assert 100 < deep.mean() < 200
    assert len(np.unique(deep)) > 50
    with Image.open(data / "formats/wide-gamut/rgb-to-gbr-test.jpg") as raw:
        expected = ImageCms.profileToProfile(
            raw, ImageCms.getOpenProfile(io.BytesIO(raw.info["icc_profile"])), ImageCms.createProfile("sRGB")
        )
        assert np.array_equal(open_opaque(raw.filename), expected)
        assert not np.array_equal(raw, expected)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_picture_past_the_limit_is_refused(tmp_path):
    Image.new("1", (13000, 13000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="smaller copy"):
        open_image(tmp_path / "huge.png")


@pytest.mark.parametrize(
    "text",
    [
        "file,label\n00.png,red\n01.png,2\n",
        "\ufefffile,label\r\n00.png,red\r\n\r\n01.png,2\r\n",
        'My photos, spring\n\n"File";"Label"\n"00.png";"Red"\n01.png; 2\n',
        "label\tfile\nred\t./00.png\ngreen\t01.png",
    ],
)
def test_labels_as_people_save_them(scenes, tmp_path, text):
    folder = shutil.copytree(scenes, tmp_path / "photos")
    (folder / "labels.csv").write_bytes(text.encode())
    assert Photos.open(folder).true_classes(["grey", "red", "green"])[:3].tolist() == [1, 2, -1]


def test_class_folders_are_labels_only_if_they_are_the_models(tmp_path):
    for folder in ("red", "green"):
        (tmp_path / folder).mkdir()
        Image.new("RGB", (8, 8), folder).save(tmp_path / folder / "a.png")
    assert Photos.open(tmp_path).true_classes(["grey", "red", "green"]).tolist() == [2, 1]
    assert Photos.open(tmp_path).true_classes(["cat", "dog"]).tolist() == [-1, -1]
