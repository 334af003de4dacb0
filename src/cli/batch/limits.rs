//! Limits the number of targets that are tested concurrently.

use std::{collections::HashMap, num::NonZeroUsize};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{config::ListedTarget, syntax::uri::RawUri};

const DEFAULT_PER_HOST: usize = 4;
const MAX_CONCURRENT_TARGETS: usize = 32;
/// The peak number of connections of one run, to its server and its issuers.
const FILE_DESCRIPTORS_PER_TARGET: usize = 64;

pub struct ConcurrencyLimits {
    host_semaphores: HashMap<String, Semaphore>,
    global_semaphore: Semaphore,
}

impl ConcurrencyLimits {
    pub fn new(targets: &[ListedTarget], per_host: Option<NonZeroUsize>) -> Self {
        let per_host = per_host.map_or(DEFAULT_PER_HOST, NonZeroUsize::get).min(MAX_CONCURRENT_TARGETS);
        // The extra `FILE_DESCRIPTORS_PER_TARGET` are reserved for the process itself.
        let requested_descriptors = (MAX_CONCURRENT_TARGETS + 1) * FILE_DESCRIPTORS_PER_TARGET;
        let granted_descriptors = rlimit::increase_nofile_limit(requested_descriptors as u64)
            .map_or(0, |limit| limit.min(requested_descriptors as u64) as usize);
        Self {
            host_semaphores: targets.iter().map(|target| (parse_host(&target.url), Semaphore::new(per_host))).collect(),
            global_semaphore: Semaphore::new(
                (granted_descriptors / FILE_DESCRIPTORS_PER_TARGET).saturating_sub(1).max(1),
            ),
        }
    }

    /// Acquires the host's permit before the global one, so that targets queued for a busy host block no other host.
    pub async fn acquire_permits(&self, url: &str) -> [Option<SemaphorePermit<'_>>; 2] {
        [self.host_semaphores[&parse_host(url)].acquire().await.ok(), self.global_semaphore.acquire().await.ok()]
    }
}

fn parse_host(url: &str) -> String {
    RawUri::parse(url).map(|uri| uri.host.to_ascii_lowercase()).unwrap_or_default()
}
