//! A planner that is a model behind an OpenAI-compatible chat endpoint.

use super::{Failure, schema};
use crate::{
    admission::Flaw,
    advice::{Briefing, MAX_REPLY_BYTES},
};
use serde_json::{Value, json};
use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};
use ureq::{Agent, http::Uri, tls::TlsConfig};

const INSTRUCTIONS: &str = include_str!("instructions.txt");
const PATH: &str = "/chat/completions";
const TOLD_TARGETS: usize = 8;
const LONGEST_REPLY_TOKENS: u64 = 4096;
const SHORTEST_REPLY_TOKENS: u64 = 256;
/// A request is sent only if it would fit the budget at the first rate, and costs no less than at the second.
const FEWEST_BYTES_OF_A_TOKEN: u64 = 2;
const MOST_BYTES_OF_A_TOKEN: u64 = 6;

/// It has no `Debug`, because of the key.
pub struct Endpoint {
    url: String,
    is_loopback: bool,
    model: Option<String>,
    key: Option<String>,
    tokens_left: u64,
    /// Fewer, once a request was refused, since a model's context may be small.
    told_targets: usize,
    /// Newer models have another name for it.
    limit_name: &'static str,
    /// Until the server has refused one.
    takes_schema: bool,
}

impl Endpoint {
    /// `url` is that of a server, of its `/v1`, or of its chat completions. The error says what is wrong with it.
    pub fn new(url: &str, model: Option<String>, key: Option<String>, tokens: u64) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected a URL such as http://127.0.0.1:8080/v1";
        let uri: Uri = url.parse().map_err(|_| EXPECTED)?;
        let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme)).ok_or(EXPECTED)?;
        let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or(EXPECTED)?;
        if authority.as_str().contains('@') {
            return Err("it may not hold a name or a password; the key comes from the environment");
        }
        let path = uri.path().trim_end_matches('/');
        let base = if path.is_empty() { "/v1" } else { path.strip_suffix(PATH).unwrap_or(path) };
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let host = authority.host().trim_matches(['[', ']']);
        Ok(Self {
            url: format!("{scheme}://{authority}{base}{PATH}{query}"),
            is_loopback: host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback()),
            model,
            key: key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()),
            tokens_left: tokens,
            told_targets: TOLD_TARGETS,
            limit_name: "max_tokens",
            takes_schema: true,
        })
    }

    /// Whether the key would cross a network in the clear.
    pub fn exposes_key(&self) -> bool {
        self.key.is_some() && !self.is_loopback && self.url.starts_with("http:")
    }

    /// The model's answer, and the tokens that it cost.
    pub(super) fn ask(&mut self, briefing: &Briefing, timeout: Duration) -> (Result<Vec<u8>, Failure>, u64) {
        let before = self.tokens_left;
        let answer = self.request(briefing).and_then(|request| self.complete(&request, timeout));
        (answer, before - self.tokens_left)
    }

    fn request(&self, briefing: &Briefing) -> Result<String, Failure> {
        let mut briefing = briefing.clone();
        briefing.shorten_to(self.told_targets);
        let text = briefing.text();
        let room = self.tokens_left.saturating_sub((INSTRUCTIONS.len() + text.len()) as u64 / FEWEST_BYTES_OF_A_TOKEN);
        if room < SHORTEST_REPLY_TOKENS {
            return Err(Failure::lasting("too little of --planner-tokens is left for a request"));
        }
        let format = match self.takes_schema {
            true => {
                json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema::of_reply(&briefing) } })
            }
            false => json!({ "type": "json_object" }),
        };
        let mut request = json!({
            "messages": [{ "role": "system", "content": INSTRUCTIONS }, { "role": "user", "content": text }],
            "response_format": format,
        });
        request[self.limit_name] = room.min(LONGEST_REPLY_TOKENS).into();
        self.model.iter().for_each(|model| request["model"] = model.as_str().into());
        Ok(request.to_string())
    }

    fn agent(&self, timeout: Duration) -> Agent {
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange; the other provider is a large C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build();
        // A redirect would take the source to a place that the user has not named.
        let config = Agent::config_builder().max_redirects(0).http_status_as_error(false).timeout_global(Some(timeout));
        if self.is_loopback { config.proxy(None) } else { config }.tls_config(tls).build().new_agent()
    }

    fn complete(&mut self, request: &str, timeout: Duration) -> Result<Vec<u8>, Failure> {
        let mut post = self.agent(timeout).post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            post = post.header("Authorization", format!("Bearer {key}"));
        }
        let exchange = post.send(request).and_then(|mut response| {
            let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES as u64).read_to_vec()?;
            let pause = response.headers().get("retry-after").and_then(|value| pause_of(value.to_str().ok()?));
            Ok((response.status().as_u16(), pause, body))
        });
        let least_cost = request.len() as u64 / MOST_BYTES_OF_A_TOKEN;
        let (status, pause, body) = exchange.map_err(|error| {
            // The model may have worked on it all the same.
            if matches!(error, ureq::Error::Timeout(_) | ureq::Error::BodyExceedsLimit(_)) {
                self.charge(least_cost);
            }
            Failure::passing(self.without_key(&format!("the request failed: {error}")))
        })?;
        let body = self.without_key(&String::from_utf8_lossy(&body));
        let reply: Value = serde_json::from_str(&body).unwrap_or_default();
        if status != 200 {
            let message = self.without_key(reply["error"]["message"].as_str().unwrap_or(&body));
            return Err(Failure { pause: pause.unwrap_or_default(), ..self.refusal(status, &message) });
        }
        let answer = reply["choices"][0]["message"]["content"].as_str().map(without_needless_escapes);
        let answer = answer.map(|answer| self.without_key(&answer));
        let least_cost = least_cost + answer.as_ref().map_or(0, String::len) as u64 / MOST_BYTES_OF_A_TOKEN;
        self.charge(reply["usage"]["total_tokens"].as_u64().unwrap_or(0).max(least_cost));
        let answer = answer.ok_or_else(|| Flaw::Malformed.because("the reply is not a chat completion"))?;
        Ok(object_in(&answer).into())
    }

    /// Learns what it can for the next request.
    fn refusal(&mut self, status: u16, message: &str) -> Failure {
        let reason = format!("status {status}: {}", message.trim());
        match status {
            400 if message.contains("max_completion_tokens") => self.limit_name = "max_completion_tokens",
            400 | 422 if self.takes_schema && ["schema", "response_format"].iter().any(|it| message.contains(it)) => {
                self.takes_schema = false
            }
            400 | 413 => self.told_targets = self.told_targets.div_ceil(2),
            408 | 409 | 425 | 429 | 500.. => {}
            _ => return Failure::lasting(reason),
        }
        Failure::passing(reason)
    }

    fn charge(&mut self, tokens: u64) {
        self.tokens_left = self.tokens_left.saturating_sub(tokens);
    }

    /// Servers quote the key in their errors. A short one is a placeholder, and would be found in any text.
    fn without_key(&self, text: &str) -> String {
        const SHORTEST_SECRET: usize = 8;
        self.key
            .as_ref()
            .filter(|key| key.len() >= SHORTEST_SECRET)
            .map_or_else(|| text.into(), |key| text.replace(key, "[key]"))
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn pause_of(value: &str) -> Option<Duration> {
    let until = || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until)
}

/// The same JSON with its printable ASCII spelt plainly, so that a key in it is found.
fn without_needless_escapes(json: &str) -> String {
    let (mut plain, mut rest) = (String::new(), json);
    while let Some((before, escape)) = rest.split_once('\\') {
        plain += before;
        let code = escape.strip_prefix("u00").and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        let code = code.filter(|code| code.is_ascii_graphic() && !b"\"\\".contains(code));
        rest = match (code, escape.as_bytes().first()) {
            (Some(code), _) => {
                plain.push(code.into());
                &escape["u00XX".len()..]
            }
            (_, Some(b'/')) => escape,
            (_, Some(b'\\')) => {
                plain += r"\\";
                &escape[1..]
            }
            _ => {
                plain.push('\\');
                escape
            }
        };
    }
    plain + rest
}

/// Models put their reasoning before an answer, and fences around it.
fn object_in(answer: &str) -> &str {
    let answer = answer.split_once("</think>").filter(|_| !answer.starts_with('{')).map_or(answer, |(_, rest)| rest);
    answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end)).unwrap_or(answer)
}
