"""Former names, until their callers use `arrival_times` and the model's own methods."""
# ruff: noqa
# mypy: ignore-errors

import pandas as pd

from workbench.langevin.simulate.arrivals import ArrivalTimes, _curve as arrived_by, arrival_times
from workbench.langevin.simulate.simulation import model_of
from workbench.langevin.terms import ordered_kinds

typical_stimulus = lambda model, kind=None: model.typical_stimulus(kind)
layout_of = lambda model, stimulus: model.layout(stimulus)
arrival_radius = lambda model, kind: model.arrival_radius(kind)
bounds = lambda model: model.bounds
search_duration = lambda fit: model_of(fit).search_duration
arrivals = lambda ds, kind=None, radius=None: arrival_times(ds, kind, radius).trials


def search_options(model, stimulus, level, goal):
    options = {"until": (goal, arrival_radius(model, goal))} if goal else {}
    options |= {model.by: level} if model.by and level else {}
    return options | ({"stimulus": stimulus} if stimulus else {})


def censored(table, kind):
    table = table[table[f"dwell_{kind}"].notna()]
    times = table[f"arrival_{kind}"]
    return pd.DataFrame({"time": times.fillna(table.duration), "arrived": times.notna()})


def search_table(searches):
    trials = pd.concat(own.assign(search=k, participant="") for k, own in searches.items())
    return ArrivalTimes(trials).table


def describe_searches(table):
    result = ArrivalTimes(None)
    vars(result)["table"] = table
    return " ".join(result.findings)
