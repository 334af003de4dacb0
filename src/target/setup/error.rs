//! The reasons that a server cannot be tested at all.

use crate::http::HttpResponse;

/// An error that prevents all checks from running.
pub struct SetupError {
    pub reason: String,
    /// The failed exchange, if the error is caused by the server's certificate.
    pub certificate_failure: Option<Box<HttpResponse>>,
}

impl From<String> for SetupError {
    /// `reason` becomes a sentence. A leading URL keeps its case.
    fn from(mut reason: String) -> Self {
        let starts_with_url = reason.split(' ').next().is_some_and(|word| word.contains("://"));
        reason.get_mut(..usize::from(!starts_with_url)).into_iter().for_each(str::make_ascii_uppercase);
        Self { reason, certificate_failure: None }
    }
}
