//! Tool calls, and the upstream requests that they caused.

use std::{ops::Range, sync::Arc};

use tokio::time::Instant;

use super::background_traffic::BackgroundTraffic;
use crate::{
    http::{HttpResponse, TransportErrorKind},
    mcp::RpcCall,
    mock::UpstreamRequest,
    model::{Coverage, OperationCoverage},
    verdict::NoVerdict,
};

/// Limits calls with other arguments, and repeats of calls that did not reach the upstream.
pub const MAX_ADDITIONAL_CALLS: usize = 200;

pub struct CallResult {
    pub call: RpcCall,
    pub response: HttpResponse,
    /// The indices of the upstream requests received during this call, or `None` if it ran concurrently with others.
    pub traffic_range: Option<Range<usize>>,
    /// The number of requests in `traffic_range` that are not background traffic.
    pub attributed_request_count: usize,
}

pub struct ToolCallResults {
    pub calls: Vec<CallResult>,
    /// The first `operation_count` entries of `calls` hold one call for each operation.
    pub operation_count: usize,
    /// The most calls that a later round repeats.
    pub repeat_limit: usize,
    pub background_traffic: BackgroundTraffic,
    /// The number of requests that the mock upstream received before the first of `calls`.
    pub traffic_start: usize,
    pub ended_at: Instant,
    pub inconclusive_reason: Option<NoVerdict>,
}

/// How many of `calls` to repeat so that each operation that reached the upstream, or may have, is included.
pub fn count_calls_to_repeat(calls: &[CallResult], operation_count: usize) -> usize {
    let may_use_upstream =
        |call_result: &&CallResult| call_result.was_observed() || call_result.traffic_range.is_none();
    calls.iter().take(operation_count).filter(may_use_upstream).count().max(MAX_ADDITIONAL_CALLS)
}

impl ToolCallResults {
    pub fn get_repeat_count(&self) -> usize {
        count_calls_to_repeat(&self.calls, self.operation_count)
    }
    /// Whether any operation sent an upstream request, during its call or among `later_requests`.
    pub fn reached_upstream(&self, later_requests: &[UpstreamRequest]) -> bool {
        self.calls.iter().any(CallResult::was_observed)
            || (!self.calls.is_empty()
                && later_requests.iter().any(|request| self.background_traffic.is_tool_traffic(request)))
    }
}

impl CallResult {
    pub fn has_timed_out(&self) -> bool {
        self.response.has_error_kind(TransportErrorKind::TimedOut)
    }

    pub fn was_observed(&self) -> bool {
        self.attributed_request_count > 0
    }

    /// Returns the tool's name and the reason, if this call of a tool neither returned a result nor reached the upstream.
    pub fn find_untested_tool(&self) -> Option<(String, String)> {
        let (name, coverage) =
            (self.call.item_name().filter(|_| self.call.method == "tools/call")?, self.build_coverage());
        (coverage.state == Coverage::NotExercised).then(|| (name.into(), coverage.detail))
    }

    pub fn build_coverage(&self) -> OperationCoverage {
        let (state, detail) = match &self.traffic_range {
            _ if self.was_observed() => (
                Coverage::Observed,
                format!("{} to the mock upstream", format_request_count(self.attributed_request_count)),
            ),
            _ if self.has_timed_out() => (Coverage::NotExercised, "did not return within --timeout".into()),
            _ if !self.response.has_result() => (
                Coverage::NotExercised,
                format!("returned {}; set its arguments with --call TOOL=JSON", self.response.describe()),
            ),
            Some(_) => (Coverage::Unobserved, "the mock upstream received no request attributable to this call".into()),
            None => {
                (Coverage::Unobserved, "ran concurrently with other calls, so its traffic cannot be attributed".into())
            }
        };
        OperationCoverage { name: self.call.format_name(), state, detail }
    }
}

pub fn format_request_count(count: usize) -> String {
    format!("{count} request{}", if count == 1 { "" } else { "s" })
}

pub struct Round {
    pub calls: Vec<CallResult>,
    pub traffic: Range<usize>,
    /// A string that occurs only in the arguments of this round's calls.
    pub marker: &'static str,
}

/// The second user's rounds come first in each pair.
pub struct CrossUserRounds {
    /// Run one user at a time, because the second user's upstream token may replace the first user's.
    pub sequential_rounds: [Vec<Round>; 2],
    /// Run at the same time, because the server may store a token in a variable that calls share.
    pub concurrent_rounds: [Round; 2],
}

pub struct RepeatedCallResults {
    pub tool_calls: Arc<ToolCallResults>,
    /// Every request that the mock upstream received during the run.
    pub traffic: Vec<UpstreamRequest>,
    /// The index in `traffic` at which the rejection round starts.
    pub rejections_start: usize,
    pub cross_user_rounds: Result<CrossUserRounds, NoVerdict>,
    pub rejection_round: Result<Round, NoVerdict>,
}
