//! The OpenAPI document. Each route describes itself; this adds what they have in common.

use std::sync::{Arc, LazyLock};

use axum::http::header;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;
use crate::error::Error;
use crate::routes;

/// What any route that needs a key may answer.
const COMMON_FAILURES: [(&str, &str); 5] = [
    ("400", "The request is malformed: invalid_request, invalid_ttl or invalid_expires_at"),
    ("401", "The key is missing or wrong: unauthorized"),
    ("408", "The request arrived too slowly: request_timeout"),
    ("413", "The body is larger than 64 KiB: body_too_large"),
    ("503", "The cluster cannot be used. Unless the code is outcome_unknown, try again"),
];

/// The operations that take the name of an instance.
const ON_INSTANCE: [&str; 5] = ["get_instance", "extend", "set_expiry", "fork", "stop"];

#[derive(OpenApi)]
#[openapi(
    info(title = "KIMO", description = "Launch, extend and stop challenge instances."),
    components(schemas(Error)),
    security(("key" = []))
)]
struct Frame;

/// The route that serves the document. It needs no key.
pub(crate) fn route() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default().routes(utoipa_axum::routes!(openapi))
}

/// Get this document
#[utoipa::path(
    get,
    path = "/api/v1/openapi.json",
    security(()),
    responses((status = OK, description = "The OpenAPI document", body = Object))
)]
async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(document);
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}

fn document() -> String {
    let mut document = Frame::openapi();
    // The macro takes one from the package, even if that names none.
    document.info.license = None;
    let key = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", key);
    document.merge(routes::open().merge(route()).into_openapi());
    document.merge(with_failures(routes::guarded().into_openapi()));

    let mut document = json!(document);
    describe_choices(&mut document["components"]["schemas"]);
    let link = |id| {
        (id, json!({"operationId": id, "parameters": {"name": "$response.body#/metadata/name"}}))
    };
    for path in ["/api/v1/instances", "/api/v1/instances/{name}/fork"] {
        document["paths"][path]["post"]["responses"]["201"]["links"] =
            ON_INSTANCE.into_iter().map(link).collect();
    }
    format!("{document:#}\n")
}

/// Says which fields exclude each other, which the derive cannot. A null counts as absent.
fn describe_choices(schemas: &mut Value) {
    let given =
        |field: &str| json!({"required": [field], "properties": {field: {"type": "string"}}});
    schemas["Extension"]["oneOf"] = json!(["ttl", "by", "in", "until"].map(given));
    let endings = ["ttl", "expires_at"].map(given);
    schemas["Expiry"]["oneOf"] = json!(endings);
    for request in ["LaunchRequest", "ForkRequest"] {
        schemas[request]["not"] = json!({"allOf": endings});
    }
}

fn with_failures(mut routes: openapi::OpenApi) -> openapi::OpenApi {
    let operations = (routes.paths.paths.values_mut())
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete]);
    for operation in operations.flatten() {
        for (status, description) in COMMON_FAILURES {
            let failure = ResponseBuilder::new()
                .description(description)
                .content("application/json", Content::new(Some(Ref::from_schema_name("Error"))));
            operation.responses.responses.entry(status.to_owned()).or_insert(failure.into());
        }
    }
    routes
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    #[test]
    fn the_committed_document_matches_the_routes() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.json");
        if env::var_os("UPDATE_MANIFESTS").is_some() {
            fs::write(path, super::document()).unwrap();
        }
        let is_current = fs::read_to_string(path).unwrap() == super::document();
        assert!(is_current, "{path} is stale; run UPDATE_MANIFESTS=1 cargo test openapi");
    }
}
