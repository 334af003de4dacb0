//! Identifies upstream requests that no tool causes, such as policy lookups and health checks. They are searched for
//! tokens too, but do not count as coverage of a tool.

use std::collections::HashSet;

use crate::mock::UpstreamRequest;

pub type RequestKey = (String, String, Vec<u8>);

pub struct BackgroundTraffic {
    /// Requests received before any listed operation was called.
    pub idle_requests: HashSet<RequestKey>,
    /// Requests that accompany every call, even one to an unknown tool.
    pub per_call_requests: Vec<RequestKey>,
    pub listing_requests: Vec<RequestKey>,
}

pub fn build_request_key(request: &UpstreamRequest) -> RequestKey {
    (request.host.clone(), request.target.clone(), request.body.clone())
}

impl BackgroundTraffic {
    /// Counts the requests in `call_traffic`, recorded during one call, that are not background traffic.
    pub fn count_attributed_requests(&self, call_traffic: &[UpstreamRequest]) -> usize {
        let mut attributed_requests: Vec<_> = call_traffic.iter().map(build_request_key).collect();
        for background_request in &self.per_call_requests {
            attributed_requests
                .iter()
                .position(|request| request == background_request)
                .map(|index| attributed_requests.swap_remove(index));
        }
        let is_triggered_by_call =
            |request| self.per_call_requests.contains(request) || self.listing_requests.contains(request);
        attributed_requests
            .iter()
            .filter(|request| is_triggered_by_call(request) || !self.idle_requests.contains(request))
            .count()
    }

    pub fn is_tool_traffic(&self, request: &UpstreamRequest) -> bool {
        let request = build_request_key(request);
        !self.idle_requests.contains(&request)
            && !self.per_call_requests.contains(&request)
            && !self.listing_requests.contains(&request)
    }
}
