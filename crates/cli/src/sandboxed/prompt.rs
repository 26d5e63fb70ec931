//! The wording of questions for a person, and that person's name.

/// The question about protected paths that a running command has met.
pub fn about_paths(paths: &[String], reason: &str) -> String {
    format!(
        "The running command wants to change {}: {reason}. Let it, and files of that kind in the same folder?",
        crate::report::one_line(&paths.join(", "))
    )
}

/// How the audit log names whoever answers at the command line.
pub fn approver(says_yes: bool) -> String {
    let user = std::env::var("USER").unwrap_or_else(|_| "the user".to_owned());
    if says_yes { format!("{user} (--yes)") } else { user }
}
