"""Writing small tables, and following a refusal's advice."""

import re
import shlex

import pandas as pd
import pytest
import yaml

import workbench as wb


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def advised(source, cause, **options):
    """The study that results from following the first advice in a refusal."""
    with pytest.raises(ValueError, match=cause) as refusal:
        wb.read(source, **options)
    typed = re.search(r"report: -p read_options (\".*?\"|'.*?')\)", str(refusal.value))[1]
    return wb.read(source, **options | yaml.safe_load(shlex.split(typed)[0]))
