//! The JSON lines of the client's input and output, each on a thread of its own.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::Arc;
use std::thread;

use serde_json::Value;
use shellvet_host::protocol::{Body, Event, Failure, FailureCode, Message, Reply, Request};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::json_lines::{self, Line};

const MAX_LINE_BYTES: u64 = 16 << 20;
/// Events that may wait for a slow client before their commands must.
const MAX_QUEUED_EVENTS: usize = 32;

/// A request, or why a line isn't one, with its id if it has one.
pub type Parsed = Result<Request, (Option<u64>, Failure)>;

pub fn read(input: impl Read + Send + 'static) -> mpsc::Receiver<Parsed> {
    let (sender, lines) = mpsc::channel(16);
    thread::spawn(move || {
        let mut input = BufReader::new(input);
        loop {
            let parsed = match json_lines::next(&mut input, MAX_LINE_BYTES, &mut Vec::new()) {
                Ok(None) | Err(_) => return,
                Ok(Some(Line::Blank)) => continue,
                Ok(Some(Line::TooLong(start))) => Err((
                    leading_id(start),
                    FailureCode::BadRequest.because("the line is longer than 16 MiB"),
                )),
                Ok(Some(Line::Json(json))) => parse(json),
            };
            if sender.blocking_send(parsed).is_err() {
                return;
            }
        }
    });
    lines
}

fn parse(json: &[u8]) -> Parsed {
    let bad = |id, error: serde_json::Error| {
        (id, FailureCode::BadRequest.because(format!("{error:.500}")))
    };
    let mut value: Value =
        serde_json::from_slice(json).map_err(|error| bad(leading_id(json), error))?;
    let id = value.get("id").and_then(Value::as_u64);
    if let Some(fields) = value.as_object_mut() {
        fields.entry("params").or_insert_with(|| Value::Object(Default::default()));
        if let Some(name) =
            fields.keys().find(|name| !["id", "method", "params"].contains(&name.as_str()))
        {
            return Err((
                id,
                FailureCode::BadRequest.because(format!("unknown field `{name:.100}`")),
            ));
        }
    }
    serde_json::from_value(value).map_err(|error| bad(id, error))
}

/// So that a client isn't left waiting for a line that can't be read as a whole.
fn leading_id(line: &[u8]) -> Option<u64> {
    let rest = line.strip_prefix(br#"{"id":"#)?;
    str::from_utf8(rest.split(|&byte| byte == b',').next()?).ok()?.trim().parse().ok()
}

#[derive(Clone)]
pub struct Output {
    /// With each message, whether its output goes as it is.
    queue: mpsc::UnboundedSender<(Message, bool, Option<OwnedSemaphorePermit>)>,
    /// The client has asked for `rawOutput`.
    pub is_raw: bool,
    room: Arc<Semaphore>,
}

impl Output {
    /// The receiver fires when the client has gone, or everything has been written.
    pub fn start(output: impl Write + Send + 'static) -> (Self, oneshot::Receiver<()>) {
        let (queue, mut messages) = mpsc::unbounded_channel();
        let (done, ended) = oneshot::channel();
        thread::spawn(move || {
            let mut output = BufWriter::with_capacity(1 << 16, output);
            let mut write_all = || -> io::Result<()> {
                while let Some((message, is_raw, _room)) = messages.blocking_recv() {
                    write(&mut output, &message, is_raw)?;
                    if messages.is_empty() {
                        output.flush()?;
                    }
                }
                Ok(())
            };
            let _ = write_all();
            let _ = done.send(());
        });
        (Self { queue, is_raw: false, room: Arc::new(Semaphore::new(MAX_QUEUED_EVENTS)) }, ended)
    }

    /// Never waits, so that requests such as `cancel` are served whatever the client does.
    pub fn reply(&self, id: Option<u64>, reply: Result<Reply, Failure>) {
        let body = Body::Reply(reply.unwrap_or_else(|error| Reply::Error { error }));
        let _ = self.queue.send((Message { id, body }, false, None));
    }

    pub async fn event(&self, id: Option<u64>, event: Event) {
        let room = self.room.clone().acquire_owned().await.ok();
        let _ = self.queue.send((Message { id, body: Body::Event(event) }, self.is_raw, room));
    }
}

fn write(output: &mut impl Write, message: &Message, is_raw: bool) -> io::Result<()> {
    let (stream, data) = match &message.body {
        Body::Event(Event::Stdout { data }) if is_raw => ("stdout", data),
        Body::Event(Event::Stderr { data }) if is_raw => ("stderr", data),
        _ => {
            return serde_json::to_writer(&mut *output, message)
                .map_err(Into::into)
                .and_then(|()| output.write_all(b"\n"));
        }
    };
    writeln!(
        output,
        "{}",
        serde_json::json!({ "id": message.id, "type": stream, "bytes": data.len() })
    )?;
    output.write_all(data.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_damaged_line_is_an_error_and_never_a_panic() {
        let line = br#"{"id":7,"method":"run","params":{"call":{"command":"ls","timeout":5},"env":{"A":"b"}}}"#;
        assert!(parse(line).is_ok());
        for at in 0..line.len() {
            assert!(parse(&line[..at]).is_err());
            for byte in [0, b'"', b'-', b'[', b'{', b'\\', 0xff] {
                let mut damaged = line.to_vec();
                damaged[at] = byte;
                if let Err((id, _)) = parse(&damaged) {
                    assert!(at < 8 || id == Some(7), "{}", damaged.escape_ascii());
                }
            }
        }
        assert!(parse("[".repeat(100_000).as_bytes()).is_err());
    }
}
