//! Making the keys that KIMO keeps in Secrets.

use k8s_openapi::api::core::v1::Secret;
use kimo_runtime::retry::{CallError, QUICK_CALL, call};
use kube::api::PostParams;
use kube::{Api, Client};

/// Creates the Secret that `holding` makes of random bytes. One that exists is never replaced.
pub(crate) async fn create_key(
    client: &Client,
    namespace: &str,
    holding: fn(&[u8; 32]) -> Secret,
) -> Result<(), CallError> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| CallError::Other(error.to_string()))?;
    let secrets = Api::namespaced(client.clone(), namespace);
    match call(QUICK_CALL, secrets.create(&PostParams::default(), &holding(&random))).await {
        Err(error) if !error.is_outdated() && !error.is_namespace_ending() => Err(error),
        _ => Ok(()),
    }
}
