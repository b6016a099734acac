import pytest

from kimo import fields

NAMES = {"name", "type", "value", "logic", "function", "template", *fields.DEFAULTS}


def create(**given):
    return fields.for_create({"template": "web"} | given, NAMES)


def test_a_form_and_a_manifest_mean_the_same():
    form = create(template=" web ", extend_minutes="15", stop_on_solve="false", value="5")
    assert form == create(extend_minutes=15, stop_on_solve=False, value=5)


def test_an_edit_needs_no_template_and_gains_no_field():
    assert fields.for_edit({"decay": 5}, None) == {"decay": 5}


@pytest.mark.parametrize(("given", "function"), [(None, "logarithmic"), ("linear", "linear")])
def test_a_decay_makes_the_scoring_dynamic(given, function):
    assert create(decay=5, function=given)["function"] == function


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
        ("value", 2**31),
        ("initial", "many"),
        ("decay", -1),
        ("decay", 0.5),
        ("minimum", [1]),
        ("function", "log"),
        ("type", "standard"),
    ],
)
def test_a_bad_value_is_refused_by_the_name_of_its_field(field, value):
    with pytest.raises(ValueError, match=f"^{field} must"):
        create(**{field: value})


def test_a_misspelt_or_useless_field_is_refused():
    with pytest.raises(ValueError, match="did you mean extend_minutes"):
        create(extend_minuets=5)
    with pytest.raises(ValueError, match=r"^decay must be given"):
        create(minimum=5)


def test_what_a_manifest_leaves_out_goes_back_to_its_default():
    data = fields.for_sync({"template": "web", "value": 5}, NAMES, 5)
    assert data.items() >= (fields.DEFAULTS | {"function": "static"}).items()


def test_a_changed_value_takes_effect_or_is_refused():
    dynamic = {"template": "web", "value": 300, "decay": 5, "minimum": 1}
    assert fields.for_sync(dynamic, NAMES, 100)["initial"] == 300
    for unchanged in (300, None):
        assert fields.for_sync(dynamic | {"initial": 500}, NAMES, unchanged)["initial"] == 500
    with pytest.raises(ValueError, match=r"^value must equal initial"):
        fields.for_sync(dynamic | {"initial": 500}, NAMES, 100)


def test_only_a_whole_hidden_challenge_is_taken_for_a_manifest():
    manifest = dict.fromkeys(fields.MANIFEST_KEYS, "") | {"state": "hidden"}
    assert fields.is_manifest(manifest)
    assert not fields.is_manifest(manifest | {"id": 1})
    assert not fields.is_manifest({"type": "kimo", "state": "hidden"})


def test_ctfcli_is_shown_the_value_that_it_sent_and_nothing_to_replace_extra_with():
    shown = {"value": 450, "function": "linear", "initial": 500, "decay": 50, "minimum": 1}
    assert fields.for_ctfcli(shown, None)["value"] == 500
    assert fields.for_ctfcli(shown, 100)["value"] == 100
    assert not fields.for_ctfcli(shown, 100).keys() & set(fields.SCORING)
    assert fields.for_edit({"initial": "600"}, 500)["manifest_value"] is None
