//! What the runner knows of a session's files: the latest view, and git's commits.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use shellvet_history::FileId;
use shellvet_host::lock;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::git::provenance::Judge;
use crate::git::{Authors, Changing};
use crate::guard::Guard;
use crate::plan::Plan;
use crate::scan::Scanner;
use crate::site::Site;
use crate::wire::{Answer, Question, View};

const SCAN_INTERVAL: Duration = Duration::from_millis(50);

/// Its methods that aren't `async` may block: a first scan can take seconds.
pub struct Workspace {
    pub plan: Arc<Plan>,
    site: Arc<Site>,
    /// Made at the first scan.
    scanner: Mutex<Option<Scanner>>,
    /// Each running command follows it.
    pub views: watch::Sender<Arc<View>>,
    /// Secrets that commands have made since the last scan.
    made: Mutex<Vec<FileId>>,
    /// Set from the first change to a git folder until nothing runs.
    changing: Mutex<Option<Changing>>,
    running: AtomicUsize,
    /// What is running has left something to do when it has all ended.
    is_unsettled: AtomicBool,
    is_scanning: AtomicBool,
    pub is_warm: Arc<AtomicBool>,
}

/// Something that can change the files is running. Dropping it may block.
pub struct Turn(pub Arc<Workspace>);

impl Workspace {
    pub fn new(site: Arc<Site>, plan: Plan, is_warm: Arc<AtomicBool>) -> Self {
        Self {
            plan: Arc::new(plan),
            site,
            scanner: Mutex::default(),
            views: watch::Sender::default(),
            made: Mutex::default(),
            changing: Mutex::default(),
            running: 0.into(),
            is_unsettled: false.into(),
            is_scanning: false.into(),
            is_warm,
        }
    }

    /// The view for the files as they are now.
    pub async fn view(self: &Arc<Self>) -> io::Result<Arc<View>> {
        let own = self.clone();
        Ok(spawn_blocking(move || own.scan(false, |_| ()).0).await?)
    }

    /// Goes on from what `earlier` knew of the secrets that commands have made.
    pub fn inherit(&self, earlier: &Self) {
        if let Some(scanner) = &*lock(&earlier.scanner) {
            *lock(&self.scanner) = Some(scanner.for_plan(&self.site, self.plan.clone()));
        }
    }

    /// The latest view, if there has been a scan.
    pub fn latest_view(&self) -> Option<Arc<View>> {
        Some(self.views.borrow().clone()).filter(|view| **view != View::default())
    }

    pub fn guard(&self, view: &View) -> Arc<Guard> {
        Arc::new(Guard::new(&self.plan.terms.bounds, view.pins.clone()))
    }

    pub fn take_turn(self: &Arc<Self>) -> Turn {
        self.running.fetch_add(1, Relaxed);
        Turn(self.clone())
    }

    /// Scans again and again while any command runs: saving a hidden file removes its mask.
    pub async fn keep_scanning(self: Arc<Self>) {
        let mut pause = SCAN_INTERVAL;
        // The runtime has one thread, so no command starts between the test and the store.
        let is_first = !self.is_scanning.swap(true, Relaxed);
        while is_first && self.is_scanning.load(Relaxed) {
            tokio::time::sleep(pause).await;
            let start = Instant::now();
            if self.views.is_closed() {
                return self.is_scanning.store(false, Relaxed);
            }
            let _ = self.view().await;
            pause = (start.elapsed() * 50).clamp(SCAN_INTERVAL, 20 * SCAN_INTERVAL);
        }
    }

    pub fn note_made(&self, secret: FileId) {
        lock(&self.made).push(secret);
        self.is_unsettled.store(true, Relaxed);
    }

    /// For any question but the person's.
    pub fn answer(&self, question: &Question) -> Answer {
        // Without git, nothing is ever found to be committed.
        let git = self.plan.git.as_deref().unwrap_or_default();
        let authors = self.authors(git, false);
        let top = self.plan.repository.as_ref().map(|repository| Path::new(&repository.top));
        let judge = Judge { authors: &authors, git, top, workspace: self.site.workspace.as_ref() };
        match question {
            Question::ChangeGit => {
                let mut changing = lock(&self.changing);
                *changing = changing.take().or_else(|| authors.begin().ok());
                self.is_unsettled.store(true, Relaxed);
                Answer { is_yes: changing.is_some(), ..Answer::default() }
            }
            Question::OnDisk(claims) => Answer { is_yes: true, provenance: judge.on_disk(claims) },
            Question::Checkout(claims) => {
                Answer { is_yes: true, provenance: judge.for_checkout(claims) }
            }
            Question::Approval { .. } => Answer::default(),
        }
    }

    /// Whether dropping a [`Turn`] now would block.
    pub fn is_unsettled(&self) -> bool {
        self.is_unsettled.load(Relaxed)
    }

    fn authors(&self, git: &str, is_idle: bool) -> Authors {
        let (_, (folders, is_complete)) = self.scan(is_idle, Scanner::git_folders);
        Authors::new(&self.site.state, git, folders, is_complete)
    }

    fn scan<T>(&self, is_idle: bool, then: impl FnOnce(&Scanner) -> T) -> (Arc<View>, T) {
        let mut scanner = lock(&self.scanner);
        let scanner = scanner.get_or_insert_with(|| Scanner::new(&self.site, self.plan.clone()));
        lock(&self.made).drain(..).for_each(|secret| scanner.note_made(secret));
        let view = scanner.scan(self.is_warm.load(Relaxed), is_idle);
        if **self.views.borrow() != view {
            self.views.send_replace(Arc::new(view));
        }
        (self.views.borrow().clone(), then(scanner))
    }
}

impl Drop for Turn {
    /// One command can leave another an open file, so only the last one settles anything.
    fn drop(&mut self) {
        let workspace = &self.0;
        if workspace.running.fetch_sub(1, Relaxed) > 1 || !workspace.is_unsettled() {
            return;
        }
        // A command that starts now and changes a git folder waits here, and then begins anew.
        let mut changing = lock(&workspace.changing);
        if workspace.running.load(Relaxed) == 0 && workspace.is_unsettled.swap(false, Relaxed) {
            let authors =
                workspace.authors(workspace.plan.git.as_deref().unwrap_or_default(), true);
            // If this fails, the next session finishes for us.
            let _ = changing.take().map(|changing| authors.finish(changing));
        }
    }
}
