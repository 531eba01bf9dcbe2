import numpy as np
import pandas as pd
import pytest
from PIL import Image

from qsift.data.chunks import ImageChunks
from qsift.data.images import arrays as image_arrays
from qsift.data.images.encode import ImageEncoder
from qsift.data.split import split_dataset
from qsift.data.store.cache import load_dataset
from qsift.errors import QsiftError
from qsift.files import PROJECT_ROOT

IMAGES = np.random.default_rng(0).integers(0, 256, (30, 12, 12), dtype=np.uint8)
CLASSES = np.arange(30) % 3
ENCODER = ImageEncoder((8, 8), (12, 12))
PIXELS = ENCODER.transform(IMAGES)


@pytest.mark.parametrize("antialias", [False, True])
def test_the_resize_is_tensorflows(antialias):
    import tensorflow as tf

    for source, target in [((28, 28), (8, 8)), ((13, 40), (4, 16)), ((5, 3), (8, 8)), ((1, 9), (2, 1))]:
        images = np.random.default_rng(0).integers(0, 256, (4, *source), dtype=np.uint8)
        expected = tf.image.resize(images[..., None], target, antialias=antialias).numpy().reshape(4, -1)
        np.testing.assert_allclose(ImageEncoder(target, source, antialias).transform(images), expected, atol=1e-3)


def test_every_form_of_the_same_images():
    named = pd.DataFrame(PIXELS, columns=ENCODER.names)
    forms = [
        IMAGES.reshape(30, -1),
        pd.DataFrame(IMAGES.reshape(30, -1)).astype(str),
        pd.DataFrame(IMAGES.reshape(30, -1)).add_prefix("pixel").assign(label=1),
        IMAGES[..., None],
        IMAGES[:, None],
        np.stack([IMAGES] * 3, axis=-1),
        IMAGES.tolist(),
        PIXELS,
        named.iloc[:, ::-1],
    ]
    for form in forms:
        np.testing.assert_allclose(ImageEncoder.from_state(ENCODER.to_state()).transform(form), PIXELS, rtol=1e-6)
    assert ENCODER.transform([IMAGES[0], np.ones((40, 9))]).tolist() == [PIXELS[0].tolist(), [1.0] * 64]
    assert ENCODER.transform(ENCODER.example()).shape == (1, 64)


def test_unusable_images_are_named():
    images = IMAGES.astype(float)
    images[4, 2, 3] = np.nan
    with pytest.raises(QsiftError, match=r"image 5: the pixel at \(2, 3\) is nan"):
        ENCODER.transform(images)
    with pytest.raises(QsiftError, match="rows of 144 or 64 pixels"):
        ENCODER.transform(np.ones((3, 25)))


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": IMAGES, "labels": CLASSES},
        {"X": IMAGES.reshape(30, -1), "y": CLASSES.astype(float)},
        {"arr_0": np.asfortranarray(IMAGES), "arr_1": CLASSES.astype("S")},
        {"x": IMAGES[..., None], "y": np.eye(3)[CLASSES]},
        {"x_test": IMAGES[20:], "y_test": CLASSES[20:], "x_train": IMAGES[:20], "y_train": CLASSES[:20]},
        {
            "train_images": IMAGES[:15],
            "train_labels": CLASSES[:15, None],
            "val_images": IMAGES[15:],
            "val_labels": CLASSES[15:, None],
        },
    ],
)
def test_array_layouts(arrays, configure, tmp_path, monkeypatch):
    monkeypatch.setattr(image_arrays, "BLOCK_BYTES", 1000)
    np.savez_compressed(tmp_path / "set.npz", **arrays)
    dataset = load_dataset(configure("images", path=tmp_path / "set.npz", normal=2, anomalous=0))
    np.testing.assert_array_equal(dataset.features, PIXELS[CLASSES != 1])
    np.testing.assert_array_equal(dataset.labels, CLASSES[CLASSES != 1] == 0)
    assert dataset.images == ENCODER
    np.testing.assert_array_equal(np.vstack([ENCODER.transform(x) for x in ImageChunks(tmp_path / "set.npz")]), PIXELS)


def test_npy_with_and_without_classes(configure, tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    unlabelled = load_dataset(configure("images", path=tmp_path / "x.npy", size=[2, 4]))
    assert (unlabelled.labels, unlabelled.features.shape) == (None, (30, 8))
    for classes in (CLASSES, CLASSES[::-1]):  # a change in the second file is seen too
        np.save(tmp_path / "y.npy", classes)
        config = configure("images", path=tmp_path / "x.npy", label=str(tmp_path / "y.npy"), normal=[0, 1])
        np.testing.assert_array_equal(load_dataset(config).labels, classes == 2)


def test_a_folder_per_class(configure, tmp_path):
    folder = tmp_path / "parts"
    for i, image in enumerate(IMAGES):
        path = folder / ("defective" if i < 10 else "good") / f"{i:02}.PNG"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).convert("RGB" if i % 2 else "L").save(path)
    Image.new("L", (50, 20), 9).save(folder / "good" / "30.bmp")
    (folder / "notes.txt").write_text("taken in May")
    dataset = load_dataset(configure("images", path=folder))
    np.testing.assert_allclose(dataset.features, [*PIXELS, [9] * 64], rtol=1e-6)
    assert (dataset.name, dataset.positive, dataset.labels.sum()) == ("parts", 'class "defective"', 10)
    assert "skipped" in dataset.notes[0]
    assert ImageChunks(folder).files[10] == "good/10.PNG"
    assert sum(map(len, ImageChunks(folder))) == 31
    (folder / "good" / "11.PNG").write_bytes(b"\x89PNG")
    with pytest.raises(QsiftError, match=r'cannot read "11\.PNG"'):
        load_dataset(configure("images", path=folder))


