//! Progress notifications: the latest output, and a sign of life that keeps a client waiting.

use std::time::Duration;

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use tokio::time::{Instant, sleep_until};

use super::Request;

const AFTER_OUTPUT: Duration = Duration::from_millis(100);
const AFTER_SILENCE: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 2000;

pub struct Progress<'a> {
    request: &'a Request,
    token: Option<ProgressToken>,
    unsent: String,
    sent_at: Instant,
    count: u32,
}

impl<'a> Progress<'a> {
    pub fn new(request: &'a Request) -> Self {
        let token = request.meta.get_progress_token();
        Self { request, token, unsent: String::new(), sent_at: Instant::now(), count: 0 }
    }

    pub fn is_wanted(&self) -> bool {
        self.token.is_some()
    }

    pub fn add(&mut self, output: &str) {
        self.unsent += output;
        let excess = self.unsent.len().saturating_sub(MAX_MESSAGE_BYTES);
        self.unsent.drain(..self.unsent.ceil_char_boundary(excess));
    }

    pub async fn due(&self) {
        let pause = if self.unsent.is_empty() { AFTER_SILENCE } else { AFTER_OUTPUT };
        sleep_until(self.sent_at + pause).await;
    }

    pub async fn send(&mut self) {
        self.count += 1;
        self.sent_at = Instant::now();
        let message = Some(std::mem::take(&mut self.unsent)).filter(|text| !text.is_empty());
        if let Some(token) = self.token.clone() {
            let mut notice = ProgressNotificationParam::new(token, self.count.into());
            notice.message = message;
            let _ = self.request.peer.notify_progress(notice).await;
        }
    }
}
