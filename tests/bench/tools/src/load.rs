//! A closed loop of requests on loopback that checks every reply, and prints its rate and median as JSON.

use std::cell::Cell;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;
use http_body_util::BodyExt;
use hyper::client::conn::http1::{SendRequest, handshake};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Plan {
    port: u16,
    key: String,
    connections: usize,
    /// The run ends at the first of these two limits.
    seconds: f64,
    requests: Option<u64>,
    /// Makes this many tasks and then reads them at random, in place of sending.
    read: Option<usize>,
    /// Sent with each read.
    history_length: Option<u32>,
}

struct Connection<'p> {
    plan: &'p Plan,
    sender: SendRequest<String>,
}

impl<'p> Connection<'p> {
    async fn open(plan: &'p Plan) -> anyhow::Result<Self> {
        let stream = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, plan.port)).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(hyper_util::rt::TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { plan, sender })
    }

    /// The reply must be a completed task with `text` in its artifact.
    async fn call(&mut self, method: &str, params: &str, text: &str) -> anyhow::Result<String> {
        let request =
            hyper::Request::post("/a2a").header("host", "127.0.0.1").header("content-type", "application/json");
        let request = request.header("a2a-version", "1.0").header("x-api-key", &self.plan.key);
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        self.sender.ready().await?;
        let response = self.sender.send_request(request.body(body)?).await?;
        let reply = String::from_utf8(response.into_body().collect().await?.to_bytes().into())?;
        let artifacts = reply.split_once("\"artifacts\"").and_then(|(_, rest)| rest.split("\"history\"").next());
        ensure!(
            reply.contains("TASK_STATE_COMPLETED") && artifacts.is_some_and(|it| it.contains(text)),
            "wrong reply: {reply}"
        );
        Ok(reply)
    }

    /// Gives the reply and the text that was sent.
    async fn send(&mut self) -> anyhow::Result<(String, String)> {
        let (id, text) = (fastrand::u128(..), format!("hello {}", fastrand::u64(..)));
        let params =
            format!(r#"{{"message":{{"messageId":"{id:032x}","role":"ROLE_USER","parts":[{{"text":"{text}"}}]}}}}"#);
        Ok((self.call("SendMessage", &params, &text).await?, text))
    }
}

pub async fn run(plan: Plan) -> anyhow::Result<()> {
    let plan = &plan;
    let mut connections = try_join_all((0..plan.connections).map(|_| Connection::open(plan))).await?;
    let made = try_join_all(connections.iter_mut().map(async |connection| {
        let mut tasks = Vec::new();
        for _ in 0..plan.read.unwrap_or(0).div_ceil(plan.connections) {
            let (reply, text) = connection.send().await?;
            let id =
                serde_json::from_str::<Value>(&reply)?.pointer("/result/task/id").cloned().context("no task id")?;
            let params = match plan.history_length {
                Some(length) => json!({"id": id, "historyLength": length}),
                None => json!({"id": id}),
            };
            tasks.push((params.to_string(), text));
        }
        anyhow::Ok(tasks)
    }));
    let tasks = made.await?.concat();

    let (began, left) = (Instant::now(), Cell::new(plan.requests.unwrap_or(u64::MAX)));
    let timed = try_join_all(connections.iter_mut().map(async |connection| {
        let mut times = Vec::new();
        while began.elapsed() < Duration::from_secs_f64(plan.seconds) && left.replace(left.get().saturating_sub(1)) > 0
        {
            let sent = Instant::now();
            match fastrand::choice(&tasks) {
                Some((params, text)) => drop(connection.call("GetTask", params, text).await?),
                None => drop(connection.send().await?),
            }
            times.push(sent.elapsed());
        }
        anyhow::Ok(times)
    }));
    let mut times = timed.await?.concat();
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    times.sort();
    let median = times.get(times.len() / 2).context("no request was made")?;
    println!("{}", json!({"requests": times.len(), "rate": rate, "median_ms": median.as_secs_f64() * 1000.0}));
    Ok(())
}
