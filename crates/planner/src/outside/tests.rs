//! Outside planners that answer well and badly: commands, and a server that each test starts on loopback.

use super::*;
use crate::{state::State, tests::frontier};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    time::SystemTime,
};

const KEY: &str = "sk-made-up-for-tests";
const PATIENCE: Duration = Duration::from_secs(120);
const GOOD: &str = r#"{"tokens": ["magic"]}"#;

struct Request {
    head: String,
    body: Value,
    time: Instant,
}

fn response(status: u16, headers: &str, body: &str) -> Option<String> {
    Some(format!("HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
}

fn completion(content: &str, tokens: u64) -> Option<String> {
    let body = json!({ "choices": [{ "message": { "content": content } }], "usage": { "total_tokens": tokens } });
    response(200, "", &body.to_string())
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&length| length > 0)?;
    }
    let head = head.to_lowercase();
    let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(Request { head, body: serde_json::from_slice(&body).ok()?, time: Instant::now() })
}

/// Gives each response to one request. For `None`, it says nothing until the client has left.
fn serve(responses: Vec<Option<String>>) -> (String, Receiver<Request>) {
    let (listener, (heard, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (response, mut stream) in responses.into_iter().zip(listener.incoming().flatten()) {
            _ = read_request(&stream).map(|request| heard.send(request));
            _ = match response {
                Some(response) => stream.write_all(response.as_bytes()),
                None => stream.read(&mut [0]).map(drop),
            };
        }
    });
    (url, requests)
}

/// Every attempt at one question.
fn replies_of(outside: &mut Outside, timeout: Duration) -> Vec<Reply> {
    let briefing = Briefing::new(vec!["./tool".into()], frontier().limits, Vec::new(), &State::new(Default::default()));
    let (sender, replies) = mpsc::channel();
    outside.answer((briefing, frontier()), timeout, &Stop::default(), &sender);
    replies.try_iter().collect()
}

fn endpoint(url: &str, tokens: u64) -> Outside {
    Outside::Endpoint(Endpoint::new(url, Some("small".into()), Some(KEY.into()), tokens).unwrap().into())
}

fn exchange(responses: Vec<Option<String>>) -> (Vec<Reply>, Vec<Request>) {
    let (url, requests) = serve(responses);
    (replies_of(&mut endpoint(&url, 100_000), PATIENCE), requests.try_iter().collect())
}

fn reasons(replies: &[Reply]) -> Vec<&str> {
    replies.iter().flat_map(|reply| &reply.advice.rejections).map(|rejection| rejection.reason.as_str()).collect()
}

fn ends_well(replies: &[Reply]) -> bool {
    replies.last().is_some_and(|reply| reply.advice.tokens == [b"magic"] && !reply.is_last)
}

#[test]
fn a_good_reply_is_taken_out_of_its_fences_and_charged() {
    let (replies, requests) = exchange(vec![completion(&format!("<think>{{}}</think>\n```json\n{GOOD}\n```"), 1234)]);
    assert!(ends_well(&replies) && replies[0].model_tokens == 1234);
    let Request { head, body, .. } = &requests[0];
    assert!(head.starts_with("post /v1/chat/completions ") && head.contains(&format!("authorization: bearer {KEY}")));
    assert!(body["model"] == "small" && body["messages"][1]["content"].as_str().unwrap().contains("./tool"));
}

#[test]
fn malformed_replies_are_retried_within_a_budget() {
    let bad = || vec![Some("nonsense".into()), response(200, "", "{}"), completion("I would fuzz it.", 1)];
    let (replies, _) = exchange([bad(), vec![completion(GOOD, 1)]].concat());
    assert!(ends_well(&replies) && reasons(&replies).len() == 3);
    let (replies, requests) = exchange([bad(), bad()].concat());
    assert!(replies[3].is_last && requests.len() == 4);
}

#[test]
fn a_slow_reply_times_out() {
    let (url, _requests) = serve(vec![None; 4]);
    let replies = replies_of(&mut endpoint(&url, 100_000), Duration::from_millis(50));
    assert!(reasons(&replies)[0].contains("timeout") && replies[0].model_tokens > 0 && replies[3].is_last);
}

