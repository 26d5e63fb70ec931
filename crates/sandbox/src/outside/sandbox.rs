//! A session's sandbox. It is built when first needed, and again if what it mounts is replaced.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use shellvet_history::Disk;
use shellvet_host::files::random_name;
use shellvet_host::lock;
use shellvet_host::protocol::{BackendName, Capabilities};
use shellvet_policy::Owner;
use tokio::sync::Mutex;
use tokio::task::{JoinSet, spawn_blocking};

use super::command::{self, Confined};
use super::differences::{NO_PREVIEW, differences};
use super::keeper::Keeper;
use super::workspace::Workspace;
use super::{owners, ssh, trust};
use crate::channel::AsyncChannel;
use crate::guard::Guard;
use crate::interface::{
    Access, Backend, Editing, Environment, Error, Launch, Pending, Process, Scratchpad,
};
use crate::kernel;
use crate::layer::Layer;
use crate::plan::new_folders::Granted;
use crate::plan::{Plan, environment, private_home};
use crate::session_folder::{Lease, clear_if_ended};
use crate::site::Site;
use crate::wire::{Question, Sharing, ToKeeper, ToSupervisor, View};

/// The supervisor that most commands need, and that is built ahead.
const USUAL: ToKeeper = ToKeeper::Spawn { sharing: Sharing::All, has_terminal: false };

/// The back end for `site`.
pub fn open(site: Site) -> Box<dyn Backend> {
    let (built, latest, is_warm, lease) = Default::default();
    Box::new(Sandbox { site: Arc::new(site), built, latest, is_warm, lease })
}

struct Sandbox {
    site: Arc<Site>,
    built: Arc<Mutex<Option<Built>>>,
    /// The workspace of `built`, for those who can't wait for its lock.
    latest: std::sync::Mutex<Weak<Workspace>>,
    is_warm: Arc<AtomicBool>,
    /// With Landlock, from the first plan on.
    lease: std::sync::Mutex<Option<Lease>>,
}

struct Built {
    workspace: Arc<Workspace>,
    environment: Environment,
    /// A call has been granted a folder that the plan doesn't have.
    lacks_folder: bool,
    /// Started for the first command.
    keeper: Option<Arc<Keeper>>,
    /// The one before, until its scratchpad has been carried over.
    previous: Option<Arc<Keeper>>,
    /// A supervisor that has built this view ahead of its call.
    spare: Option<(AsyncChannel, Arc<View>)>,
}

impl Backend for Sandbox {
    fn capabilities(&self) -> Capabilities {
        let backend = self.site.backend;
        let differences = differences(backend).map(str::to_owned).collect();
        Capabilities { backend, previews: backend == BackendName::Bubblewrap, differences }
    }

    fn warm(&self) -> Pending<'_, Result<(), Error>> {
        Box::pin(async {
            self.is_warm.store(true, Relaxed);
            let mut slot = self.built.lock().await;
            let (built, keeper) = self.start(&mut slot, false).await?;
            // The first scan counts the folders, and the second starts watching them.
            built.workspace.view().await?;
            let view = built.workspace.view().await?;
            await_ready(&mut supervisor(&keeper, &view).await?, &keeper).await?;
            built.spare = Some((supervisor(&keeper, &view).await?, view));
            Ok(())
        })
    }

    fn spawn(&self, launch: Launch) -> Pending<'_, Result<Process, Error>> {
        Box::pin(self.launch(launch))
    }

    fn owner(&self, path: &str) -> Option<Owner> {
        let view = lock(&self.latest).upgrade().and_then(|workspace| workspace.latest_view());
        owners::owner_in(&self.site, view.as_deref(), path)
    }

    fn guard(&self) -> Pending<'_, Result<Arc<Guard>, Error>> {
        Box::pin(async {
            let workspace = self.plan(&mut *self.built.lock().await, false)?.workspace.clone();
            Ok(workspace.guard(&*workspace.view().await?))
        })
    }

    fn edit(&self) -> Pending<'_, Result<Editing, Error>> {
        Box::pin(async {
            let workspace = self.plan(&mut *self.built.lock().await, false)?.workspace.clone();
            let turn = workspace.take_turn();
            let begin = move || turn.0.answer(&Question::ChangeGit).is_yes.then_some(turn);
            let turn = spawn_blocking(begin).await.map_err(io::Error::from)?;
            let turn =
                turn.ok_or_else(|| io::Error::other("can't write to shellvet's state folder"))?;
            let guard = workspace.guard(&workspace.views.borrow());
            Ok(Editing { guard, _turn: Box::new(turn) })
        })
    }

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let keeper = self.built.lock().await.take().and_then(|built| built.keeper);
            // The keeper removes the session's files, once its commands have gone.
            let had_lease = lock(&self.lease).take().is_some();
            if let Some(keeper) = keeper {
                keeper.close().await;
            }
            if let Some(session) = self.site.folders.session.as_ref().filter(|_| had_lease) {
                clear_if_ended(session.as_ref());
            }
        })
    }
}

