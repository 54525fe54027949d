import datasets
import pytest
from PIL import Image

from confprobench_hf import api
from confprobench_hf.dataset import write_dataset
from loading_script import ConfProBench
from tests.support.made_up import KnownPerturber, made_up, write_made_up


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.chdir(tmp_path)
    return lambda *config, **options: datasets.load_dataset(
        "confprobench", *config, split="test", cache_dir=str(tmp_path / "cache"), **options
    )


def built(tmp_path, config, **options):
    builder = ConfProBench(config, cache_dir=str(tmp_path / "cache"), **options)
    builder.download_and_prepare()
    return builder.as_dataset(split="test")


def test_load_dataset_gives_pil_images(load):
    write_made_up("confprobench")
    for rows in (load("synonym"), load("synonym", streaming=True)):
        images = [row["images"] for row in rows]
        assert list(map(len, images)) == [0, 1, 2, 0, 1]
        assert isinstance(images[2][1], Image.Image)
        assert images[2][1].getpixel((0, 0)) == (2, 40, 200)
    assert set(load("syntactic").column_names) - set(load().column_names) == {"perturbation", "changed"}
    assert load("syntactic")[0]["changed"] == [False, True]


def test_a_rebuilt_folder_never_serves_old_rows(load):
    for word in ("apples", "lemons", "apples"):
        write_made_up("confprobench", word=word)
        assert word in load("synonym")[0]["question"]


@pytest.mark.parametrize("config", ["original", "synonym", "syntactic", "image"])
def test_the_builder_gives_the_rows_of_the_folder(tmp_path, load, config):
    write_dataset(made_up(), KnownPerturber(), "confprobench")
    rows = built(tmp_path, config, source=made_up(), perturber=KnownPerturber())
    assert rows.features == load(config).features
    assert rows.to_list() == load(config).to_list()


def test_the_builder_and_build_agree_on_generated_problems(tmp_path, load):
    api.build(size=3, seed=5)
    assert built(tmp_path, "syntactic", size=3, seed=5).to_list() == load("syntactic").to_list()


def test_the_builders_cache_follows_the_rows_and_leaves_the_bare_name_alone(tmp_path):
    for word in ("apples", "lemons"):
        assert word in built(tmp_path, "original", source=made_up(word=word))[0]["question"]
    assert not (tmp_path / "cache" / "confprobench").exists()


def test_build_takes_a_dataset(load):
    rows = datasets.Dataset.from_dict(
        {
            "id": ["007"],
            "question": ["What is shown?"],
            "images": [[Image.new("RGB", (40, 30), "teal")]],
            "steps": [["First we look at the picture."]],
            "labels": [[1]],
        }
    )
    api.build(rows, configs="original")
    assert (load()[0]["id"], load()[0]["images"][0].size) == ("007", (40, 30))
