//! The policy engine for Python. `python/shellvet/_policy.py` is the only caller.
//!
//! Values cross as dicts in the shape of the protocol's JSON. Bad input is a `ValueError`.

use std::fmt::Display;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{Depythonizer, depythonize, pythonize};
use serde::de::{DeserializeOwned, Deserializer};
use serde_json::Value;
use shellvet_host::setup::{SetupError, read_config};
use shellvet_policy::Config;

/// A checked policy.
#[pyclass(frozen, module = "shellvet._native")]
struct Policy(shellvet_policy::Policy);

#[pymethods]
impl Policy {
    /// Reads a policy in JSON or TOML.
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        let is_json = text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let config = if is_json { Config::from_json(text) } else { Config::from_toml(text) };
        config.and_then(shellvet_policy::Policy::new).map(Self).map_err(invalid)
    }

    #[staticmethod]
    fn from_file(path: PathBuf) -> PyResult<Self> {
        let policy = shellvet_policy::Policy::new(read_config(&path).map_err(invalid)?);
        policy.map(Self).map_err(|cause| invalid(SetupError::Policy { path, cause }))
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(self.0.config()).map_err(invalid)
    }

    /// The decision on a call, with its spans in bytes.
    fn check<'py>(
        &self,
        call: &Bound<'py, PyAny>,
        context: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = call.py();
        let (call, context) = (read("call", call)?, read("context", context)?);
        let decision = py.detach(|| self.0.check(&call, &context)).map_err(invalid)?;
        Ok(pythonize(py, &decision)?)
    }
}

fn read<T: DeserializeOwned>(name: &str, value: &Bound<'_, PyAny>) -> PyResult<T> {
    // Read straight into `T`, any value would pass for a bool, and "no" would be true.
    let json: Value = depythonize(value)
        .or_else(|_| naming_place(name, &mut Depythonizer::from_object(value)))?;
    T::deserialize(&json).or_else(|_| naming_place(name, &json))
}

/// Tracking the place takes time, so only a value that fails is read this way.
#[cold]
fn naming_place<'a, T: DeserializeOwned>(name: &str, from: impl Deserializer<'a>) -> PyResult<T> {
    serde_path_to_error::deserialize(from).map_err(|error| invalid(format!("{name}.{error}")))
}

fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Policy>()
}