impl Sandbox {
    async fn launch(&self, mut launch: Launch) -> Result<Process, Error> {
        let is_preview = launch.access == Access::Preview;
        let is_landlock = self.site.backend == BackendName::Landlock;
        if is_preview && is_landlock {
            return Err(Error::NoPreview(NO_PREVIEW.to_owned()));
        }
        let sharing = match &launch.credentials {
            _ if is_preview => Sharing::Nothing,
            Some(_) => Sharing::OnlyNetwork,
            None => Sharing::All,
        };
        let mut slot = self.built.lock().await;
        let new_folders = Granted::prepare(&self.site, &launch.approved_paths)?;
        launch.approved_paths.extend(new_folders.0.iter().cloned());
        if let Some(built) = &mut *slot {
            built.lacks_folder |=
                !new_folders.0.iter().all(|it| built.workspace.plan.has_writable(it));
        }
        let (built, keeper) = self.start(&mut slot, is_preview).await?;
        let (workspace, mut environment) = (built.workspace.clone(), built.environment.clone());
        let wanted = ToKeeper::Spawn { sharing, has_terminal: launch.terminal.is_some() };
        let spare = built.spare.take_if(|_| wanted == USUAL && launch.trusted.is_none());
        drop(slot);

        // A new supervisor gets going during the scan.
        let new = if spare.is_none() { Some(keeper.request(wanted).await?) } else { None };
        let (turn, mut views) = (workspace.take_turn(), workspace.views.subscribe());
        workspace.view().await?;
        let view = views.borrow_and_update().clone();
        let new_layer = || Layer::new(&workspace.plan.layers, &self.site.workspace);
        let layer = is_preview
            .then(new_layer)
            .transpose()
            .map_err(|it| Error::NoPreview(it.to_string()))?;
        let agent =
            launch.credentials.as_mut().and_then(|credentials| credentials.ssh_agent.take());
        let mut channel = match spare {
            Some((spare, then)) if Arc::ptr_eq(&then, &view) && !spare.is_closed() => spare,
            _ => {
                let mut own = View {
                    layer: layer.as_ref().map(|layer| layer.id.clone()),
                    ..View::clone(&view)
                };
                if is_landlock && sharing != Sharing::All {
                    // Other commands could have left settings in the caches, and no mount covers them.
                    let mut terms = workspace.plan.terms.clone();
                    terms.folders.cache = format!("{}-{}", terms.scratchpad, random_name(4)?);
                    let moved = environment::base(&terms, &self.site).into_iter();
                    environment.extend(moved.filter(|(name, _)| name != "HOME"));
                    own.passing_cache = Some(terms.folders.cache);
                }
                agent.iter().for_each(|_| ssh::provide(&self.site, &mut own, &mut environment));
                if let Some(certificates) = &launch.trusted {
                    trust::provide(certificates, &self.site, &mut own, &mut environment);
                }
                match new {
                    Some(new) => with_view(new, &own).await,
                    None => supervisor(&keeper, &own).await?,
                }
            }
        };
        let mut fds = await_ready(&mut channel, &keeper).await?.into_iter();
        let path = workspace.plan.terms.scratchpad.clone();
        let scratchpad = fds.next().map(|folder| Scratchpad { disk: Disk::from(folder), path });
        let mut tasks = JoinSet::new();
        tasks.extend(fds.next().zip(agent).map(|(listener, agent)| ssh::relay(listener, agent)));

        // No earlier command may have a say in what is done with a secret.
        if launch.credentials.is_some()
            || private_home::means_real_home(&launch.paths_from_home, &workspace.plan.layout)
        {
            environment.insert("HOME".into(), self.site.home.clone().into());
        }
        if is_landlock && launch.access == Access::Read && sharing == Sharing::All {
            environment.extend(environment::for_read_only_caches(&workspace.plan.terms));
        }
        environment.append(&mut launch.environment);
        let guard = is_preview.then(|| workspace.guard(&view));
        let confined =
            Confined { turn, keeper, views, is_preview, _new_folders: new_folders, tasks };
        let process =
            command::start(channel, Launch { environment, ..launch }, Some(confined)).await?;
        tokio::spawn(workspace.keep_scanning());
        if self.is_warm.load(Relaxed) {
            tokio::spawn(prepare_ahead(self.built.clone()));
        }
        Ok(Process { scratchpad, layer, guard, ..process })
    }

