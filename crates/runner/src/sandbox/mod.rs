//! The host's side of the sandbox: one bubblewrap for a session, and a view of it for each command.

mod bubblewrap;
mod environment;
mod git_view;
mod host_mounts;
mod index;
mod layout;
mod places;
mod process;
mod standings;
mod survey;
mod toolchains;
mod watch;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::{JoinHandle, spawn_blocking};

pub use self::bubblewrap::Keeper;
use self::bubblewrap::Supply;
pub use self::environment::Environment;
pub use self::layout::{Layout, Site};
pub use self::process::Process;
use self::survey::Surveyor;
use crate::channel::AsyncChannel;
use crate::kernel;
use crate::wire::{ToKeeper, View};

const LOOKING_INTERVAL: Duration = Duration::from_millis(50);

pub struct Sandbox {
    pub site: Arc<Site>,
    built: Mutex<Option<Built>>,
    /// Unix sockets that commands have made since the last survey.
    bound: std::sync::Mutex<Vec<u64>>,
    /// The last survey's view. Each running command follows it.
    views: Sender<Arc<View>>,
    is_looking: AtomicBool,
    is_warm: AtomicBool,
}

struct Built {
    layout: Arc<Layout>,
    keeper: Arc<Keeper>,
    environment: Environment,
    /// Away while it works, and until it is first needed.
    surveyor: Option<Surveyor>,
    /// The first one, while it reads what it needs to know.
    arriving: Option<JoinHandle<Surveyor>>,
    /// A supervisor that has built the last survey's view ahead of its call.
    spare: Option<AsyncChannel>,
}

/// What only some commands have in their view.
#[derive(Default)]
pub struct Extras {
    pub overlay: Option<String>,
    pub ssh_agent: bool,
    pub files: Vec<(String, Vec<u8>)>,
}

/// A supervisor that waits for its command.
pub struct Prepared {
    pub process: Process,
    pub layout: Arc<Layout>,
    pub view: Arc<View>,
    pub views: Receiver<Arc<View>>,
    pub environment: Environment,
}

impl Sandbox {
    /// Starts nothing yet.
    pub fn new(site: Site) -> Self {
        Self {
            site: Arc::new(site),
            built: Mutex::default(),
            bound: Default::default(),
            views: Sender::default(),
            is_looking: false.into(),
            is_warm: false.into(),
        }
    }

    /// Builds the sandbox now, and keeps a supervisor ready from then on.
    pub async fn warm(&self) -> io::Result<()> {
        self.is_warm.store(true, Relaxed);
        self.prepare(None).await?;
        // The first survey counted the folders, and the second starts watching them.
        if let Some(built) = &mut *self.built.lock().await {
            self.survey(built).await?;
        }
        self.prepare_ahead().await;
        Ok(())
    }

    /// Whether more calls are expected.
    pub fn is_warm(&self) -> bool {
        self.is_warm.load(Relaxed)
    }

    /// Lets bubblewrap start while the first call is decided. That call meets any failure again.
    pub async fn start_early(&self) {
        let _ = self.build(&mut *self.built.lock().await).await;
    }

    /// A supervisor whose view is right for the files as they are now.
    pub async fn prepare(&self, extras: Option<Extras>) -> io::Result<Prepared> {
        let mut slot = self.built.lock().await;
        let built = self.build(&mut slot).await?;
        let spare = built.spare.as_ref().filter(|spare| extras.is_none() && !spare.is_closed());
        let own_network = extras.as_ref().is_some_and(|extras| extras.overlay.is_some());
        // A new supervisor has work to do before it needs its view.
        let fresh = match spare {
            Some(_) => None,
            None => Some(built.keeper.request(ToKeeper::Spawn { own_network }).await?),
        };
        self.survey(built).await?;
        let views = self.views.subscribe();
        let mut view = views.borrow().clone();
        let spare = built.spare.take_if(|_| fresh.is_none());
        if let Some(extras) = extras {
            let own = Arc::make_mut(&mut view);
            (own.overlay, own.ssh_agent) = (extras.overlay, extras.ssh_agent);
            own.files.extend(extras.files);
        }
        let (layout, keeper, environment) =
            (built.layout.clone(), built.keeper.clone(), built.environment.clone());
        drop(slot);
        let channel = match (fresh, spare) {
            (Some(fresh), _) => show(fresh, &view).await,
            (None, Some(spare)) => spare,
            (None, None) => spawn(&keeper, &view).await?,
        };
        Ok(Prepared {
            process: Process::ready(channel, Some(keeper)).await?,
            layout,
            view,
            views,
            environment,
        })
    }

