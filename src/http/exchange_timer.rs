//! The timeout of one exchange, which excludes the time that its follow-up requests wait for a rate limit.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

/// Holds the deadline, or `None` while the timer is suspended.
pub struct ExchangeTimer(watch::Sender<Option<Instant>>);

impl ExchangeTimer {
    pub fn start(timeout: Duration) -> Self {
        Self(watch::Sender::new(Some(Instant::now() + timeout)))
    }

    pub async fn wait_for_expiry(&self) {
        let mut receiver = self.0.subscribe();
        loop {
            let deadline = *receiver.borrow_and_update();
            match deadline {
                Some(deadline) if timeout_at(deadline, receiver.changed()).await.is_err() => return,
                Some(_) => {}
                None => drop(receiver.changed().await),
            }
        }
    }

    pub async fn suspend_during<T>(&self, future: impl Future<Output = T>) -> T {
        let (deadline, suspended_at) = (self.0.send_replace(None), Instant::now());
        let output = future.await;
        self.0.send_replace(deadline.map(|deadline| deadline + suspended_at.elapsed()));
        output
    }
}
