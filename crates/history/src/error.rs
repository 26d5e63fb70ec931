//! Why the history did nothing.

use std::io;

use shellvet_host::protocol::{Failure, FailureCode};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    /// It would overwrite somebody's later work, or can't be whole. Nothing was touched.
    #[error("{0}")]
    Conflict(String),
    /// The workspace was put back.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(_) => FailureCode::NotFound,
            Error::Conflict(_) => FailureCode::Conflict,
            Error::Io(_) => FailureCode::Io,
        }
        .because(error)
    }
}
