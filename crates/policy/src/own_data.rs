//! Reads the data that is built in.

use serde::de::DeserializeOwned;

/// Uses the reader of policies, so that the wasm holds no second copy of it.
pub fn read_own_json<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).ok()
}
