//! From the documents of every file to findings, whatever order they come in.

use std::collections::{BTreeMap, BTreeSet};

use kimo_client::Client;
use kimo_core::Code;
use kimo_core::keys::TRACKING_ANNOTATION;
use serde_json::Value;

use super::catalog::{Catalog, Labels};
use super::envelope::{self, EnvelopeError, ResourceKind};
use super::marks::{self, MarkReview};
use crate::failure::Failure;
use crate::manifests::{Contents, Manifest, Problem, Source};
use crate::view::validation::{Finding, Place, Report, Severity, Subject};

pub(super) struct Review {
    /// For objects that name none.
    namespace: String,
    tracked: bool,
    candidates: Vec<Candidate>,
    /// The objects of other kinds.
    others: Vec<Document>,
    labels: Vec<(String, Labels)>,
    report: Report,
}

/// One of KIMO's objects.
struct Candidate {
    kind: ResourceKind,
    document: Document,
}

pub(super) struct Document {
    file: Option<String>,
    pub(super) manifest: Manifest,
    pub(super) subject: Subject,
}

impl Review {
    pub(super) fn new(namespace: String, tracked: bool) -> Self {
        let report = Report::default();
        Self {
            namespace,
            tracked,
            candidates: Vec::new(),
            others: Vec::new(),
            labels: Vec::new(),
            report,
        }
    }

    /// Takes in one file.
    pub(super) fn add(&mut self, source: &Source, contents: Result<Contents, Problem>) {
        let file = source.path().map(|path| path.display().to_string());
        let finding = |severity, Problem { line, message }| Finding {
            place: Some(Place { file: file.clone(), line }),
            ..Finding::new(severity, message)
        };
        match contents {
            Err(problem) => self.report.findings.push(finding(Severity::Unreadable, problem)),
            Ok(Contents { manifests, warnings }) => {
                let warnings = warnings.into_iter().map(|w| finding(Severity::Warning, w));
                self.report.findings.extend(warnings);
                for manifest in manifests {
                    self.sort(file.as_deref(), manifest, source.is_named);
                }
            }
        }
    }

    fn sort(&mut self, file: Option<&str>, manifest: Manifest, is_named: bool) {
        let object = &manifest.object;
        let kind = envelope::identify(object, is_named).transpose();
        let text = |value: &Value| value.as_str().filter(|t| !t.is_empty()).map(str::to_owned);
        let namespace = text(&object["metadata"]["namespace"]).or(Some(self.namespace.clone()));
        let subject = Subject {
            kind: text(&object["kind"]),
            namespace: namespace.filter(|_| !matches!(kind, Some(Ok(ResourceKind::Policy)))),
            name: text(&object["metadata"]["name"]),
        };
        if kind.is_none() {
            self.labels.extend(namespace_labels(object));
        }
        let kind =
            kind.map(|kind| kind.and_then(|kind| envelope::check_size(object).map(|()| kind)));
        let document = Document { file: file.map(str::to_owned), manifest, subject };
        match kind {
            None if document.subject.kind.is_some() => self.others.push(document),
            None => self.report.skipped += 1,
            Some(Ok(kind)) => self.candidates.push(Candidate { kind, document }),
            Some(Err(rejection)) => self.report.add_object(vec![document.rejection(rejection)]),
        }
    }

    /// Those that the objects are in.
    pub(super) fn namespaces(&self) -> BTreeSet<&str> {
        self.candidates.iter().filter_map(|c| c.document.subject.namespace.as_deref()).collect()
    }

    pub(super) fn judge(&mut self, catalog: &mut Catalog) {
        for (namespace, labels) in self.labels.drain(..) {
            catalog.label(&namespace, labels);
        }
        self.candidates.sort_by_key(|candidate| candidate.kind);
        let mut seen = BTreeMap::new();
        for candidate in &self.candidates {
            let document = &candidate.document;
            let mut findings = candidate.judge(catalog, self.tracked);
            if document.subject.name.is_some()
                && let Some(earlier) = seen.insert(&document.subject, document.place(""))
            {
                let message = format!("is also defined at {earlier}; only one can take effect");
                findings.push(document.warning(format!("metadata.name {message}")));
            }
            self.report.add_object(findings);
        }
        let doubts: Vec<_> =
            self.namespaces().into_iter().filter_map(|name| catalog.doubt_about(name)).collect();
        self.report.findings.extend(doubts.into_iter().map(|d| Finding::new(Severity::Warning, d)));
    }

