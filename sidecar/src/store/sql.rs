//! What the two databases have in common: statements, rows, and writes waiting for a commit.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};

use super::{Result, StoreError};

/// The `state` column has A2A's numbers. These are macros so that `concat!` can put them into constant SQL.
macro_rules! unfinished {
    () => {
        "(1, 2, 6, 8)"
    };
}
macro_rules! completed {
    () => {
        "3"
    };
}
/// Failed, canceled or rejected.
macro_rules! unsuccessful {
    () => {
        "(4, 5, 7)"
    };
}
pub(super) use {completed, unfinished, unsuccessful};

/// Most writes in one commit, and most that wait for the next.
pub const BATCH: usize = 512;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Int(i64),
    Text(String),
}

impl Value {
    pub fn json(value: &impl Serialize) -> Self {
        Self::Text(String::from_utf8(a2a_wire::to_vec(value)).unwrap_or_default())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub struct Statement {
    pub sql: Cow<'static, str>,
    pub params: Vec<Value>,
    /// In a write: unless it changes a row, the whole write is a conflict.
    pub guards: bool,
    /// In a read: it may take long enough to hold up other requests.
    pub slow: bool,
}

impl Statement {
    pub fn new(sql: impl Into<Cow<'static, str>>, params: Vec<Value>) -> Self {
        Self { sql: sql.into(), params, guards: false, slow: false }
    }

    pub fn guard(self) -> Self {
        Self { guards: true, ..self }
    }

    pub fn slow_if(self, slow: bool) -> Self {
        Self { slow, ..self }
    }
}

pub struct Row(pub Vec<Value>);

impl Row {
    pub fn int(&self, column: usize) -> Result<i64> {
        match self.0.get(column) {
            Some(Value::Int(number)) => Ok(*number),
            _ => Err(unreadable(format_args!("column {column} is not a number"))),
        }
    }

    pub fn optional_text(&self, column: usize) -> Option<&str> {
        if let Some(Value::Text(text)) = self.0.get(column) { Some(text) } else { None }
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        self.optional_text(column).ok_or_else(|| unreadable(format_args!("column {column} is not text")))
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(unreadable)
    }

    pub fn optional_json<T: DeserializeOwned>(&self, column: usize) -> Result<Option<T>> {
        if self.0.get(column) == Some(&Value::Null) { Ok(None) } else { self.json(column).map(Some) }
    }
}

pub fn unreadable(cause: impl std::fmt::Display) -> StoreError {
    // A parser's error can quote the row, which can be large.
    StoreError::Unusable(format!("a stored row cannot be read: {:.300}", cause.to_string()))
}

/// Says that a task changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub task: String,
    pub version: i64,
    /// It waits for a replica to start it.
    pub ready: bool,
}

/// Statements that land together or not at all.
#[derive(Default)]
pub struct Write {
    pub statements: Vec<Statement>,
    /// What orders writes within a commit, so that replicas take row locks in the same order.
    pub order: String,
    /// The lease that must still hold, with its agent.
    pub fence: Option<(i64, String)>,
    /// What to tell the other replicas.
    pub notice: Option<Notice>,
}

impl From<Vec<Statement>> for Write {
    fn from(statements: Vec<Statement>) -> Self {
        Self { statements, ..Self::default() }
    }
}

pub struct Waiting {
    pub write: Write,
    done: oneshot::Sender<Result<()>>,
}

impl Waiting {
    pub fn finish(self, result: Result<()>) {
        // Nobody listens if the process is stopping.
        let _ = self.done.send(result);
    }
}

/// Hands a write to the one writer, and waits for its commit.
pub async fn enqueue(writer: &mpsc::Sender<Waiting>, write: Write) -> Result<()> {
    let stopped = || StoreError::Unavailable("the writer has stopped".into());
    let (done, result) = oneshot::channel();
    writer.send(Waiting { write, done }).await.map_err(|_| stopped())?;
    result.await.map_err(|_| stopped())?
}

/// Fails the writes that `passed` marks false, and keeps the rest for another try.
///
/// A batch runs with no savepoints. If a guard fails, it is rolled back and run again without that write.
pub fn drop_conflicts(batch: &mut Vec<Waiting>, passed: &[bool]) {
    let mut passed = passed.iter();
    batch.extract_if(.., |_| passed.next() == Some(&false)).for_each(|lost| lost.finish(Err(StoreError::Conflict)));
}

pub fn finish_all(batch: &mut Vec<Waiting>, result: &Result<()>, began: std::time::Instant) {
    let metrics = crate::telemetry::metrics::get();
    metrics.store_commit_seconds.observe(began.elapsed().as_secs_f64());
    metrics.store_writes.inc_by(batch.len() as u64);
    batch.drain(..).for_each(|waiting| waiting.finish(result.clone()));
}

#[cfg(test)]
mod tests {
    use a2a_wire::State;

    fn numbers(wanted: impl Fn(State) -> bool) -> String {
        let states = State::ALL.into_iter().map(|(state, ..)| state).filter(|state| wanted(*state));
        states.map(|state| (state as i64).to_string()).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn the_named_states_are_the_right_numbers() {
        assert_eq!(unfinished!(), format!("({})", numbers(|state| !state.is_terminal())));
        assert_eq!(completed!(), numbers(|state| state == State::Completed));
        assert_eq!(unsuccessful!(), format!("({})", numbers(|state| state.is_terminal() && state != State::Completed)));
    }
}
