//! One command's proxy.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use shellvet_host::lock;
use shellvet_host::protocol::{AuditEvent, Event, Violation, ViolationKind};
use shellvet_policy::Effect;
use shellvet_proxy::{BlockReason, BlockedHost, Proxy, Subject, Upstream};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;

use super::Session;
use super::admission::Admitted;
use crate::client::Client;

/// Past this many at once, a command's new connections are closed.
const MAX_CONNECTIONS: usize = 512;

/// Dropping it closes every connection.
pub struct Network {
    session: Session,
    admitted: Arc<Admitted>,
    /// Whom to ask about a host outside the grant, for as long as the call lasts.
    asked: Arc<Mutex<Option<Client>>>,
    is_preview: bool,
    violations: UnboundedSender<Violation>,
    /// Made at the first connection, which most commands never make.
    proxy: Option<Arc<Proxy>>,

    tasks: JoinSet<()>,
}

impl Network {
    pub fn new(
        session: Session,
        admitted: Arc<Admitted>,
        asked: Option<Client>,
        is_preview: bool,
        violations: UnboundedSender<Violation>,
    ) -> Self {
        let asked =
            Arc::new(Mutex::new(asked.filter(|_| may_ask_about_hosts(&admitted) && !is_preview)));
        Self {
            session,
            admitted,
            asked,
            is_preview,
            violations,
            proxy: None,

            tasks: JoinSet::new(),
        }
    }

    /// Call it when the call has ended, and what it left runs on.
    pub fn stop_asking(&self) {
        lock(&self.asked).take();
    }

    /// Serves a connection that the command made to the proxy, or to `host_port`.
    pub fn serve(&mut self, connection: OwnedFd, host_port: Option<u16>) {
        while self.tasks.try_join_next().is_some() {}
        let stream = std::net::TcpStream::from(connection);
        if self.tasks.len() < MAX_CONNECTIONS
            && let Ok(stream) =
                stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream))
        {
            let proxy = self.proxy.take().unwrap_or_else(|| Arc::new(self.new_proxy()));
            match host_port {
                Some(port) => self.tasks.spawn(proxy.clone().forward(stream, port)),
                None => self.tasks.spawn(proxy.clone().serve(stream)),
            };
            self.proxy = Some(proxy);
        }
    }

    fn new_proxy(&self) -> Proxy {
        let (violations, is_preview) = (self.violations.clone(), self.is_preview);
        let report =
            move |blocked: BlockedHost| drop(violations.send(violation(blocked, is_preview)));
        let grant = if is_preview { &Default::default() } else { &self.admitted.decision.grant };
        let (ceiling, mode) = (&self.session.0.site.config.network, self.admitted.context.mode);
        let mut proxy =
            Proxy::new(ceiling, grant, mode.unwrap_or_default(), Upstream::from_env(), report);
        if let Some(authority) = self.session.0.vault.authority().filter(|_| !is_preview) {
            let usable = self.session.usable(&self.admitted).filter(|it| it.entry.host.is_some());
            proxy = proxy.opening(authority, usable.map(|it| self.session.for_proxy(it)).collect());
        }
        if lock(&self.asked).is_none() {
            return proxy;
        }
        let (asked, session, call) =
            (self.asked.clone(), self.session.clone(), self.admitted.number);
        proxy.asking(move |target| {
            let (session, client) = (session.clone(), lock(&asked).clone().unwrap_or_default());
            async move { session.ask_about_host(&client, call, target).await }
        })
    }
}

/// What was judged to only read has no business with a host, so nobody is troubled with it.
pub fn may_ask_about_hosts(admitted: &Admitted) -> bool {
    admitted.decision.effects.iter().any(|effect| *effect != Effect::Read)
}

impl Session {
    async fn ask_about_host(&self, client: &Client, call: u64, subject: Subject) -> bool {
        let Subject { host: target, request } = subject;
        let Some((host, Ok(port))) =
            target.rsplit_once(':').map(|(host, port)| (host.to_owned(), port.parse()))
        else {
            return false;
        };
        let target = described(target, request.as_deref());
        if self.current().approvals.rejected_hosts.contains(&target) {
            return false;
        }
        let Some(approved) =
            self.ask(client, |question| Event::HostAsk { question, host, port, request }).await
        else {
            return false;
        };
        if !approved {
            self.current().approvals.rejected_hosts.insert(target.clone());
        }
        self.note(call, AuditEvent::Approval { subject: target, approved });
        approved
    }
}

fn described(host: String, request: Option<&str>) -> String {
    request.map(|request| format!("{request} at {host}")).unwrap_or(host)
}

fn violation(blocked: BlockedHost, is_preview: bool) -> Violation {
    let BlockedHost { host, request, reason, mut message, mut remedy, .. } = blocked;
    if is_preview {
        message = format!("The sandbox blocked {host}: a preview has no network.");
        remedy = "Run the call itself.".to_owned();
    }
    let kind = match reason {
        BlockReason::Request => ViolationKind::Request,
        _ => ViolationKind::Network,
    };
    Violation { kind, target: described(host, request.as_deref()), message, remedy }
}
