//! What ssh needs to use the host's agent from the sandbox.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use shellvet_host::files::read_regular;
use tokio::io::copy_bidirectional;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::interface::Environment;
use crate::site::Site;
use crate::wire::{AGENT_SOCKET, PROXY_PORT, View};

/// Carries ssh through the proxy. It takes the host, the port and the proxy's port.
const TUNNEL: &str = r#"exec 3<>"/dev/tcp/127.0.0.1/$3" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\n\r\n' "$1" "$2" "$1" "$2" >&3
read -r _ status _ <&3
while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
[ "$status" = 200 ] || { echo "The sandbox's proxy refused $1:$2." >&2; exit 1; }
cat <&0 >&3 &
exec cat <&3
"#;

pub fn provide(site: &Site, view: &mut View, environment: &mut Environment) {
    let (home, run) = (&site.home, &site.folders.run);
    let known = read_regular(Path::new(home).join(".ssh/known_hosts"), 8 << 20);
    let config = format!(
        "BatchMode yes\nUserKnownHostsFile {run}/known_hosts\nUpdateHostKeys no\n\
         ProxyCommand bash {run}/ssh-tunnel '%h' %p {PROXY_PORT}\n"
    );
    let files = [
        ("known_hosts", known.unwrap_or_default()),
        ("ssh_config", config.into()),
        ("ssh-tunnel", TUNNEL.into()),
    ];
    view.files.extend(files.map(|(name, content)| (name.to_owned(), content)));
    let socket = format!("{}/{AGENT_SOCKET}", view.passing_cache.as_ref().unwrap_or(run));
    environment.insert("GIT_SSH_COMMAND".into(), format!("ssh -F {run}/ssh_config").into());
    environment.insert("SSH_AUTH_SOCK".into(), socket.clone().into());
    view.ssh_agent = Some(socket);
}

/// Joins each connection to `listener` to the socket `agent`.
pub async fn relay(listener: OwnedFd, agent: PathBuf) -> std::io::Result<()> {
    let listener = std::os::unix::net::UnixListener::from(listener);
    listener.set_nonblocking(true)?;
    let (listener, mut relays) = (UnixListener::from_std(listener)?, JoinSet::new());
    loop {
        let (mut inside, _) = listener.accept().await?;
        while relays.try_join_next().is_some() {}
        let agent = UnixStream::connect(agent.clone());
        relays.spawn(async move { copy_bidirectional(&mut inside, &mut agent.await?).await });
    }
}
