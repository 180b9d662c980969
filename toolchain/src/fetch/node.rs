//! JSON-RPC over HTTP, with retries. Providers put the key in the URL, so no message holds any of it.

use std::{sync::Arc, thread, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::{Agent, Timeout, http::Uri, tls::TlsConfig};

use crate::Error;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Tracing a full block is slow.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_RESPONSE_BYTES: u64 = 1 << 30;
/// The codes by which nodes and providers say "too many requests".
const RATE_LIMITED: [i64; 2] = [-32005, 429];
const METHOD_NOT_FOUND: i64 = -32601;
/// Shorter parts of a URL, such as `v2`, are no keys, and hiding them would garble messages.
const SHORTEST_SECRET: usize = 4;

/// Has no `Debug`, which would show the URL.
pub struct Node {
    agent: Agent,
    url: Uri,
    retries: u32,
}

enum Failure {
    /// With how long the node asks us to wait.
    Passing(String, Option<Duration>),
    Lasting(String),
}

impl Node {
    pub fn new(url: &str, retries: u32) -> Result<Self, Error> {
        let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = url.trim().parse().ok().filter(is_http).ok_or_else(|| Error::Input {
            place: "the node's URL".to_owned(),
            problem: "must be a valid URL that starts with http:// or https://".to_owned(),
        })?;
        #[allow(deprecated, reason = "the other provider, AWS-LC, is a large C library to build")]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography).build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(CALL_TIMEOUT));
        Ok(Self { agent: config.build().into(), url, retries })
    }

    pub(super) fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Error> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        let (mut tries, mut wait) = (0, FIRST_WAIT);
        let problem = loop {
            tries += 1;
            match self.post(&request).map(serde_json::from_value) {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(error)) => break format!("unexpected answer: {error}"),
                Err(Failure::Lasting(problem)) => break problem,
                Err(Failure::Passing(problem, _)) if tries > self.retries => {
                    break format!("{problem} (attempt {tries} of {tries})");
                }
                Err(Failure::Passing(_, asked)) => thread::sleep(asked.unwrap_or(wait).min(LONGEST_WAIT)),
            }
            wait = LONGEST_WAIT.min(wait * 2);
        };
        Err(Error::Input { place: format!("the node, on {method}"), problem: self.without_secrets(problem) })
    }

    fn post(&self, request: &str) -> Result<Value, Failure> {
        let broken = |error| match error {
            // Asking again would only add to the work of a node that is still at it.
            ureq::Error::Timeout(Timeout::Global) => {
                Failure::Lasting(format!("no answer within {} s", CALL_TIMEOUT.as_secs()))
            }
            error => Failure::Passing(error.to_string(), None),
        };
        let mut response =
            self.agent.post(&self.url).content_type("application/json").send(request).map_err(broken)?;
        let status = response.status();
        if status.is_server_error() || [408, 429].contains(&status.as_u16()) {
            let seconds = response.headers().get("retry-after").and_then(|v| v.to_str().ok()?.parse().ok());
            return Err(Failure::Passing(format!("HTTP {status}"), seconds.map(Duration::from_secs)));
        }
        let body =
            response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec().map_err(broken)?;
        let mut answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = answer["error"]["message"].as_str().unwrap_or("no message").to_owned();
        match (answer["error"]["code"].as_i64(), answer.get_mut("result")) {
            (Some(code), _) if RATE_LIMITED.contains(&code) => Err(Failure::Passing(message, None)),
            (Some(METHOD_NOT_FOUND), _) => Err(Failure::Lasting(format!(
                "{message}. Fetching blocks needs a node that serves the eth and debug APIs"
            ))),
            (Some(code), _) => Err(Failure::Lasting(format!("{message} (error {code})"))),
            (None, Some(result)) => Ok(result.take()),
            (None, None) => Err(Failure::Lasting(format!("HTTP {status}, with no JSON-RPC result"))),
        }
    }

    /// A node, or the HTTP client, may quote the URL.
    pub(super) fn without_secrets(&self, message: String) -> String {
        let url = self.url.to_string();
        let parts = url.split(['/', '?', '&', '=', ':', '@', '.']).skip(1);
        let mut secrets = Vec::from_iter(parts.filter(|part| part.len() >= SHORTEST_SECRET));
        // A short one may lie within a long one.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(message, |message, secret| message.replace(secret, "***"))
    }
}
