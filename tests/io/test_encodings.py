"""Text that is not UTF-8. All data here is made up."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from tests.io.helpers import csv

pytestmark = pytest.mark.filterwarnings("ignore:The text is not Unicode")


@pytest.mark.parametrize("word", ["5 µg", "Größe", "lésion", "niño", "20 °C"])
def test_small_windows_files(file, word):
    assert wb.read(file(csv(cue=word, time=[0.5], x=1).encode("cp1252"))).cue.item() == word


@pytest.mark.parametrize(
    ("word", "page"),
    [
        *[("mężczyzna", "cp1250"), ("контроль", "cp1251"), ("ομάδα", "cp1253")],
        *[("hızlı", "cp1254"), ("yavaş", "cp1254")],  # noqa: RUF001
        *[("対照群", "cp932"), ("对照组", "gbk"), ("대조군", "cp949"), ("Größe", "utf-16-be")],
    ],
)
def test_other_code_pages_among_many_digits(file, word, page):
    text = csv(cue=["plain"] * 999 + [word], time=np.arange(1000) / 10, x=1)
    assert wb.read(file(text.encode(page))).cue.values[-1] == word


@pytest.mark.parametrize("page", ["utf-8", "cp932"])
def test_a_long_file_decodes_wherever_its_sample_ends(file, page):
    for shift in range(4):
        text = f"対照群{'1' * shift}\nx,cue\n" + "1,マウス実験\n" * 9000
        assert wb.read(file(text.encode(page)), rate=1).cue.item() == "マウス実験"


@pytest.mark.parametrize(
    ("word", "page"),
    [("Dvořák", "cp1250"), ("naïve", "cp1252"), ("arène", "cp1252"), ("après", "cp1252")],
)
def test_western_and_central_european_words_are_told_apart(file, word, page):
    assert wb.read(file(csv(cue=word, time=[0.5], x=1).encode(page))).cue.item() == word


@pytest.fixture
def study(file, tmp_path):
    """Alone, the second file would be taken for Central European."""
    for name in ("Müller", "Martin"):
        file(csv(writer=name, group="naïve", time=[0.5], x=1).encode("cp1252"), f"{name[2:]}.csv")
    return tmp_path


def test_all_files_are_decoded_alike_and_that_is_said_once(study):
    with pytest.warns(UserWarning, match='read as cp1252.*"naïve".*encoding=') as said:
        assert set(wb.read(study).group.values) == {"naïve"}
    assert len(said) == 1
    with ThreadPoolExecutor(2) as pool:
        (load,) = wb.scan(study, executor=pool).loaders
    assert set(load().group.values) == {"naïve"}


@pytest.mark.parametrize("page", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("named", [None, "cp1252"])
def test_a_table_of_labels_may_be_unicode_beside_files_that_are_not(study, file, page, named):
    ages = file(csv(participant=["Müller", "Martin"], age=[7, 9]).encode(page), "trials.csv")
    assert list(wb.read(study, ages, encoding=named).age.values) == [7, 9]


@pytest.mark.filterwarnings("error")
def test_unicode_and_a_named_encoding_go_without_saying(study, file):
    assert set(wb.read(study, encoding="cp1252").group.values) == {"naïve"}
    assert wb.read(file(csv(cue="naïve", time=[0.5], x=1))).cue.item() == "naïve"


def test_a_padded_word_does_not_hide_the_code_page(file):
    text = csv(cue=["plain"] * 99 + ["Größe\0"], time=np.arange(100) / 10, x=1)
    assert wb.read(file(text.encode("cp1252"))).cue.values[-1] == "Größe"


def test_the_only_letter_beyond_ascii_may_be_the_last_byte(tmp_path):
    path = tmp_path / "samples.csv"
    path.write_bytes("trial,t,x,y,place\n1,0,0,0,a\n1,0.1,1,1,a\n2,0,0,0,café".encode("cp1252"))
    assert wb.read(path, encoding="cp1252").place.values.tolist() == ["a", "café"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_form_of_unicode_shows_itself(tmp_path, encoding):
    path = tmp_path / "samples.csv"
    path.write_bytes("trial,t,x,y,place\n1,0,0,0,a\n1,0.1,1,1,a\n2,0,0,0,café".encode(encoding))
    assert wb.read(path).place.values.tolist() == ["a", "café"]
