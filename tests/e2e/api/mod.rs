//! The REST API, as a scoring backend uses it.

mod failures;
mod flags;
mod guards;
mod instances;
mod pow;
mod receiver;

mod replicas;
mod rounds;

use http::{HeaderMap, Method};
use kimo_tests::RestApi;
use serde_json::Value;

use crate::fixture::Sandbox;

/// A replica of `kimo-api`, and a caller that has its key.
struct Backend {
    api: RestApi,
    http: reqwest::Client,
}

/// What the API answered. An empty body is null.
#[derive(Debug)]
#[must_use = "assert that the request succeeded or was refused"]
struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Value,
}

impl Backend {
    /// Starts a replica for the sandbox's namespace.
    async fn start(sandbox: &Sandbox) -> Self {
        Self::start_with(sandbox, &[]).await
    }

    async fn start_with(sandbox: &Sandbox, environment: &[(&'static str, &str)]) -> Self {
        let api = sandbox.cluster.start_api_with(&sandbox.namespace, environment).await.unwrap();
        // On a busy machine, a test can pause for as long as the API keeps an idle connection.
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
        Self { api, http: http.build().unwrap() }
    }

    /// A request with no key, for a `path` under `/api/v1`.
    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("{}/api/v1/{path}", self.api.url()))
    }

    /// Calls the body a form, as `curl -d` does.
    async fn send(&self, method: Method, path: &str, body: String) -> Answer {
        let request = self.request(method, path).bearer_auth(RestApi::KEY).body(body);
        Answer::to(request.header("content-type", "application/x-www-form-urlencoded")).await
    }

    async fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path, String::new()).await
    }

    async fn post(&self, path: &str, body: Value) -> Answer {
        self.send(Method::POST, path, body.to_string()).await
    }

    async fn patch(&self, path: &str, body: Value) -> Answer {
        self.send(Method::PATCH, path, body.to_string()).await
    }

    async fn delete(&self, path: &str) -> Answer {
        self.send(Method::DELETE, path, String::new()).await
    }

    /// The names in a list.
    async fn names(&self, path: &str) -> Vec<String> {
        self.get(path).await.success(200).as_array().unwrap().iter().map(name_of).collect()
    }
}

impl Answer {
    async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        let body = if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() };
        Self { status, headers, body }
    }

    /// Asserts the status, and returns the body.
    #[track_caller]
    fn success(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body.clone()
    }

    /// Asserts the status and the code, and returns the message.
    #[track_caller]
    fn refused(&self, status: u16, code: &str) -> String {
        assert_eq!(
            (self.status, self.body["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.body
        );
        assert_eq!(self.headers["content-type"], "application/json");
        self.body["message"].as_str().unwrap().to_owned()
    }
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}