    /// Plans again if a mounted folder has been replaced. Running commands keep their sandbox.
    fn plan<'a>(
        &self,
        slot: &'a mut Option<Built>,
        for_preview: bool,
    ) -> io::Result<&'a mut Built> {
        let mut lease = lock(&self.lease);
        if !lease.as_ref().is_some_and(Lease::is_intact) {
            *lease = Lease::take(&self.site.folders)?;
            slot.take_if(|_| lease.is_some());
        }
        let is_current =
            |built: &mut Built| !built.lacks_folder && built.workspace.plan.is_current(for_preview);
        if let Some(built) = slot.take_if(is_current) {
            return Ok(slot.insert(built));
        }
        let plan = Plan::make(&self.site)?;
        let environment = environment::base(&plan.terms, &self.site);
        let workspace = Arc::new(Workspace::new(self.site.clone(), plan, self.is_warm.clone()));
        slot.iter().for_each(|built| workspace.inherit(&built.workspace));
        *lock(&self.latest) = Arc::downgrade(&workspace);
        let previous = slot.take().and_then(|built| built.keeper.or(built.previous));
        Ok(slot.insert(Built {
            workspace,
            environment,
            lacks_folder: false,
            keeper: None,
            previous,
            spare: None,
        }))
    }

    /// Starts the keeper, unless it is running.
    async fn start<'a>(
        &self,
        slot: &'a mut Option<Built>,
        for_preview: bool,
    ) -> io::Result<(&'a mut Built, Arc<Keeper>)> {
        let built = self.plan(slot, for_preview)?;
        if let Some(keeper) = built.keeper.clone()
            && keeper.is_alive().await
        {
            return Ok((built, keeper));
        } else if kernel::version() < kernel::OLDEST {
            return Err(io::Error::other("it needs Linux 5.14 or later"));
        }
        let keeper =
            Arc::new(Keeper::start(&built.workspace.plan, built.previous.take().as_deref()).await?);
        (built.keeper, built.spare) = (Some(keeper.clone()), None);
        Ok((built, keeper))
    }
}

/// Has the next command's supervisor built while nobody waits.
async fn prepare_ahead(built: Arc<Mutex<Option<Built>>>) {
    if let Some(Built { workspace, keeper: Some(keeper), spare: spare @ None, .. }) =
        &mut *built.lock().await
    {
        let view = workspace.views.borrow().clone();
        *spare = supervisor(keeper, &view).await.ok().map(|channel| (channel, view));
    }
}

/// One of the usual kind.
async fn supervisor(keeper: &Keeper, view: &View) -> io::Result<AsyncChannel> {
    Ok(with_view(keeper.request(USUAL).await?, view).await)
}

async fn with_view(supervisor: AsyncChannel, view: &View) -> AsyncChannel {
    // If it has gone, waiting for it says why.
    let _ = supervisor.send(&ToSupervisor::View(view.clone()), &[]).await;
    supervisor
}

async fn await_ready(channel: &mut AsyncChannel, keeper: &Keeper) -> Result<Vec<OwnedFd>, Error> {
    match command::ready(channel).await? {
        Some(fds) => Ok(fds),
        None => Err(keeper.last_words().await.into()),
    }
}