def test_train_and_test_folders_with_only_normal_training_images(configure, tmp_path):
    for i, image in enumerate(IMAGES):
        path = tmp_path / ("train/good" if i < 18 else "test/good" if i < 24 else "test/bent") / f"{i}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    config = configure("images", path=tmp_path)
    dataset = load_dataset(config)
    split = split_dataset(dataset, config.split, 0)
    assert (split.method, len(split.test), dataset.labels[split.test].sum()) == ("official", 12, 6)


@pytest.mark.parametrize(
    ("arrays", "settings", "message"),
    [
        ({"x": IMAGES, "y": CLASSES}, {}, "dataset.normal: the images have the classes"),
        ({"x": IMAGES, "y": CLASSES}, {"normal": 7}, 'no row has the class "7"'),
        ({"x": IMAGES, "y": CLASSES}, {"normal": 1, "anomalous": 1}, "dataset.anomalous=rest"),
        ({"x": IMAGES, "y": CLASSES.astype(object)}, {}, "pickled"),
        ({"x": IMAGES, "y": CLASSES[:-1]}, {}, "dataset.label"),
        ({"x": IMAGES, "digit": CLASSES, "writer": CLASSES}, {}, "dataset.label"),
        ({"x": IMAGES}, {"normal": 0}, "no classes"),
        ({"x": IMAGES[:0]}, {}, "must hold one array"),
        ({"x": np.ones((5, 7))}, {}, "flattened squares"),
    ],
)
def test_refusals(arrays, settings, message, configure, tmp_path):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(QsiftError, match=message):
        load_dataset(configure("images", path=tmp_path / "set.npz", **settings))


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
@pytest.mark.parametrize("length", [0, 50, 2000])
def test_a_file_cut_short(name, length, configure, tmp_path):
    (np.save if name == "x.npy" else np.savez)(tmp_path / name, IMAGES)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:length])
    with pytest.raises(QsiftError, match=f'cannot read "{name}"'):
        load_dataset(configure("images", path=tmp_path / name))


def test_the_tutorials_rows(configure):
    config = configure("mnist", antialias=False, split={"train_rows": 4000})
    dataset = load_dataset(config)
    split = split_dataset(dataset, config.split, 0)
    with np.load(PROJECT_ROOT / "data" / "raw" / "mnist.npz") as raw:
        images, digits = (np.concatenate([raw[f"{x}_train"], raw[f"{x}_test"]]) for x in "xy")
    assert np.bincount(digits).tolist() == [6903, 7877] + [500] * 8
    zeros, ones = (dataset.images.transform(images[digits == digit]) for digit in (0, 1))
    pixels, anomalous = dataset.features.to_numpy(), dataset.labels[split.test]
    np.testing.assert_array_equal(pixels[split.train], zeros[:4000])
    np.testing.assert_array_equal(pixels[split.test[~anomalous]], zeros[4000:])
    np.testing.assert_array_equal(pixels[split.test[anomalous]], ones[:2903])
    assert len(split.validation) == 0


def test_one_digit_against_the_rest_uses_the_files_own_split(configure, tmp_path):
    np.savez(
        tmp_path / "mnist.npz",
        x_train=IMAGES[:21],
        y_train=CLASSES[:21],
        x_test=IMAGES[21:],
        y_test=CLASSES[21:],
    )
    config = configure("mnist_full", path=tmp_path / "mnist.npz", normal=1, anomalous="rest")
    dataset = load_dataset(config)
    assert dataset.positive == 'any class but "1"'
    assert split_dataset(dataset, config.split, 0).test.tolist() == list(range(21, 30))


@pytest.mark.parametrize(("last", "kind"), [(0.5, np.float32), (0.1, np.float64), (1e300, np.float64)])
def test_pixels_are_held_in_single_precision_only_if_that_loses_nothing(last, kind, configure, tmp_path):
    images = np.arange(100 * 4 * 4, dtype=float).reshape(100, 4, 4)
    images[-1, -1, -1] = last
    np.save(tmp_path / "images.npy", images)
    pixels = load_dataset(configure("images", path=tmp_path / "images.npy", size=4)).features.to_numpy()
    assert pixels.dtype == kind and np.array_equal(pixels, images.reshape(100, 16))
