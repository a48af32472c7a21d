"""Input past the limits is refused quickly, by a process with little memory."""

import gzip
import io
import subprocess
import sys
import zipfile

import h5py
import openpyxl
import pytest

CAPPED = """
import resource, sys
import workbench as wb
wb.read(sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400 * 2**20,) * 2)
for path in sys.argv[2:]:
    try:
        wb.read(path, rate=1)
    except ValueError as error:
        print(error)
"""


def workbook(cell):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active[cell] = "x"
    book.save(out)
    return out


def swollen_workbook():
    out = workbook("A2")
    with zipfile.ZipFile(out, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(60 * 2**20))
    return out.getvalue()


def hollow_hdf5():
    out = io.BytesIO()
    with h5py.File(out, "w") as file:
        file.create_dataset("tracks", (1000, 2, 1, 10**8), "f8", chunks=(1, 2, 1, 100))
        file["node_names"] = [b"head"]
    return out.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_limits_hold_under_a_memory_cap(file):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    cases = {
        "bomb.csv.gz": (gzip.compress(b"0,0\n" * 2**22) * 500, "250 times its size"),
        "bomb.xlsx": (swollen_workbook(), "250 times its size"),
        "corner.xlsx": (workbook("XFD1048576").getvalue(), "30,000,000 cells"),
        "hollow.h5": (hollow_hdf5(), "4,096 MB"),
        "line.csv": (b"1" * 9 * 2**20, "line longer"),
        "wide.csv": (b"a," * 50_000 + b"\n", "20,000 columns"),
        "deep.inkml": ("<ink>" + "<traceGroup>" * 100_000, "100 levels"),
        "many.inkml": ("<ink>" + "<a/>" * 1_100_000, "1,000,000 elements"),
        "laughs.inkml": (f'<!DOCTYPE ink [<!ENTITY e0 "a">{entities}]><ink>&e9;</ink>', "entities"),
        "huge.csv": (b"time,x\n", "4,096 MB"),
    }
    paths = [file(content, name) for name, (content, _) in cases.items()]
    with paths[-1].open("ab") as sparse:
        sparse.truncate(5 * 2**30)
    command = [sys.executable, "-c", CAPPED, file("time,x\n0.5,1\n"), *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for line, path, (_, cause) in zip(lines, paths, cases.values(), strict=True):
        assert line.startswith(str(path)) and cause in line
