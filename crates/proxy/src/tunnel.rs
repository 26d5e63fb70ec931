//! A connection to a host, which waits for its client.

use super::dial::Traffic;
use super::relay::End;
use super::{Failure, Proxy, Target};

/// A connection that passed the checks of its host. Only [`Self::join`] gives a client the use of it.
pub(crate) struct Tunnel {
    pub target: Target,
    pub server: End,
}

impl Tunnel {
    pub async fn open(proxy: &Proxy, target: Target) -> Result<Self, Failure> {
        let link = proxy.open(&target, Traffic::Tunnel).await?;
        let server = link.into_tunnel(&target).await.map_err(|cause| target.unreachable(cause))?;
        Ok(Self { target, server })
    }
}
