//! The wording of questions for a person, and that person's name.

use crate::report::visible;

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

/// The question about a host, or about one `request` to it.
pub fn about_host(host: &str, port: u16, request: Option<&str>) -> String {
    let host = visible(host);
    match request.map(visible) {
        Some(request) => format!("Let the running command send {request} to {host}:{port}?"),
        None => format!("Let the running command connect to {host}:{port}?"),
    }
}
