//! The sandbox from end to end, in real bubblewrap. As root, each test also runs as `nobody`.

mod approval;
mod audit;
mod command_line;
mod direct;
mod faults;
mod file_tools;
mod git;
mod hidden;
mod history;
mod history_random;
mod home;
mod independence;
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
