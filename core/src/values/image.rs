//! Which registry an image comes from.

/// Where container runtimes look for an image whose name has no registry.
const IMPLIED_REGISTRY: &str = "docker.io";

pub(crate) fn is_from(image: &str, place: &str) -> bool {
    let image = match image.split_once('/') {
        Some((first, _)) if is_registry(first) => image.to_owned(),
        Some(_) => format!("{IMPLIED_REGISTRY}/{image}"),
        None => format!("{IMPLIED_REGISTRY}/library/{image}"),
    };
    let place = place.trim_end_matches('/');
    // After a bare host, a colon would start a port, and so another registry.
    let ends: &[char] = if place.contains('/') { &['/', ':', '@'] } else { &['/'] };
    image.strip_prefix(place).is_some_and(|rest| rest.starts_with(ends) || rest.is_empty())
}

/// Whether an image could come from `place`.
pub(crate) fn is_place(place: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
    place.split('/').next().is_some_and(is_registry)
        && place.chars().all(is_plain)
        && !place.contains("//")
}

fn is_registry(first_part: &str) -> bool {
    first_part.contains(['.', ':'])
        || first_part == "localhost"
        || first_part.contains(char::is_uppercase)
}
