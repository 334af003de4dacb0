//! Redacts the secrets in a run, and sanitizes every string that came from a server or a user.
//!
//! The patterns list every field, so that adding a field fails to compile until its redaction is decided.

use std::{cell::RefCell, collections::HashMap};

use crate::{
    model::{
        CheckResult, CoverageGap, DiscoveryStep, Exchange, Message, Observation, OperationCoverage, Run, Target,
        TokenView,
    },
    redact::{MASK, Redactor, is_secret},
    text::{map_strings, sanitize_text, truncate_text},
};

const MAX_TEXT_LENGTH: usize = 4000;

pub fn redact_run(run: &mut Run, redactor: Redactor) {
    RunRedactor { redactor, cache: RefCell::default() }.redact_run(run);
}

struct RunRedactor {
    redactor: Redactor,
    /// Redacted text by input text. Most headers and bodies recur in many exchanges.
    cache: RefCell<HashMap<String, String>>,
}

impl RunRedactor {
    fn redact_text(&self, text: &str) -> String {
        let mut cache = self.cache.borrow_mut();
        cache
            .entry(truncate_text(text, MAX_TEXT_LENGTH))
            .or_insert_with_key(|text| sanitize_text(&self.redactor.redact_text(text)))
            .clone()
    }

    fn redact_texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.redact_text(text));
    }

    fn redact_run(&self, run: &mut Run) {
        let Run {
            target: Target { url, name, server, protocol_versions, url_digest: _ },
            untested_core_suites: _,
            findings: _,
            control_failed: _,
            options_digest: _,
            halted,
            gaps,
            notes,
            discovery,
            results,
            operations,
            contacted_hosts,
            server_output,
            schema: _,
            tool_version: _,
            started_at: _,
            duration_ms: _,
            mode: _,
            revision: _,
            strict: _,
            stale_baseline: _,
            requirements: _,
        } = run;
        self.redact_texts([url].into_iter().chain(name).chain(server).chain(halted));
        self.redact_texts([protocol_versions, notes, contacted_hosts, server_output].into_iter().flatten());
        for CoverageGap { reason, remedy } in gaps {
            self.redact_texts([reason, remedy]);
        }
        for DiscoveryStep { url, detail, title: _, state: _ } in discovery {
            self.redact_texts(url.iter_mut().chain([detail]));
        }
        for OperationCoverage { name, detail, state: _ } in operations {
            self.redact_texts([name, detail]);
        }
        results.iter_mut().for_each(|result| self.redact_result(result));
    }

    fn redact_result(&self, result: &mut CheckResult) {
        let CheckResult {
            summary,
            enable,
            observations,
            id: _,
            suite: _,
            outcome: _,
            title: _,
            requirement: _,
            level: _,
            levels: _,
            decisive: _,
            source: _,
            remedy: _,
            skip: _,
            cause: _,
            accepted: _,
            severity: _,
            impact: _,
            revision: _,
            exceeded_baseline_severity: _,
        } = result;
        self.redact_texts(enable.iter_mut().chain([summary]));
        for Observation { sent, got, expected, control, exchanges } in observations {
            self.redact_texts([sent, got, expected].into_iter().chain(control));
            exchanges.iter_mut().for_each(|exchange| self.redact_exchange(exchange));
        }
    }

    fn redact_exchange(&self, Exchange { method, url, request, token, response, error, status: _ }: &mut Exchange) {
        self.redact_texts([method, url].into_iter().chain(error));
        for Message { headers, body } in [request, response] {
            self.redact_texts(headers.iter_mut().flat_map(|(name, value)| [name, value]).chain([body]));
        }
        if let Some(TokenView { description, header, claims }) = token {
            self.redact_texts([description]);
            for (name, value) in claims.iter_mut().filter_map(|claims| claims.as_object_mut()).flatten() {
                if value.as_str().is_some_and(|text| is_secret(name, text)) {
                    *value = MASK.into();
                }
            }
            header.iter_mut().chain(claims).for_each(|part| map_strings(part, &|text| self.redact_text(text)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_secrets_before_escaping_control_characters() {
        let secrets = crate::redact::Secrets::default();
        secrets.add("two\twords");
        let mut run = Run {
            notes: vec!["got two\twords \x1b[2J".into()],
            ..serde_json::from_str(include_str!("../../fixtures/release-0.1.0/run.json")).unwrap()
        };
        redact_run(&mut run, secrets.build_redactor());
        assert_eq!(run.notes, [r"got <redacted> \u{1b}[2J"]);
    }
}
