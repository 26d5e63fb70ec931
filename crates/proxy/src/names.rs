//! Looks names up for one command.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use shellvet_policy::hosts::{HostPattern, Scope};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::dial::CONNECT_TIMEOUT;
use super::{Callback, MAX_HOSTS};

/// Through a proxy, yarn connects anew for each request. A name server drops such a flood.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
/// Where only the upstream proxy can resolve public names, a lookup may never be answered.
const DELEGATED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Names {
    look_up: Callback<String, io::Result<Vec<IpAddr>>>,
    recent: Mutex<HashMap<String, Arc<Lookup>>>,
}

struct Lookup {
    started: Instant,
    found: OnceCell<Vec<IpAddr>>,
}

impl Names {
    pub fn new<F>(look_up: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<IpAddr>>> + Send + 'static,
    {
        Self { look_up: Box::new(move |name| Box::pin(look_up(name))), recent: Mutex::default() }
    }

    /// `localhost` is never left to a resolver (RFC 6761). A failure isn't remembered.
    pub async fn addresses(
        &self,
        host: &HostPattern,
        is_delegated: bool,
    ) -> io::Result<Vec<IpAddr>> {
        match host.domain() {
            None => Ok(host.address().into_iter().collect()),
            Some(_) if host.scope() == Some(Scope::Loopback) => {
                Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            Some(name) => {
                let limit = if is_delegated { DELEGATED_LOOKUP_TIMEOUT } else { CONNECT_TIMEOUT };
                let lookup = self.lookup_of(name);
                let found = lookup.found.get_or_try_init(|| (self.look_up)(name.to_owned()));
                timeout(limit, found).await?.cloned()
            }
        }
    }

    fn lookup_of(&self, name: &str) -> Arc<Lookup> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let has_room = recent.len() <= MAX_HOSTS;
        recent.retain(|_, lookup| has_room && lookup.started.elapsed() < REMEMBERED_FOR);
        let new = || Arc::new(Lookup { started: Instant::now(), found: OnceCell::new() });
        recent.entry(name.to_owned()).or_insert_with(new).clone()
    }
}
