//! Collects the facts that decide whether a run is complete.

use strum::IntoEnumIterator;

use crate::{
    catalog::RequestOption,
    config::Settings,
    gate::{CoverageFacts, GradedCheck},
    target::ServerContext,
};

fn is_option_given(settings: &Settings, option: RequestOption) -> bool {
    match option {
        RequestOption::ProbeIssuer => settings.probe_issuer,
        RequestOption::ToolScope => !settings.tool_scope.is_empty(),
        RequestOption::ScopeImplies => !settings.scope_implies.is_empty(),
        RequestOption::SecondUserTokenEnv => settings.second_user_token_env.is_some(),
        RequestOption::ExpiredTokenEnv => settings.expired_token_env.is_some(),
        RequestOption::ForeignTokenEnv => settings.foreign_token_env.is_some(),
        RequestOption::WaitForExpiry => settings.wait_for_expiry,
        RequestOption::ForgeHost => settings.forge_host,
    }
}

pub fn collect_coverage_facts(context: &ServerContext, settings: &Settings, graded: &[GradedCheck]) -> CoverageFacts {
    let concluded = graded.iter().filter(|graded| graded.result.outcome.has_verdict());
    let annotations = context.annotations.lock();
    let is_named = |(tool, _): &&(String, String)| settings.call.iter().any(|call| call.tool == *tool);
    CoverageFacts {
        concluded_ids: concluded.map(|graded| graded.check.id.as_str()).collect(),
        authentication_failure: context.get_authentication_or_diagnosis().err(),
        dropped_operations: annotations.dropped_operations.clone(),
        untested_named_tools: annotations.untested_tools.iter().filter(is_named).cloned().collect(),
        given_options: RequestOption::iter().filter(|option| is_option_given(settings, *option)).collect(),
    }
}
