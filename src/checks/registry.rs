//! Maps each check of the catalog to its implementation.

use super::{
    audience, authorization_server, canonical_uri, challenge,
    check::Check,
    confused_deputy, expiry, metadata, passthrough, scope,
    token::{self, report_crash},
    token_defect::check_token_defect,
    transport::{self, tls::report_invalid_certificate},
};
use crate::{
    catalog::{CheckDefinition, CheckId},
    http::HttpResponse,
    target::{ServerContext, SetupError},
    verdict::{CheckOutput, NoVerdict},
};

const SUITES: &[&[Check]] = &[
    challenge::CHECKS,
    metadata::CHECKS,
    canonical_uri::CHECKS,
    token::CHECKS,
    audience::CHECKS,
    expiry::CHECKS,
    scope::CHECKS,
    transport::CHECKS,
    passthrough::CHECKS,
    authorization_server::CHECKS,
    confused_deputy::CHECKS,
];

fn find_function(id: &str) -> Option<&'static Check> {
    SUITES.iter().copied().flatten().find(|function| function.id == id)
}

pub async fn run_check(context: &ServerContext, check: &CheckDefinition) -> CheckOutput {
    match (check.token_defect, find_function(&check.id)) {
        (Some(defect), _) => check_token_defect(context, defect).await,
        (None, Some(function)) => (function.run)(context).await,
        (None, None) => Err(NoVerdict::inconclusive("This build has no implementation of the check")),
    }
}

/// Returns the finding of `check` about an error that aborted the run, if that check reports such errors.
pub fn evaluate_setup_error(check: &'static CheckDefinition, error: &SetupError) -> Option<CheckOutput> {
    let response = error.certificate_failure.as_ref().filter(|_| check.check_id() == CheckId::TRANSPORT_CERTIFICATE)?;
    Some(report_invalid_certificate(response))
}

/// Returns the finding of `check` about a request that crashes the server, if that check reports crashes.
pub fn evaluate_crash(
    check: &'static CheckDefinition,
    response: &HttpResponse,
    is_server_down: bool,
) -> Option<CheckOutput> {
    (check.check_id() == CheckId::TOKEN_NO_CRASH).then(|| report_crash(response, is_server_down))
}

pub fn build_crash_reason() -> NoVerdict {
    NoVerdict::blocked_by(CheckId::TOKEN_NO_CRASH, "The MCP server crashed during this check")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::get_catalog;

    #[test]
    fn every_check_has_exactly_one_token_defect_or_function() {
        let list_functions = || SUITES.iter().copied().flatten();
        for check in get_catalog().checks() {
            let function_count = list_functions().filter(|function| function.id == check.id).count();
            assert_eq!(function_count + usize::from(check.token_defect.is_some()), 1, "{}", check.id);
        }
        for function in list_functions() {
            assert!(get_catalog().find_check(function.id).is_some(), "{} is not in the catalog", function.id);
        }
    }
}
