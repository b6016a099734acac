//! What is wrong with a template's proof of work.

use super::expiry::duration_error;
use crate::resources::ProofOfWork;
use crate::values::error::{Code, FieldError, quote};

/// What is wrong with a template's `pow`, enabled or not.
pub(crate) fn errors(pow: &ProofOfWork) -> Vec<FieldError> {
    let malformed = |path, problem: String| FieldError::new(Code::InvalidRequest, path, problem);
    let mut errors = Vec::new();
    if let Some(bits) = pow.difficulty.filter(|bits| !(0..=256).contains(bits)) {
        let problem = format!("{bits} is out of range; write 0 to 256");
        errors.push(malformed("spec.pow.difficulty", problem));
    }
    if let Some(other) = pow.algorithm.as_ref().filter(|name| *name != ProofOfWork::ALGORITHM) {
        let problem = format!("{} is unknown; write {}", quote(other), ProofOfWork::ALGORITHM);
        errors.push(malformed("spec.pow.algorithm", problem));
    }
    errors.extend(duration_error("spec.pow.ttl", pow.ttl.as_deref()));
    errors
}
