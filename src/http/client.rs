//! The HTTP client of one run. It applies the timeout and the address filter, and sends tokens only to the target.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::time::Instant;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};
use url::{Origin, Url};

use super::{
    address_filter::AddressFilter,
    body::{EventStream, MAX_DOCUMENT_BYTES, MAX_RPC_RESPONSE_BYTES, read_head, read_text},
    bucket::LimitError,
    ceiling::{Ceiling, RateLimit},
    connections::{ConnectionReuse, Connections, Interception, Routing, USER_AGENT},
    credential::Token,
    error::{TransportError, TransportErrorKind},
    exchange_timer::ExchangeTimer,
    history::RequestHistory,
    json::DOCUMENT_JSON_LIMIT,
    limiter::{OriginLimiter, Ticket},
    memory_budget::{MemoryBudget, SMALL_BODY_BYTES},
    pause::PauseLog,
    request::{BodyMode, HttpRequest},
    response::HttpResponse,
    retry::{RetrySender, Transport, get_path},
    rpc::RpcResponse,
    secret_collector::SecretCollector,
    throttle::{Priority, Throttle, TimeoutGroup},
};
use crate::{
    redact::{MASK, Secrets},
    syntax::uri::RawUri,
};

const MAX_REDIRECTS: usize = 5;
/// How much of an error body is retained after parsing. A JSON-RPC result is truncated to `SMALL_BODY_BYTES`.
const MAX_ERROR_BODY_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct HttpClientOptions {
    pub target: String,
    /// The target's public URL; requests for its origin go to the target's.
    pub public_url: Option<String>,
    pub timeout: Duration,
    /// Hosts, or URLs on them, that may be reached although they are private.
    pub allowed_hosts: Vec<String>,
    /// Added to requests for the target's origin.
    pub target_headers: Vec<(String, String)>,
    pub extra_roots_pem: String,
    pub rate_limit: Option<RateLimit>,
    pub concurrency: Option<NonZeroUsize>,
    pub proxy: Option<String>,
    pub interception: Option<Interception>,
}

pub struct HttpClient {
    target: Url,
    public_url: Option<String>,
    timeout: Duration,
    target_headers: Vec<(String, String)>,
    connections: Connections,
    /// Set once the server has shown that it mishandles reused connections.
    disable_connection_reuse: AtomicBool,
    throttle: Throttle,
    target_limiter: Arc<OriginLimiter>,
    other_limiters: Mutex<HashMap<Option<Origin>, Arc<OriginLimiter>>>,
    pub pauses: Arc<PauseLog>,
    memory_budget: MemoryBudget,
    secret_collector: SecretCollector,
    secrets: Arc<Secrets>,
    sent_tokens: Mutex<(HashSet<String>, Vec<Token>)>,
    pub history: RequestHistory,
}

/// The final response for a document, and the redirects that led to it.
#[derive(Clone)]
pub struct FetchResult {
    pub url: String,
    pub redirects: Vec<HttpResponse>,
    pub response: HttpResponse,
}

