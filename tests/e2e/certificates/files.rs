//! `--tls-cert` and `--tls-key`, and a webhook that is dead.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::ensure;
use kimo_core::ChallengeInstance;
use kimo_tests::Replica;
use serde_json::json;

use super::{handshake, wait_serving};
use crate::fixture::{Sandbox, eventually, instance};

struct Pair {
    der: Vec<u8>,
    chain: String,
    key: String,
}

fn pair(last_year: i32) -> Pair {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    let certificate = params.self_signed(&key).unwrap();
    Pair { der: certificate.der().to_vec(), chain: certificate.pem(), key: key.serialize_pem() }
}

#[tokio::test]
async fn changed_files_are_served_once_they_are_a_good_pair() {
    let sandbox = Sandbox::new().await;
    let [first, second, third, expired] = [2101, 2102, 2103, 2001].map(pair);
    let folder = tempfile::tempdir().unwrap();
    let [chain, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    // The kubelet writes a new folder, and renames a link to it over the old link.
    let mount = |name: &str, pair: &Pair| {
        let [version, link, data] = [name, "..tmp", "..data"].map(|it| folder.path().join(it));
        fs::create_dir(&version).unwrap();
        fs::write(version.join("tls.crt"), &pair.chain).unwrap();
        fs::write(version.join("tls.key"), &pair.key).unwrap();
        symlink(version, &link).unwrap();
        fs::rename(link, data).unwrap();
    };
    mount("..1", &first);
    symlink("..data/tls.crt", &chain).unwrap();
    symlink("..data/tls.key", &key).unwrap();
    let flags = [("tls-cert", chain.as_os_str()), ("tls-key", key.as_os_str())];

    let half = Replica::new(&sandbox.cluster, &flags[..1]).await.unwrap();
    half.daemon.start().await.unwrap_err();
    assert_eq!(half.daemon.exit_status().unwrap().code(), Some(2));

    let replica = Replica::new(&sandbox.cluster, &flags).await.unwrap();
    replica.daemon.start().await.unwrap();
    wait_serving(&replica, first.chain.as_bytes(), &first.der).await;
    mount("..2", &second);
    wait_serving(&replica, second.chain.as_bytes(), &second.der).await;

    for (new_chain, new_key, complaint) in [
        (&third.chain[..200], &third.key, "not complete PEM"),
        (&third.chain, &second.key, "does not go with"),
        (&expired.chain, &expired.key, "not valid now"),
    ] {
        fs::write(&chain, new_chain).unwrap();
        fs::write(&key, new_key).unwrap();
        eventually(async || {
            ensure!(replica.daemon.log().contains(complaint), "the log lacks {complaint:?}");
            Ok(())
        })
        .await;
        assert_eq!(handshake(&replica, second.chain.as_bytes()).await.unwrap(), second.der);
    }
    fs::write(&chain, &third.chain).unwrap();
    fs::write(&key, &third.key).unwrap();
    wait_serving(&replica, third.chain.as_bytes(), &third.der).await;
}

#[tokio::test]
async fn a_namespace_with_instances_is_deleted_while_the_webhook_is_dead() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;
    tokio::join!(sandbox.run_instance("plain", json!({})), sandbox.run_instance("held", json!({})));
    let finalizers = |list| json!({"metadata": {"finalizers": list}});
    let hold = finalizers(json!(["example.com/hold", "foregroundDeletion"]));
    sandbox.patch::<ChallengeInstance>("held", hold).await.accepted();

    sandbox.cluster.webhook().kill();
    assert_eq!(sandbox.create(instance("late", json!({}))).await.status, 500);
    let (kubectl, namespace) = (sandbox.kubectl(), sandbox.namespace.as_str());
    kubectl.stdout(["delete", "namespace", namespace, "--wait=false"]).await.unwrap();
    sandbox.wait("held", |it: &ChallengeInstance| it.metadata.deletion_timestamp.is_some()).await;
    sandbox.patch::<ChallengeInstance>("held", finalizers(json!([]))).await.accepted();

    // kubectl returns when the namespace is gone, which it cannot be while anything is in it.
    kubectl.stdout(["delete", "namespace", namespace, "--ignore-not-found"]).await.unwrap();
}