    /// Has the next command's supervisor built while nobody waits.
    pub async fn prepare_ahead(&self) {
        if let Some(built) = &mut *self.built.lock().await
            && built.spare.is_none()
            && self.is_warm()
        {
            let view = self.views.borrow().clone();
            built.spare = spawn(&built.keeper, &view).await.ok();
        }
    }

    /// Surveys again and again while any command runs: saving a hidden file removes its mask.
    pub async fn keep_looking(&self) {
        if self.is_looking.swap(true, Relaxed) {
            return;
        }
        let mut pause = LOOKING_INTERVAL;
        loop {
            tokio::time::sleep(pause).await;
            // Commands subscribe under this lock, so none can start unseen.
            let mut built = self.built.lock().await;
            if self.views.is_closed() {
                return self.is_looking.store(false, Relaxed);
            } else if let Some(built) = &mut *built {
                let start = Instant::now();
                let _ = self.survey(built).await;
                pause = (start.elapsed() * 50).clamp(LOOKING_INTERVAL, 20 * LOOKING_INTERVAL);
            }
        }
    }

    pub fn note_own_socket(&self, inode: u64) {
        self.bound.lock().unwrap_or_else(PoisonError::into_inner).push(inode);
    }

    pub async fn close(&self) {
        if let Some(built) = self.built.lock().await.take() {
            built.keeper.close().await;
        }
    }

    /// Starts bubblewrap again if it has died, or if a mounted folder has been replaced.
    async fn build<'a>(&self, slot: &'a mut Option<Built>) -> io::Result<&'a mut Built> {
        if let Some(built) = slot.take()
            && built.layout.is_current()
            && self.site.state.cache().exists()
            && built.keeper.is_alive().await
        {
            return Ok(slot.insert(built));
        }
        if kernel::version() < kernel::OLDEST {
            return Err(io::Error::other("it needs Linux 5.14 or later"));
        }
        let layout = Layout::of_writable(&self.site)?;
        // The rest is planned while bubblewrap starts.
        let early =
            host_mounts::are_all_steady().then(|| Keeper::start(&layout, Supply::WholeRoot));
        self.site.state.make_folders()?;
        let layout = Arc::new(layout.with_readable(&self.site));
        let (site, planned) = (self.site.clone(), layout.clone());
        let arriving = Some(spawn_blocking(move || Surveyor::new(&site, planned)));
        let keeper =
            Arc::new(early.unwrap_or_else(|| Keeper::start(&layout, Supply::OnlyPlanned))?);
        keeper.give(&layout.rules).await;
        let environment = environment::base(&layout.rules, &self.site.config.pass_env);
        Ok(slot.insert(Built {
            layout,
            keeper,
            environment,
            surveyor: None,
            arriving,
            spare: None,
        }))
    }

    /// On another thread, because a first walk can take seconds while other commands run.
    async fn survey(&self, built: &mut Built) -> io::Result<()> {
        if let Some(arriving) = built.arriving.take() {
            built.surveyor = Some(arriving.await?);
        }
        let is_warm = self.is_warm();
        let (surveyor, layout, site) =
            (built.surveyor.take(), built.layout.clone(), self.site.clone());
        let bound = std::mem::take(&mut *self.bound.lock().unwrap_or_else(PoisonError::into_inner));
        let (view, surveyor) = spawn_blocking(move || {
            let mut surveyor = surveyor.unwrap_or_else(|| Surveyor::new(&site, layout));
            surveyor.own_sockets.extend(bound);
            (surveyor.survey(is_warm), surveyor)
        })
        .await?;
        built.surveyor = Some(surveyor);
        if **self.views.borrow() != view {
            self.views.send_replace(Arc::new(view));
            built.spare = None;
        }
        Ok(())
    }
}

async fn spawn(keeper: &Keeper, view: &View) -> io::Result<AsyncChannel> {
    Ok(show(keeper.request(ToKeeper::Spawn { own_network: false }).await?, view).await)
}

async fn show(supervisor: AsyncChannel, view: &View) -> AsyncChannel {
    // If it has gone, waiting for it says why.
    let _ = supervisor.send(view, &[]).await;
    supervisor
}
