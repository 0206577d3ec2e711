import pytest
from pydantic import BaseModel

from tidegate.errors import InvalidProject
from tidegate.project.settings.settings_file import Settings, read_settings

START = "start: 2026-03-01\n"


def read(text, environment=None):
    return read_settings((START + text).encode(), environment)


def test_a_mapping_or_list_may_have_nothing_under_it():
    keys = [key for key, field in Settings.model_fields.items() if isinstance(field.default, dict | tuple | BaseModel)]
    assert {"dbt_vars", "select", "alerts"} <= {*keys}
    assert read("".join(f"{key}:\n  # a: b\n" for key in keys)) == read("")
    assert read("lineage:\n  transports:\nteams:\n  data:\n") == read("teams: {data: {}}\n")


def test_an_environment_with_nothing_under_a_key_keeps_what_is_there():
    text = "dbt_vars: {a: 1, b: }\nenvironments:\n  test:\n    dbt_vars:\n"
    assert read(text, "test").dbt_vars == {"a": 1, "b": None}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("timezone:\n", ":2: timezone has no value"),
        ("access:\n  roles:\n    analyst:\n", ":4: access.roles.analyst has no value"),
        ("dbt_target: 2026\n", "put it in quotes"),
        ("mode:\u00a0guard\nselect: a\n", ":2: This line has a no-break space"),
        ("dbt_vars:\n\u00a0\u00a0a: 1\n", ":3: This line has a no-break space"),
    ],
)
def test_a_slip_is_named(text, said):
    with pytest.raises(InvalidProject, match=said):
        read(text)
