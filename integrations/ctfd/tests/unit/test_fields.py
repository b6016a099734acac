import pytest

from kimo.fields import clean


def test_a_form_and_a_manifest_mean_the_same():
    wanted = {"template": "web", "extend_minutes": 15, "stop_on_solve": False, "name": "Web"}
    form = wanted | {"template": " web ", "extend_minutes": "15", "stop_on_solve": "false"}
    assert clean(form, is_new=True) == clean(wanted, is_new=True) == wanted


def test_an_update_needs_no_template_and_gains_no_field():
    assert clean({"decay": 5}, is_new=False) == {"decay": 5}


@pytest.mark.parametrize(("given", "function"), [(None, "logarithmic"), ("linear", "linear")])
def test_a_decay_makes_the_scoring_dynamic(given, function):
    data = {"template": "web", "decay": 5, "function": given}
    assert clean(data, is_new=True)["function"] == function


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("template", None),
        ("template", " "),
        ("template", 7),
        ("template", "a" * 254),
        ("extend_minutes", "30m"),
        ("extend_minutes", -1),
        ("extend_minutes", 1441),
        ("extend_minutes", True),
        ("stop_on_solve", "maybe"),
        ("logic", "all"),
    ],
)
def test_a_bad_value_is_refused_by_the_name_of_its_field(field, value):
    with pytest.raises(ValueError, match=f"^{field} must"):
        clean({"template": "web", field: value}, is_new=True)
