//! The type of a check that is implemented by a function.

use futures_util::future::BoxFuture;

use crate::{target::ServerContext, verdict::CheckOutput};

#[derive(Clone, Copy)]
pub struct Check {
    pub id: &'static str,
    pub run: for<'a> fn(&'a ServerContext) -> BoxFuture<'a, CheckOutput>,
}
