//! `status --kind KIND` and `status KIND/NAME`, for kinds other than instances.

use kimo_client::{ApiResource, Gap, ObjectRef};
use kimo_core::marks::Object;

use super::args::Status;
use crate::background::{self, Installation};
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::marked::MarkedObject;
use crate::options::{Options, Output};
use crate::view::{json, list, marked, marked_detail, yaml};
use crate::{console, terminal};

pub(super) async fn show(
    command: &Status,
    resource: &ApiResource,
    name: &str,
    Cluster { client, namespace }: &Cluster,
    options: &Options,
) -> Result<(), Failure> {
    let read = client.metadata_of(ObjectRef { resource, namespace, name });
    let reply = console::wait_for(read).await.map_err(Failure::about_object)?;
    console::warn(&reply.warnings);
    let (index, installation) =
        tokio::join!(background::policies(client, Some(namespace)), Installation::read(client));
    installation.warn_if_off(resource);
    let object = MarkedObject::new(resource, reply.value, installation.home(), index.as_ref());
    let now = reply.now;
    match options.output {
        Output::Json => console::print(&json::render(&marked::object(&object, now)))?,
        Output::Yaml => console::print(&yaml::render(&marked::object(&object, now)))?,
        Output::Name => console::print(&marked::name(&object))?,
        _ if command.wants_detail(options) => {
            let client = client.clone().without_retries();
            let events = console::wait_for(client.events_of(&object.meta)).await;
            let events = events.map_err(|error| Gap { part: "events", code: error.code() });
            terminal::print(&marked_detail::render(&object, events, now))?;
        }
        _ => terminal::print(&marked::render(&[object], command.headers.layout(options), now))?,
    }
    Ok(())
}

pub(super) async fn list(
    command: &Status,
    resource: &ApiResource,
    Cluster { client, namespace }: &Cluster,
    options: &Options,
) -> Result<(), Failure> {
    let is_everywhere = options.connection.all_namespaces;
    let scope = (!is_everywhere && resource.is_namespaced).then_some(namespace.as_str());
    let labels = command.selection.filter().labels;
    let if_marked = |meta| Object::of(&meta).marked().is_some().then_some(meta);
    let reply = console::wait_for(client.list_metadata(resource, scope, labels, if_marked)).await?;
    console::warn(&reply.warnings);
    // The policies for a cluster-wide kind go by no other namespace's labels.
    let labelled = if resource.is_namespaced { scope } else { Some(namespace.as_str()) };
    let (index, installation) =
        tokio::join!(background::policies(client, labelled), Installation::read(client));
    installation.warn_if_off(resource);

    let (now, within) = (reply.now, command.filter.expiring_within);
    let judge = |meta| MarkedObject::new(resource, meta, installation.home(), index.as_ref());
    let mut objects: Vec<_> = reply.value.into_iter().map(judge).collect();
    objects.retain(|object| within.is_none_or(|span| marked::ends_within(object, span, now)));
    marked::sort_by_urgency(&mut objects, now);
    let document = || json::list(objects.iter().map(|object| marked::object(object, now)));
    match options.output {
        Output::Json => console::print(&json::render(&document()))?,
        Output::Yaml => console::print(&yaml::render(&document()))?,
        Output::Name => console::print(&objects.iter().map(marked::name).collect::<String>())?,
        _ if objects.is_empty() => {
            let such = if command.is_filtered() { "such " } else { "" };
            let things = format!("{such}marked {}", resource.id());
            console::remark(&if resource.is_namespaced {
                list::nothing_in(&things, scope)
            } else {
                format!("No {things}.")
            });
        }
        _ => {
            let mut layout = command.headers.layout(options);
            layout.has_namespace &= resource.is_namespaced;
            terminal::print(&marked::render(&objects, layout, now))?;
        }
    }
    Ok(())
}
