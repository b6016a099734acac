//! Reading what the cluster says about itself. These facts rarely change, and a cluster may lack the
//! objects that hold them, so they are polled.

use std::time::Duration;

use kimo_core::context::network::{Discovered, Gateway};
use kimo_runtime::retry::{CallError, call};
use kube::Client;
use serde_json::Value;
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_secs(10);
/// Short, as a controller that starts waits for the first reading.
const TIMEOUT: Duration = Duration::from_secs(3);
const API_SERVERS: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";
const AUTOPILOT: &str = "/apis/auto.gke.io";

/// Returns after the first reading. A fact that cannot be read keeps its last value.
pub(crate) async fn follow(
    client: &Client,
    gateway: Option<Gateway>,
) -> watch::Receiver<Discovered> {
    let mut known = Discovered::default();
    read_into(&mut known, client, gateway.as_ref()).await;
    let (sender, receiver) = watch::channel(known.clone());
    let client = client.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(INTERVAL).await;
            read_into(&mut known, &client, gateway.as_ref()).await;
            sender.send_if_modified(|sent| std::mem::replace(sent, known.clone()) != known);
        }
    });
    receiver
}

async fn read_into(known: &mut Discovered, client: &Client, gateway: Option<&Gateway>) {
    let gateway = async {
        let Gateway { namespace, name } = gateway?;
        let group = "/apis/gateway.networking.k8s.io/v1";
        get(client, &format!("{group}/namespaces/{namespace}/gateways/{name}")).await
    };
    let (slice, gateway, autopilot) =
        tokio::join!(get(client, API_SERVERS), gateway, get(client, AUTOPILOT));
    if let Some(slice) = slice {
        let addresses = items(&slice["endpoints"]).flat_map(|it| items(&it["addresses"]));
        known.api_servers = addresses.filter_map(|it| it.as_str()?.parse().ok()).collect();
    }
    if let Some(gateway) = gateway {
        let https = items(&gateway["spec"]["listeners"]).filter(|it| it["protocol"] == "HTTPS");
        known.https_listeners =
            https.filter_map(|it| Some(it["name"].as_str()?.to_owned())).collect();
    }
    if let Some(group) = autopilot {
        known.is_autopilot = !group.is_null();
    }
}

/// The object at `path`, which is null if there is none. `None` if that cannot be told.
async fn get(client: &Client, path: &str) -> Option<Value> {
    let request = http::Request::get(path).body(Vec::new()).ok()?;
    match call(TIMEOUT, client.request(request)).await {
        Ok(object) => Some(object),
        Err(CallError::Refused(status)) if status.code == 404 => Some(Value::Null),
        Err(error) => {
            tracing::warn!(path, %error, "cannot read this; trying again");
            None
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
