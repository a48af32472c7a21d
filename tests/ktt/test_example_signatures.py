import gzip
import runpy

import workbench as wb
from tests.ktt.ink import EXAMPLE, example


def test_the_script_makes_the_committed_file(tmp_path):
    main = runpy.run_path(str(EXAMPLE.with_name("make_signatures.py")))["main"]
    main(tmp_path / "a.csv.gz")
    main(tmp_path / "b.csv.gz")
    made = (tmp_path / "a.csv.gz").read_bytes()
    assert made == (tmp_path / "b.csv.gz").read_bytes()
    assert gzip.decompress(made) == gzip.decompress(EXAMPLE.read_bytes())  # whatever the zlib


def test_it_says_that_it_is_simulated_and_has_pen_lifts():
    assert set(example().origin.values) == {"simulated"}
    assert example().position.units == "mm"
    assert (wb.check(example()).runs > 1).all()