    /// Judges the objects of other kinds, once the catalog has the policies of the files.
    pub(super) async fn judge_marks(
        &mut self,
        catalog: &Catalog,
        client: Option<&Client>,
    ) -> Result<(), Failure> {
        if !self.others.iter().any(|it| marks::is_marked(it) || catalog.names_kind(None)) {
            self.report.skipped += self.others.len();
            return Ok(());
        }
        let mut review = MarkReview::new(catalog, client).await?;
        for document in &mut self.others {
            match review.judge(document).await? {
                Some(findings) => self.report.add_object(findings),
                None => self.report.skipped += 1,
            }
        }
        Ok(())
    }

    pub(super) fn into_report(mut self) -> Report {
        if self.report.checked == 0 && !self.report.has_unreadable() {
            let message = "found no KIMO object, so nothing was checked".to_owned();
            self.report.findings.push(Finding::new(Severity::Warning, message));
        }
        self.report.findings.sort_by(|a, b| a.place.cmp(&b.place));
        self.report
    }
}

impl Candidate {
    /// Its findings. If it is valid, it joins the catalog.
    fn judge(&self, catalog: &mut Catalog, tracked: bool) -> Vec<Finding> {
        let Self { kind, document } = self;
        let namespace = document.subject.namespace.as_deref().unwrap_or_default();
        let mut object = document.manifest.object.clone();
        let errors = envelope::check_schema(*kind, &mut object);
        let is_sound = errors.is_empty();
        let mut findings: Vec<_> =
            errors.into_iter().map(|rejection| document.rejection(rejection)).collect();
        findings.extend(envelope::warnings(&object).into_iter().map(|w| document.warning(w)));

        let admit = |is_tracked: bool| {
            let mut object = object.clone();
            if is_tracked && *kind == ResourceKind::Instance {
                // It stands for whichever mark the GitOps tool adds when it applies an instance.
                object["metadata"]["annotations"][TRACKING_ANNOTATION] = "".into();
            }
            catalog.admit(namespace, &object)
        };
        match admit(tracked) {
            Ok(stamped) => {
                if is_sound {
                    catalog.store(*kind, namespace, &stamped.object);
                }
                findings.extend(stamped.warnings.into_iter().map(|w| document.warning(w)));
            }
            Err(refusal) => {
                let errors = refusal.errors().iter();
                findings.extend(errors.map(|f| document.error(f.code, &f.field, f.to_string())));
                if !tracked && admit(true).is_ok() {
                    let field = refusal.errors().first().map_or("", |error| &error.field);
                    let hint =
                        "is no fault if Helm or a GitOps tool applies this; if so, add --tracked";
                    findings.push(document.warning(format!("{field} {hint}")));
                }
            }
        }
        findings
    }
}

impl Document {
    fn place(&self, field: &str) -> Place {
        Place { file: self.file.clone(), line: Some(self.manifest.line_of(field)) }
    }

    pub(super) fn finding(
        &self,
        severity: Severity,
        field: Option<&str>,
        message: String,
    ) -> Finding {
        Finding {
            place: Some(self.place(field.unwrap_or_default())),
            subject: Some(self.subject.clone()),
            field: field.map(str::to_owned),
            ..Finding::new(severity, message)
        }
    }

    pub(super) fn error(&self, code: Code, field: &str, message: String) -> Finding {
        self.finding(Severity::Error(code), Some(field), message)
    }

    pub(super) fn rejection(&self, rejection: EnvelopeError) -> Finding {
        self.error(EnvelopeError::CODE, &rejection.field, rejection.message)
    }

    /// Warnings are only text. One that is about a field starts with it, or with a code and then it.
    fn warning(&self, message: String) -> Finding {
        let field = match message.split(' ').find(|word| !word.ends_with(':')) {
            Some("template") => Some("spec.templateRef"),
            word => word.filter(|word| word.starts_with("spec.") || word.starts_with("metadata.")),
        };
        self.finding(Severity::Warning, field.map(str::to_owned).as_deref(), message)
    }
}

/// The name and the labels of `object`, if it is a Namespace.
fn namespace_labels(object: &Value) -> Option<(String, Labels)> {
    let is_namespace = object["apiVersion"] == "v1" && object["kind"] == "Namespace";
    let name = object["metadata"]["name"].as_str().filter(|_| is_namespace)?;
    let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    let labels =
        labels.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into()));
    Some((name.to_owned(), labels.collect()))
}
