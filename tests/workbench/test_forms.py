import inspect

import pytest
from rarebird.reports.run import job_function

from rarebird import InputError
from rarebird.core.options import ReadOptions
from rarebird.core.params import parse_value
from rarebird.workbench import forms
from rarebird.workbench.equivalents import command_line, setting_text
from rarebird.workbench.fields import FORMS, READING, SECOND_TIME


@pytest.mark.parametrize("job", FORMS)
def test_fields_are_the_jobs_options_and_show_their_defaults(job):
    parameters = inspect.signature(job_function(job)).parameters
    for field in FORMS[job].fields:
        if field.name == SECOND_TIME:
            continue
        default = parameters[field.name].default
        assert field.required == (default is inspect.Parameter.empty)
        if type(default) is int or (field.kind == "choice" and default is not None):
            assert field.empty == str(default), field.name


def test_reading_fields_are_reading_options():
    names = {field.name for field in READING} | set(forms.ROLE_OPTIONS.values())
    assert names <= set(ReadOptions.__annotations__)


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
    assert forms.options_of("forecast", {"time": "y", SECOND_TIME: "w"}) == {"time": "y,w"}


def test_a_missing_choice_is_named():
    with pytest.raises(InputError, match="Target column"):
        forms.options_of("classify", {})


def test_a_column_has_one_role_until_the_file_is_read_another_way():
    reading = forms.with_role(forms.with_role({}, "a", "ignore"), "a", "category")
    assert reading == {"categorical": ["a"]}
    assert forms.with_role(reading, "a", "") == {}
    assert forms.with_reading(reading, {"sheet": ""}) == reading
    assert forms.with_reading(reading, {"header": "no"}) == {"header": False}


@pytest.mark.parametrize("value", [None, True, 3, 0.25, "auto", (8,), (8, 16), {"a": 2}])
def test_settings_read_back_as_written(value):
    assert parse_value(setting_text(value)) == value


def test_the_command_quotes_names():
    command = command_line("detect", ["-a b.csv"], {"ignore": ["$(x)", "y"], "header": False})
    assert command.startswith("rarebird detect './-a b.csv' --ignore '$(x)' --ignore y --no-header")