#[test]
fn retry_after_is_honoured_as_seconds_and_as_a_date() {
    let (replies, requests) = exchange(vec![response(429, "Retry-After: 1\r\n", "slow down"), completion(GOOD, 1)]);
    assert!(ends_well(&replies) && replies[0].model_tokens == 0);
    assert!(requests[1].time - requests[0].time >= Duration::from_secs(1));
    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    let (replies, requests) = exchange(vec![response(503, &format!("Retry-After: {tomorrow}\r\n"), ""), None]);
    assert!(replies[0].is_last && requests.len() == 1);
}

#[test]
fn the_budget_of_tokens_holds_even_if_the_server_reports_none() {
    let (url, requests) = serve(vec![completion(GOOD, 0); 100]);
    let (mut outside, mut spent) = (endpoint(&url, 3000), 0);
    let last = loop {
        let replies = replies_of(&mut outside, PATIENCE);
        spent += replies[0].model_tokens;
        if replies[0].is_last {
            break replies;
        }
    };
    assert!(reasons(&last)[0].contains("--planner-tokens") && (1..=3000).contains(&spent));
    assert!(requests.try_iter().all(|request| request.body["max_tokens"].as_u64() < Some(3000)));
}

#[test]
fn a_hostile_server_cannot_get_the_key_logged_redirect_the_source_or_flood_us() {
    let (replies, _) =
        exchange(vec![response(401, "", &json!({ "error": { "message": format!("bad {KEY}") } }).to_string())]);
    assert!(replies[0].is_last && reasons(&replies) == ["status 401: bad [key]"]);
    let (replies, _) = exchange(vec![completion(&json!({ "plans": [{ KEY: 1 }], "tokens": [KEY] }).to_string(), 1)]);
    assert!(reasons(&replies)[0].contains("[key]") && replies[0].advice.tokens == [b"[key]"]);
    let escaped = format!(r#"{{"plans":[],"tokens":["{}","\\u0041\u0022\/\n"]}}"#, KEY.replace('-', r"\u002d"));
    let (replies, _) = exchange(vec![completion(&escaped, 1)]);
    assert_eq!(replies[0].advice.tokens, [&b"[key]"[..], b"\\u0041\"/\n"]);

    let (elsewhere, unwanted) = serve(vec![completion(GOOD, 1)]);
    let (replies, _) = exchange(vec![response(307, &format!("Location: {elsewhere}\r\n"), "")]);
    assert!(replies[0].is_last && unwanted.try_recv().is_err());

    let (replies, _) = exchange(vec![completion(&"x".repeat(5 << 20), 1), completion(GOOD, u64::MAX)]);
    assert!(ends_well(&replies) && reasons(&replies)[0].len() < 500);
}

#[test]
fn a_model_that_wants_another_name_for_its_limit_gets_that() {
    let (replies, requests) = exchange(vec![response(400, "", "use max_completion_tokens"), completion(GOOD, 1)]);
    assert!(ends_well(&replies) && requests[1].body["max_completion_tokens"].is_u64());
}

#[test]
fn a_server_that_takes_no_schema_is_asked_for_any_object() {
    let (replies, requests) = exchange(vec![response(400, "", "unknown response_format"), completion(GOOD, 1)]);
    let formats: Vec<_> = requests.iter().map(|request| &request.body["response_format"]["type"]).collect();
    assert!(ends_well(&replies) && formats == ["json_schema", "json_object"], "{formats:?}");
}

#[test]
fn a_url_needs_a_scheme_and_may_not_hold_a_password() {
    for url in ["", "127.0.0.1:8080", "file:///etc", "http://", "http://name:password@127.0.0.1/v1"] {
        assert!(Endpoint::new(url, None, None, 0).is_err(), "{url}");
    }
}

#[test]
fn a_command_reads_the_briefing_and_its_failures_are_named() {
    let run =
        |script: &str, timeout| replies_of(&mut Outside::Command(["sh", "-c", script].map(Into::into).into()), timeout);
    assert!(ends_well(&run(&format!("grep -q 'unmaze briefing' && echo '{GOOD}'"), PATIENCE)));
    thread::scope(|scope| {
        for (script, timeout, reason) in [
            ("echo broken >&2; exit 3", PATIENCE, "status: 3: broken"),
            ("sleep 600", Duration::from_millis(20), "no reply within"),
            ("head -c 5000000 /dev/zero; sleep 600", PATIENCE, "wrote over"),
        ] {
            scope.spawn(move || {
                let replies = run(script, timeout);
                assert!(reasons(&replies)[0].contains(reason) && replies[3].is_last, "{:?}", reasons(&replies));
            });
        }
    });
}
