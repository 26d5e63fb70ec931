//! The sandbox from end to end, on the real kernel. As root, each test also runs as `nobody`.
//!
//! CI runs them twice: on bubblewrap, and on Landlock where no namespace can be made.

mod approval;
mod audit;
mod command_line;
mod credentials;
mod direct;
mod faults;
mod file_tools;
mod git;
mod hidden;
mod history;
mod history_random;
mod home;
mod independence;
mod landlock;
mod named_sessions;
mod network;
mod packages;
mod paths;
mod preview;
mod processes;
mod protected;
mod scene;
mod serve;
mod shells;
mod sockets;
mod system_calls;
mod terminals;
mod tree;
