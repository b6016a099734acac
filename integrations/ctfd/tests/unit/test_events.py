import pytest

from kimo import events

SECRET = "whsec_YSBrZXkgb2YgdGhpcnR5LXR3byBieXRlcywgYWJvdXQ="
BODY, SENT = b'{"a":1}', 1_800_000_000
# Made with `openssl dgst -sha256 -hmac`.
SIGNATURE = "v1,TbRQ01oZWGHelqxFKvJuMjpR/coDHdHG3zlFTFFZ4FE="
HEADERS = {"webhook-id": "evt_1", "webhook-timestamp": str(SENT), "webhook-signature": SIGNATURE}


@pytest.mark.parametrize(
    ("changes", "is_genuine"),
    [
        ({}, True),
        ({"webhook-signature": f"v1,AAAA {SIGNATURE}"}, True),
        ({"webhook-signature": SIGNATURE.replace("v1", "v2")}, False),
        ({"webhook-signature": ""}, False),
        ({"webhook-signature": "v1,é"}, False),
        ({"webhook-id": "evt_2"}, False),
        ({"webhook-timestamp": str(SENT + 1)}, False),
        ({"webhook-timestamp": "²"}, False),
        ({"webhook-timestamp": "9" * 5000}, False),
    ],
)
def test_the_signature_covers_the_id_and_the_time(changes, is_genuine):
    assert events.is_genuine(SECRET, HEADERS | changes, BODY, SENT) is is_genuine


@pytest.mark.parametrize(("age", "is_genuine"), [(300, True), (301, False), (-301, False)])
def test_an_old_request_is_refused(age, is_genuine):
    assert events.is_genuine(SECRET, HEADERS, BODY, SENT + age) is is_genuine


def test_another_body_or_secret_is_refused():
    assert not events.is_genuine(SECRET, HEADERS, BODY + b" ", SENT)
    assert not events.is_genuine(events.new_secret(), HEADERS, BODY, SENT)
    assert not events.is_genuine("", HEADERS, BODY, SENT)
