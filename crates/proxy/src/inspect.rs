//! Holds each request against its host's rules, and gives it the credentials that list it.

use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use shellvet_policy::config::RequestRule;
use shellvet_policy::hosts::{HostPattern, Scope};
use shellvet_policy::requests::{Request, RequestPattern};

use super::blocked::RequestFault;
use super::credential::{self, Credential};
use super::secret::Scrubber;
use super::{Failure, Proxy, graphql, reply};

pub(crate) type Outgoing = hyper::Request<Either<Incoming, Full<Bytes>>>;

/// With these, some servers take a request for another than the one that was checked.
const OVERRIDES: [&str; 7] = [
    "forwarded",
    "x-forwarded-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// The rules and credentials of one command.
#[derive(Default)]
pub(crate) struct Inspection {
    pub rules: Vec<RequestRule>,
    pub credentials: Vec<Credential>,
}

/// A request that may be sent.
pub(crate) struct Passed {
    pub request: Outgoing,
    pub checked: Request,
    pub scrubber: Scrubber,
    /// Why the proxy didn't log it in, in case the server wants a login.
    pub no_login: Option<RequestFault>,
}

impl Inspection {
    fn rules_for(&self, host: &HostPattern) -> impl Iterator<Item = &[RequestPattern]> {
        self.rules.iter().filter(|rule| rule.host.covers(host)).map(|rule| &rule.requests[..])
    }

    fn credentials_for(&self, host: &HostPattern) -> impl Iterator<Item = &Credential> {
        self.credentials.iter().filter(|it| it.entry.host.iter().any(|own| own.covers(host)))
    }

    /// Only requests may reach `host`, and only those that were checked.
    pub fn narrows(&self, host: &HostPattern) -> bool {
        self.rules_for(host).next().is_some()
    }

    pub fn concerns(&self, host: &HostPattern) -> bool {
        self.narrows(host) || self.credentials_for(host).next().is_some()
    }
}

impl Proxy {
    pub(crate) async fn inspect(
        &self,
        request: hyper::Request<Incoming>,
        host: &HostPattern,
        is_tls: bool,
    ) -> Result<Passed, Failure> {
        let inspection = &self.inspection;
        let mut checked = Request::new(request.method().as_str(), request.uri().path());
        let own: Vec<_> = inspection.credentials_for(host).collect();
        let is_graphql = (inspection.rules_for(host))
            .chain(own.iter().map(|it| &it.entry.requests[..]))
            .any(|list| checked.needs_operations(list));
        let mut request = match is_graphql {
            true => read_operations(request, &mut checked).await?,
            false => request.map(Either::Left),
        };
        let block = |fault| self.block_request(host, Some(&checked), fault);
        if !inspection.rules_for(host).all(|list| checked.is_in(list)) {
            self.seek_request_approval(host, &checked).await.map_err(block)?;
        }
        let url = request.uri().path_and_query().map_or("", |it| it.as_str());
        if credential::has_stand_in(url.as_bytes()) {
            return Err(block(credential::stray(url, &inspection.credentials)));
        }
        let headers = request.headers_mut();
        if inspection.concerns(host) {
            OVERRIDES.iter().for_each(|name| drop(headers.remove(*name)));
        }

        let is_private = is_tls || host.scope() == Some(Scope::Loopback);
        let mut usable = own.clone();
        usable.retain(|it| is_private && checked.is_in(&it.entry.requests));
        credential::swap(headers, &usable, &inspection.credentials).await.map_err(block)?;
        // Without a login, what is public can still be fetched.
        let no_login = credential::log_in(headers, &usable).await.err().or_else(|| {
            let unused = own.iter().find(|it| it.login.is_some() && usable.is_empty());
            unused.map(|it| RequestFault::NotLoggedIn(it.name.clone()))
        });
        // Any reply may hold what an earlier request carried.
        let mut scrubber = Scrubber::default();
        for credential in own {
            scrubber.secrets.extend(credential.secret().await.ok().cloned());
        }
        if !scrubber.secrets.is_empty() {
            reply::ask_for_readable(headers);
        }
        Ok(Passed { request, checked, scrubber, no_login })
    }
}

async fn read_operations(
    request: hyper::Request<Incoming>,
    checked: &mut Request,
) -> Result<Outgoing, Failure> {
    let (mut head, body) = request.into_parts();
    let unread =
        |_| Failure::BadRequest("A GraphQL request must be whole, and under 1 MiB.".into());
    let mut body =
        Limited::new(body, graphql::MAX_BODY_BYTES).collect().await.map_err(unread)?.to_bytes();
    // A server may take the operation from the URL instead.
    let is_plain =
        head.uri.query().is_none() && !head.headers.contains_key(header::CONTENT_ENCODING);
    if let Some((operations, written)) = graphql::read(&body).filter(|_| is_plain) {
        (checked.operations, body) = (operations, written.into());
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    head.headers.remove(header::TRANSFER_ENCODING);
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(hyper::Request::from_parts(head, Either::Right(body.into())))
}
