//! Finds, before each command and while it runs, the files that its view must hide and protect.

mod findings;
mod git_view;
mod index;
mod own_secrets;
mod places;
mod scanner;
mod secrets;
mod tracking;
mod watch;

pub use self::scanner::Scanner;
