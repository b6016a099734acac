//! The Secret's format, and the names on a certificate.

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use serde_json::json;

use super::super::configuration::Callers;
use super::super::identity::Authority;
use super::super::record::{Data, Record};
use super::*;

const PROGRESS: &str = r#"{"trustedSince":"2027-03-01T12:00:07Z","servingSince":"2027-03-01T12:00:00Z","rotatedFor":"x"}"#;

/// A Secret in the middle of a rotation, as the first release wrote it.
fn stored(serving: &Identity, next: &Identity, retired: &Identity) -> Data {
    let parts = [
        ("tls.crt", serving.chain_pem.clone()),
        ("tls.key", serving.key_pem.clone()),
        ("next.crt", next.chain_pem.clone()),
        ("next.key", next.key_pem.clone()),
        ("retired.crt", Authority::bundle(&[retired.authority.clone()].into())),
        ("progress.json", PROGRESS.into()),
    ];
    parts.map(|(key, bytes)| (key.to_owned(), ByteString(bytes))).into()
}

#[test]
fn the_stored_format_never_changes() {
    let [serving, next, retired] = [0, 5, -50].map(issued_at);
    let data = stored(&serving, &next, &retired);

    let record = Record::decode(&data).unwrap();

    assert_eq!(record.encode().unwrap(), data);
    assert_eq!(record.serving.unwrap().chain_pem, serving.chain_pem);
    assert_eq!(record.progress.trusted_since, Some(at(7)));
    assert_eq!(record.progress.serving_since, Some(at(0)));
    let tags = |key: &str| -> Vec<String> {
        pem::parse_many(&data[key].0).unwrap().iter().map(|block| block.tag().into()).collect()
    };
    assert_eq!(tags("tls.crt"), ["CERTIFICATE", "CERTIFICATE"]);
    assert_eq!(tags("tls.key"), ["PRIVATE KEY"]);
    assert_eq!(tags("retired.crt"), ["CERTIFICATE"]);
}

#[test]
fn damage_to_any_part_is_noticed_and_not_quoted() {
    let [serving, next, retired] = [0, 5, -50].map(issued_at);
    let whole = stored(&serving, &next, &retired);
    let halves = whole.iter().map(|(key, it)| (key.as_str(), it.0[..it.0.len() / 2].to_vec()));
    let mut wrong_chain = pem::parse_many(&serving.chain_pem).unwrap();
    wrong_chain[1] = pem::parse_many(&next.chain_pem).unwrap().remove(1);
    let others = [
        ("tls.key", next.key_pem.clone()),
        ("tls.key", Vec::new()),
        ("tls.crt", pem::encode_many(&wrong_chain).into()),
        ("progress.json", serving.key_pem.clone()),
    ];
    for (key, bytes) in halves.chain(others) {
        let mut data = whole.clone();
        data.insert(key.to_owned(), ByteString(bytes));
        let error = format!("{:#}", Record::decode(&data).err().expect(key));
        assert!(!error.contains("PRIVATE"), "{error}");
    }
}

#[test]
fn a_certificate_is_for_every_name_that_the_api_server_calls() {
    let webhooks: Vec<WebhookClientConfig> = serde_json::from_value(json!([
        {"service": {"name": "front", "namespace": "edge"}},
        {"url": "https://127.0.0.1:8443/mutate"},
        {"url": "https://[::1]/mutate"},
        {"url": "https://Hooks.Example.test./mutate"},
        {"url": "https://*.example.test/"},
    ]))
    .unwrap();

    let all = Callers::new("ctf", &webhooks).names;

    let expected =
        ["127.0.0.1", "::1", "front.edge.svc", "hooks.example.test", "kimo-webhook.ctf.svc"];
    assert_eq!(Vec::from_iter(&all), expected);
    let identity = Identity::issue(&all, &lifetime().starting(at(0))).unwrap();
    assert!(identity.is_usable(&all, at(0)) && !identity.is_usable(&names(), at(0)));
}

#[test]
fn a_lifetime_must_leave_room_for_a_rotation() {
    assert_eq!("29s".parse::<Lifetime>().unwrap_err(), "it must be at least 30s");
    assert!("30s".parse::<Lifetime>().is_ok() && "soon".parse::<Lifetime>().is_err());
}
