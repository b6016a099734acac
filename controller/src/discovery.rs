//! Reading what the cluster says about itself. These facts rarely change, and a cluster may lack the
//! objects that hold them, so they are polled.

use std::time::Duration;

use kimo_core::context::network::{Discovered, Gateway};
use kimo_runtime::retry::{CallError, QUICK_CALL, call};
use kube::Client;
use serde_json::Value;
use tokio::sync::mpsc;

const INTERVAL: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const API_SERVERS: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";
const CILIUM: &str = "/apis/cilium.io";

/// Reports the first complete reading, and then each change.
pub(crate) fn follow(
    client: &Client,
    gateway: Option<Gateway>,
) -> mpsc::UnboundedReceiver<Discovered> {
    let ((sender, receiver), client) = (mpsc::unbounded_channel(), client.clone());
    tokio::spawn(async move {
        let mut known = None;
        loop {
            let reading = read(&client, gateway.as_ref(), known.as_ref()).await;
            if let Some(reading) = reading.filter(|it| Some(it) != known.as_ref()) {
                // The receiver only goes when the controller stops.
                let _ = sender.send(known.insert(reading).clone());
            }
            tokio::time::sleep(if known.is_some() { INTERVAL } else { RETRY_INTERVAL }).await;
        }
    });
    receiver
}

async fn read(
    client: &Client,
    gateway: Option<&Gateway>,
    known: Option<&Discovered>,
) -> Option<Discovered> {
    let gateway = async {
        let Some(Gateway { namespace, name, .. }) = gateway else { return Some(Value::Null) };
        let group = "/apis/gateway.networking.k8s.io/v1";
        get(client, &format!("{group}/namespaces/{namespace}/gateways/{name}")).await
    };
    let (slice, gateway, cilium) =
        tokio::join!(get(client, API_SERVERS), gateway, get(client, CILIUM));
    let (slice, gateway) = (slice?, gateway?);
    let addresses = items(&slice["endpoints"]).flat_map(|it| items(&it["addresses"]));
    let mut api_servers: Vec<_> = addresses.filter_map(|it| it.as_str()?.parse().ok()).collect();
    // The list is empty for a moment while the only API server restarts.
    if let Some(known) = known.filter(|_| api_servers.is_empty()) {
        api_servers.clone_from(&known.api_servers);
    }
    let https = items(&gateway["spec"]["listeners"]).filter(|it| it["protocol"] == "HTTPS");
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let https_listeners =
        https.filter_map(|it| Some((text(&it["name"])?, text(&it["hostname"])))).collect();
    Some(Discovered { api_servers, https_listeners, has_cilium: !cilium?.is_null() })
}

/// The object at `path`, which is null if there is none or it is forbidden. `None` after a passing error.
async fn get(client: &Client, path: &str) -> Option<Value> {
    let request = http::Request::get(path).body(Vec::new()).ok()?;
    match call(QUICK_CALL, client.request(request)).await {
        Ok(object) => Some(object),
        Err(CallError::Refused(status)) if status.code == 404 => Some(Value::Null),
        Err(error) => {
            tracing::warn!(path, %error, "cannot read this; trying again");
            (!error.is_transient()).then_some(Value::Null)
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
