import inspect

import pytest

import rarebird as rb
from rarebird import InputError
from rarebird.core.params import parse_value
from rarebird.workbench import forms, readings
from rarebird.workbench.equivalents import command_line, setting_text
from rarebird.workbench.fields import FORMS, READING


@pytest.mark.parametrize("job", FORMS)
def test_a_form_lacks_only_what_the_workbench_itself_supplies(job):
    keywords = set(inspect.signature(getattr(rb, job)).parameters)
    offered = {field.name for field in (*FORMS[job].fields, *READING)}
    offered |= {*readings.ROLE_OPTIONS.values(), "params"}
    downloads = {name for name in keywords if name.endswith("out")} - {"holdout"}
    downloads |= {"save", "report", "format", "hub_target"}
    running = {"source", "more_sources", "stream", "scheduler", "client", "executor", "progress"}
    assert keywords - offered - downloads - running <= {"fail_on_findings"}


def test_fields_take_numbers_as_people_type_them():
    choices = {"contamination": " 5%", "top": "1,000"}
    assert forms.options_of("detect", choices) == {"contamination": 0.05, "top": 1000}
    choices = {"target": "y", "cost": "a=3; b=2", "threshold": "tune"}
    assert forms.options_of("classify", choices) == choices | {"cost": ["a=3", "b=2"]}


def test_only_what_differs_from_the_defaults_is_passed_on():
    choices = {"method": "iforest", "seed": "0", "label": " 007", "clean": "on", "positive": "1"}
    choices |= {"set.n_estimators": " 50 ", "set.max_samples": "256", "set.n_neighbors": "3"}
    assert forms.options_of("detect", choices) == {
        "label": " 007",
        "method": "iforest",
        "positive": "1",
        "clean": True,
        "params": {"n_estimators": 50},
    }


def test_two_time_columns_make_one_option():
    assert forms.options_of("forecast", {"time": "y", "second_time": "w"}) == {"time": ["y", "w"]}


def test_a_missing_choice_is_named():
    with pytest.raises(InputError, match="Target column"):
        forms.options_of("classify", {})


def test_a_column_has_one_role_however_the_file_is_read():
    reading = readings.with_role(readings.with_role({}, "a", "ignore"), "a", "category")
    assert reading == {"categorical": ["a"]}
    assert readings.with_role(reading, "a", "") == {}
    assert readings.with_choices(reading, {"sheet": ""}) == reading
    assert readings.with_choices(reading, {"header": "no"}) == reading | {"header": False}


def test_a_methods_settings_take_what_people_type():
    def setting(job, method, name, text):
        choices = {"target": "y", "method": method, f"set.{name}": text}
        return forms.options_of(job, choices)["params"][name]

    assert setting("detect", "iforest", "n_estimators", "1,000") == 1000
    assert setting("detect", "iforest", "max_samples", "5%") == 0.05
    assert setting("classify", "c45", "prune", "No") is False
    assert setting("classify", "backprop", "hidden_layer_sizes", "100,100") == (100, 100)
    assert forms.options_of("sweep", {"label": "y", "trees": "500,1,000"})["trees"] == ["500,1000"]


@pytest.mark.parametrize(
    ("text", "edges"),
    [("9", "9,"), ("9,", "9,"), ("10,20", "10,20"), ("1,000", "1000,"), ("9.5; 1,000", "9.5,1000")],
)
def test_a_cut_is_an_edge_and_never_a_count(text, edges):
    assert forms.options_of("classify", {"target": "y", "cut_at": text})["bins"] == [f"y={edges}"]


@pytest.mark.parametrize("text", ["9,5", "high", ";"])
def test_a_doubtful_cut_is_refused(text):
    with pytest.raises(InputError, match="Cut the target at"):
        forms.options_of("classify", {"target": "y", "cut_at": text})


@pytest.mark.parametrize("value", [None, True, 3, 0.25, "auto", (8,), (8, 16), {"a": 2}])
def test_settings_read_back_as_written(value):
    assert parse_value(setting_text(value)) == value


def test_the_command_quotes_names():
    command = command_line("detect", ["-a b.csv"], {"ignore": ["$(x)", "y"], "header": False})
    assert command.startswith("rarebird detect './-a b.csv' --ignore '$(x)' --ignore y --no-header")
