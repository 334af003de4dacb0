//! Checks that each user's calls reach the upstream with that user's own upstream token.

use std::collections::HashSet;

use super::{
    repeated_calls::{CONCURRENT_USERS, get_repeated_call_results},
    token_match::{TokenMatch, find_token_matches},
};
use crate::{
    model::Severity,
    redact::SecretMatcher,
    target::{CrossUserRounds, Round, ServerContext, require_mock_upstream},
    tokens::SECOND_USER,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const EXPECTED: &str = "that user's own upstream token";

/// One user's rounds, and the upstream requests that contained that user's upstream tokens.
struct UserTraffic<'a> {
    sequential_rounds: &'a [Round],
    concurrent_round: &'a Round,
    token_matches: Vec<&'a TokenMatch<'a>>,
}

impl<'a> UserTraffic<'a> {
    fn count_token_requests(&self, route: &str, round: &Round) -> usize {
        self.token_matches
            .iter()
            .filter(|token_match| {
                round.traffic.contains(&token_match.request_index) && token_match.request.route() == route
            })
            .count()
    }

    /// Whether the request contains a marker that is unique to this user's calls.
    fn has_user_marker(&self, TokenMatch { request, .. }: &TokenMatch) -> bool {
        let body = String::from_utf8_lossy(&request.body);
        self.sequential_rounds
            .iter()
            .chain([self.concurrent_round])
            .any(|round| request.target.contains(round.marker) || body.contains(round.marker))
    }

    /// Whether `route` received the token of `other` in each of this user's sequential rounds, and never this user's.
    /// The second condition excludes follow-up requests and polling, which would use each user's own token.
    fn has_mixup_in_sequential_rounds(&self, other: &Self, route: &str) -> bool {
        let sequential_range = self.sequential_rounds[0].traffic.start..self.concurrent_round.traffic.start;
        self.sequential_rounds.iter().all(|round| other.count_token_requests(route, round) > 0)
            && !self.token_matches.iter().any(|token_match| {
                sequential_range.contains(&token_match.request_index) && token_match.request.route() == route
            })
    }

    /// Whether the concurrent round sent `route` fewer requests with this user's token, and more with the token of
    /// `other`, than each sequential round of the same calls.
    fn has_mixup_in_concurrent_round(&self, other: &Self, route: &str) -> bool {
        let (own_token_count, other_token_count) = (
            self.count_token_requests(route, self.concurrent_round),
            other.count_token_requests(route, self.concurrent_round),
        );
        self.sequential_rounds.iter().all(|round| own_token_count < self.count_token_requests(route, round))
            && other
                .sequential_rounds
                .iter()
                .all(|round| (1..other_token_count).contains(&other.count_token_requests(route, round)))
    }

    fn find_cross_user_request(&self, other: &Self) -> Option<&'a TokenMatch<'a>> {
        let mut routes = HashSet::new();
        other
            .token_matches
            .iter()
            .copied()
            .filter(|token_match| token_match.request_index >= self.sequential_rounds[0].traffic.start)
            .find(|token_match| {
                let route = token_match.request.route();
                self.has_user_marker(token_match)
                    || (routes.insert(route.clone())
                        && (self.has_mixup_in_sequential_rounds(other, &route)
                            || self.has_mixup_in_concurrent_round(other, &route)))
            })
    }
}

pub async fn check_cross_user(context: &ServerContext) -> CheckOutput {
    let (repeated_calls, mock) = (get_repeated_call_results(context).await?, require_mock_upstream(context)?);
    let CrossUserRounds { sequential_rounds, concurrent_rounds } =
        repeated_calls.cross_user_rounds.as_ref().map_err(NoVerdict::clone)?;
    let mut user_tokens = mock.upstream_tokens();
    user_tokens.retain(|token| token.subject.is_some());
    let matcher = SecretMatcher::new(user_tokens.iter().map(|token| token.value.as_str()));
    let matched = find_token_matches(
        &repeated_calls.traffic,
        sequential_rounds[0][0].traffic.start..repeated_calls.rejections_start,
        &matcher,
    );
    let (second_user_matches, first_user_matches) = matched.iter().partition(|matched| {
        [Some(SECOND_USER), Some(CONCURRENT_USERS[0])].contains(&user_tokens[matched.token_index].subject.as_deref())
    });
    let second_user = UserTraffic {
        sequential_rounds: &sequential_rounds[0],
        concurrent_round: &concurrent_rounds[0],
        token_matches: second_user_matches,
    };
    let first_user = UserTraffic {
        sequential_rounds: &sequential_rounds[1],
        concurrent_round: &concurrent_rounds[1],
        token_matches: first_user_matches,
    };
    let mut evidence = EvidenceCollector::default();
    for (user, other) in [(&second_user, &first_user), (&first_user, &second_user)] {
        if let Some((matched, call_result)) =
            user.find_cross_user_request(other).zip(user.sequential_rounds[0].calls.first())
        {
            let summary = format!(
                "The MCP server sends one user's call to {} with another user's upstream token",
                matched.request.host
            );
            evidence
                .record_observed_violation(summary, matched.build_evidence(Some(&call_result.response), EXPECTED))
                .with_severity(Severity::High);
        }
    }
    if let Some(call_result) =
        second_user.sequential_rounds[0].calls.first().filter(|_| !second_user.token_matches.is_empty())
    {
        evidence.record_pass(&call_result.response, EXPECTED);
    }
    evidence.build_verdict_or(
        "The MCP server used each user's own upstream token for that user's calls",
        NoVerdict::not_applicable("The mock upstream received no per-user token"),
    )
}
