mod flows;
mod objects;
mod pods;
mod reading;

use super::DesiredObject;
use crate::resources::{ChallengeInstance, TemplateSpec};

fn workload(instance: &ChallengeInstance, template: &TemplateSpec) -> DesiredObject {
    super::workload(instance, template, "web-alpha".to_owned())
}
