//! A change to one of the user's files: shown as a diff, and made all at once.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::Context;
use shellvet_host::setup::read_text;
use similar::TextDiff;

const BOM: &str = "\u{feff}";

/// `None` is a file that doesn't exist.
pub struct Change {
    path: PathBuf,
    before: Option<String>,
    after: Option<String>,
}

impl Change {
    /// `edit` sees the text without its BOM and carriage returns, which are put back afterwards.
    pub fn new(
        path: PathBuf,
        edit: impl FnOnce(Option<&str>) -> anyhow::Result<Option<String>>,
    ) -> anyhow::Result<Self> {
        let before = match read_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("can't read {}", path.display()))?),
        };
        let saved = before.as_deref().unwrap_or_default();
        let clean = before.as_deref().map(clean);
        let edited = edit(clean.as_deref()).with_context(|| path.display().to_string())?;
        let bom = if saved.starts_with(BOM) { BOM } else { "" };
        let newline = if saved.contains("\r\n") { "\r\n" } else { "\n" };
        let after = if edited == clean {
            before.clone()
        } else {
            edited.map(|text| bom.to_owned() + &text.replace('\n', newline))
        };
        Ok(Self { path, before, after })
    }

    pub fn describe(&self, is_dry_run: bool) -> String {
        let path = self.path.display();
        let (would, did) = match (&self.before, &self.after) {
            (before, after) if before == after => return format!("{path} needs no change.\n"),
            (None, _) => ("Would create", "Created"),
            (_, None) => ("Would remove", "Removed"),
            _ => ("Would change", "Changed"),
        };
        let mut text = format!("{} {path}\n", if is_dry_run { would } else { did });
        if !self.path.ends_with(super::policy::SCHEMA_FILE) {
            let [old, new] =
                [&self.before, &self.after].map(|text| clean(text.as_deref().unwrap_or_default()));
            // No context: the neighbouring lines of a settings file may hold tokens.
            text += &TextDiff::from_lines(&old, &new).unified_diff().context_radius(0).to_string();
        }
        text
    }

    pub fn apply(&self) -> anyhow::Result<()> {
        match &self.after {
            after if *after == self.before => Ok(()),
            Some(text) => replace(&self.path, text),
            None => fs::remove_file(&self.path),
        }
        .with_context(|| format!("can't write {}", self.path.display()))
    }
}

fn clean(text: &str) -> String {
    text.trim_start_matches(BOM).replace("\r\n", "\n")
}

/// Keeps the file's owner and permissions, and a link that leads to it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(&path) {
        fchown(&file, Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