impl HttpClient {
    pub fn new(options: HttpClientOptions, secrets: Arc<Secrets>) -> Result<Self, String> {
        let parse = |url: &str| Url::parse(url).map_err(|error| format!("invalid URL: {error}"));
        let target = parse(&options.target)?;
        let routing = match (options.interception, &options.proxy) {
            (Some(interception), _) => Routing::Intercepted(interception),
            (None, Some(proxy)) => Routing::Proxy(parse(proxy)?),
            (None, None) => Routing::Direct,
        };
        let hosts = options.allowed_hosts.iter().map(|name| RawUri::parse(name).map_or(name.as_str(), |uri| uri.host));
        let roots = CertificateDer::pem_slice_iter(options.extra_roots_pem.as_bytes()).collect::<Result<_, _>>();
        let roots = roots.map_err(|error| format!("the CA file is not PEM: {error}"))?;
        let (pauses, ceiling) = (Arc::<PauseLog>::default(), Ceiling::new(options.rate_limit, options.concurrency));
        Ok(Self {
            target_limiter: OriginLimiter::new(options.timeout, Some(target.path().into()), ceiling, pauses.clone())
                .into(),
            other_limiters: Mutex::default(),
            pauses,
            connections: Connections::new(AddressFilter::new(&target, hosts), routing, roots),
            disable_connection_reuse: AtomicBool::new(false),
            throttle: Throttle::new(options.timeout),
            memory_budget: MemoryBudget::default(),
            secret_collector: SecretCollector::default(),
            target,
            public_url: options.public_url,
            timeout: options.timeout,
            target_headers: options.target_headers,
            secrets,
            sent_tokens: Mutex::default(),
            history: RequestHistory::default(),
        })
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Every issued token that the target has been sent.
    pub fn sent_tokens(&self) -> Vec<Token> {
        self.sent_tokens.lock().1.clone()
    }

    /// Waits until no low-priority request (unauthenticated, or with a forged token) is queued or in flight.
    pub async fn wait_until_idle(&self) {
        self.throttle.wait_until_idle().await;
    }

    /// Waits until no request of any priority is queued or in flight.
    pub async fn wait_until_drained(&self) {
        self.throttle.wait_until_drained().await;
    }

    /// Names the MCP endpoint, whose rate limit is assumed to apply to the target's other paths too.
    pub fn set_endpoint(&self, url: &str) {
        self.target_limiter.set_main_path(&get_path(url));
    }

    /// Whether the MCP endpoint has reported or enforced a rate limit, or the user has set one.
    pub fn has_rate_limit(&self) -> bool {
        self.target_limiter.has_known_limit()
    }

    /// Returns the limit because of which no more requests are sent to the MCP endpoint.
    pub fn get_limit_error(&self) -> Option<LimitError> {
        self.target_limiter.get_main_error()
    }

    /// Sends `request` without following redirects.
    pub async fn send(&self, request: HttpRequest) -> HttpResponse {
        // Boxed, or a future that joins several requests would overflow the thread's stack in a debug build.
        Box::pin(self.open_event_stream(request)).await.0
    }

    /// Like `send`, but also returns the open event stream if `request` expects no JSON-RPC response.
    pub async fn open_event_stream(&self, request: HttpRequest) -> (HttpResponse, Option<EventStream>) {
        let request = Arc::new(self.with_target_headers(request));
        self.record_sent_token(request.token());
        let reuse = if request.needs_new_connection || self.disable_connection_reuse.load(Ordering::Relaxed) {
            ConnectionReuse::Never
        } else {
            ConnectionReuse::Pooled
        };
        let (response, events) = self.send_throttled(&request, reuse).await;
        // A server may close an idle connection just as it is reused.
        let should_retry = request.is_retryable && response.has_error_kind(TransportErrorKind::Disconnected);
        let may_be_desynced = reuse == ConnectionReuse::Pooled && response.may_be_connection_desync();
        if !should_retry && !may_be_desynced {
            self.history.record_outcome(&response);
            return (response, events);
        }
        let (retry_response, events) = self.send_throttled(&request, ConnectionReuse::Never).await;
        self.history.record_outcome(&retry_response);
        if may_be_desynced && retry_response.status != response.status {
            self.disable_connection_reuse.store(true, Ordering::Relaxed);
        }
        (retry_response, events)
    }

    /// Adds `target_headers` with masked values. `build_headers` substitutes the real values at send time.
    fn with_target_headers(&self, mut request: HttpRequest) -> HttpRequest {
        for (name, _) in &self.target_headers {
            if self.is_on_target(&request.url)
                && !request.headers.iter().any(|(header_name, _)| header_name.eq_ignore_ascii_case(name))
            {
                request.headers.push((name.clone(), MASK.into()));
            }
        }
        request
    }

    async fn send_throttled(
        &self,
        request: &Arc<HttpRequest>,
        reuse: ConnectionReuse,
    ) -> (HttpResponse, Option<EventStream>) {
        let is_for_target = self.is_on_target(&request.url);
        let priority = match request.token() {
            _ if request.has_immediate_priority => Priority::Immediate,
            token if !is_for_target || token.is_some_and(|token| token.is_issued) => Priority::High,
            _ => Priority::Low,
        };
        let limiter = if is_for_target { self.target_limiter.clone() } else { self.get_other_limiter(&request.url) };
        let sender = RetrySender {
            transport: self,
            throttle: &self.throttle,
            limiter: &limiter,
            is_for_target,
            priority,
            reuse,
        };
        let (response, events) = sender.send_request(request).await;
        match self.secret_collector.collect_secrets(&response, &self.secrets) {
            Ok(()) => (response, events),
            Err(transport_error) => (response.discard_content(transport_error), None),
        }
    }

    fn get_other_limiter(&self, url: &str) -> Arc<OriginLimiter> {
        let build_limiter = || OriginLimiter::new(self.timeout, None, Ceiling::default(), self.pauses.clone()).into();
        let origin = Url::parse(url).ok().map(|url| url.origin());
        self.other_limiters.lock().entry(origin).or_insert_with(build_limiter).clone()
    }

    /// Fetches a public JSON document, following up to `MAX_REDIRECTS` redirects.
    pub async fn fetch_document(&self, url: &str) -> FetchResult {
        let get = |url: &str| self.send(HttpRequest::get(url).header("Accept", "application/json"));
        let mut result = FetchResult { url: url.into(), redirects: Vec::new(), response: get(url).await };
        while let Some(next) = result.response.location().filter(|_| result.redirects.len() < MAX_REDIRECTS) {
            result.redirects.push(std::mem::replace(&mut result.response, get(next.as_str()).await));
        }
        result
    }

    /// Whether `url` is on the origin of the target or of `public_url`.
    pub fn is_on_target(&self, url: &str) -> bool {
        Url::parse(&self.rewrite_public_url(url)).is_ok_and(|url| url.origin() == self.target.origin())
    }

    fn rewrite_public_url(&self, url: &str) -> String {
        let public = self.public_url.as_deref().and_then(RawUri::parse);
        match (RawUri::parse(url), public, RawUri::parse(self.target.as_str())) {
            (Some(uri), Some(public), Some(target)) if uri.has_same_origin(&public) => {
                RawUri { scheme: target.scheme, host: target.host, port: target.port, ..uri }.to_string()
            }
            _ => url.into(),
        }
    }

    async fn perform_exchange(
        &self,
        request: &HttpRequest,
        reuse: ConnectionReuse,
        response: &mut HttpResponse,
        ticket: &Ticket<'_>,
        timer: &ExchangeTimer,
    ) -> Result<Option<EventStream>, TransportError> {
        let (raw_url, headers) = request.apply_credential(Token::value);
        let raw_url = self.rewrite_public_url(&raw_url);
        let url = Url::parse(&raw_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| TransportErrorKind::InvalidUrl.with_message("not an absolute http or https URL"))?;
        let on_target = url.origin() == self.target.origin();
        if request.token().is_some() && !on_target {
            return Err(TransportErrorKind::Forbidden
                .with_message("the request was not sent because tokens are sent only to the target's origin"));
        }
        let headers = self.build_headers(&headers, on_target)?;
        let raw_response = self.connections.send_request(request, &raw_url, &url, headers, reuse).await?;
        ticket.record_arrival();
        read_head(&raw_response, response, &self.memory_budget)?;
        if request.rpc_id().is_none() && response.is_event_stream() {
            return Ok(Some(EventStream::new(raw_response)));
        }
        let (body, rpc_response, retained_bytes) = self.read_body(&url, raw_response, response, timer).await?;
        response.body_bytes = body.len();
        let body = &body[..body.floor_char_boundary(retained_bytes)];
        response.body_permit = self.memory_budget.reserve_bytes(body.len())?;
        (response.body, response.rpc_response) = (body.into(), rpc_response);
        Ok(None)
    }

    /// Returns the body, the JSON-RPC response in it, and the number of body bytes to retain.
    async fn read_body(
        &self,
        url: &Url,
        response: Response,
        head: &HttpResponse,
        timer: &ExchangeTimer,
    ) -> Result<(String, RpcResponse, usize), TransportError> {
        let BodyMode::RpcResponse { id, keep_full_body, codec } = head.request.body_mode else {
            let body = read_text(response, MAX_DOCUMENT_BYTES).await?;
            head.require_valid_json(DOCUMENT_JSON_LIMIT.check_complexity(&body))?;
            return Ok((
                body,
                RpcResponse::None,
                if head.is_success() { MAX_DOCUMENT_BYTES } else { MAX_ERROR_BODY_BYTES },
            ));
        };
        let (body, rpc_response) = if head.is_event_stream() {
            self.read_streamed_response(url, response, head, id, codec, timer).await?
        } else {
            let body = read_text(response, MAX_RPC_RESPONSE_BYTES).await?;
            let rpc_response = head.require_valid_json(codec.parse_response(&body, id))?;
            (body, rpc_response)
        };
        let retained_bytes = match rpc_response {
            RpcResponse::Result | RpcResponse::ToolError(_) if keep_full_body => body.len(),
            RpcResponse::Result => SMALL_BODY_BYTES,
            _ => MAX_ERROR_BODY_BYTES,
        };
        Ok((body, rpc_response, retained_bytes))
    }

    /// Sends another request to the target within an exchange, sharing that exchange's permit and timeout.
    pub async fn send_follow_up(
        &self,
        request: &HttpRequest,
        url: &Url,
        timer: &ExchangeTimer,
    ) -> Result<Response, TransportError> {
        let acquire_ticket = async {
            loop {
                self.target_limiter.wait_until_open(url.path(), Priority::FollowUp).await?;
                if let Some(ticket) = self.target_limiter.acquire_ticket(url.path(), Priority::FollowUp).await {
                    return Ok::<_, LimitError>(ticket);
                }
            }
        };
        let _ticket = timer.suspend_during(acquire_ticket).await?;
        let headers = self.build_headers(&request.apply_credential(Token::value).1, true)?;
        self.connections.send_request(request, url.as_str(), url, headers, ConnectionReuse::Never).await
    }

    fn build_headers(
        &self,
        request_headers: &[(String, String)],
        on_target: bool,
    ) -> Result<HeaderMap, TransportError> {
        let mut headers = HeaderMap::from_iter([
            (http::header::USER_AGENT, HeaderValue::from_static(USER_AGENT)),
            (http::header::ACCEPT_ENCODING, HeaderValue::from_static("identity")),
        ]);
        for (name, value) in request_headers {
            let build_header_error = || {
                TransportErrorKind::InvalidUrl.with_message(format!("the {name} header has an invalid name or value"))
            };
            let value = match self
                .target_headers
                .iter()
                .find(|(header_name, _)| on_target && header_name == name && value == MASK)
            {
                Some((_, secret)) => secret.clone(),
                None => value.clone(),
            };
            headers.append(
                HeaderName::try_from(name).map_err(|_| build_header_error())?,
                HeaderValue::from_bytes(value.as_bytes()).map_err(|_| build_header_error())?,
            );
        }
        Ok(headers)
    }

    fn record_sent_token(&self, token: Option<&Token>) {
        let Some(token) = token.filter(|token| token.is_issued) else { return };
        let (values, tokens) = &mut *self.sent_tokens.lock();
        if values.insert(token.value().into()) {
            self.secrets.add(token.value());
            tokens.push(token.clone());
        }
    }
}

impl Transport for HttpClient {
    async fn send_once(
        &self,
        request: &Arc<HttpRequest>,
        reuse: ConnectionReuse,
        ticket: &Ticket<'_>,
    ) -> (HttpResponse, Option<EventStream>) {
        let mut response = HttpResponse::pending(request.clone(), self.is_on_target(&request.url));
        let timeout_group = match response.is_from_target {
            true if request.item_name.is_some() => TimeoutGroup::Handlers,
            true => TimeoutGroup::Target,
            false => TimeoutGroup::OtherOrigins,
        };
        if self.throttle.is_timeout_limit_reached(timeout_group) {
            let transport_error = TransportErrorKind::TimedOut
                .with_message("the request was not sent because too many earlier requests timed out");
            return (response.discard_content(transport_error), None);
        }
        let timeout = request.expected_timeout.map_or(self.timeout, |timeout| timeout.min(self.timeout));
        let timer = ExchangeTimer::start(timeout);
        let result = tokio::select! {
            biased;
            result = Box::pin(self.perform_exchange(request, reuse, &mut response, ticket, &timer)) => result,
            () = timer.wait_for_expiry() => {
                Err(TransportErrorKind::TimedOut.with_message(format!("the request timed out after {timeout:?} (--timeout)")))
            }
        };
        let events = result.unwrap_or_else(|transport_error| {
            response.transport_error = Some(transport_error);
            None
        });
        response.received_at = Instant::now();
        let timed_out = response.has_error_kind(TransportErrorKind::TimedOut);
        if !(timed_out && request.expected_timeout.is_some()) {
            self.history.record_attempt(&response);
            self.throttle.record_completion(timeout_group, ticket.sent_at, timed_out);
        }
        (response, events)
    }
}
