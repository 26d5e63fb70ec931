//! The policy engine for JavaScript. `pkg/src/engine.ts` is the only caller.
//!
//! Input comes as JSON text, because `serde-wasm-bindgen` would skip an unknown field. A decision
//! goes back as objects, which is faster than text. Bad input is thrown as a plain string, which
//! lets the caller tell it from a trap.

mod utf16;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_wasm_bindgen::Serializer;
use shellvet_policy::{Call, Config};
use wasm_bindgen::prelude::{JsValue, wasm_bindgen};

/// It is smaller and faster than the default.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// A checked policy.
#[wasm_bindgen]
pub struct Policy(shellvet_policy::Policy);

#[wasm_bindgen]
impl Policy {
    /// Reads and checks a policy.
    #[wasm_bindgen(constructor)]
    pub fn new(json: &str) -> Result<Self, String> {
        // The default needs no checks, so their code is never compiled.
        if json == "{}" {
            return Ok(Self(shellvet_policy::Policy::default()));
        }
        let policy = Config::from_json(json).and_then(shellvet_policy::Policy::new);
        policy.map(Self).map_err(|error| error.to_string())
    }

    /// The JSON form of a policy that is written in TOML.
    #[wasm_bindgen(js_name = tomlToJson)]
    pub fn toml_to_json(text: &str) -> Result<String, String> {
        let value = Config::read_toml::<serde_json::Value>(text);
        value.map(|value| value.to_string()).map_err(|error| error.to_string())
    }

    /// The decision on a call, with its spans in UTF-16 units. The call's command may come apart
    /// from its JSON, which spares a long one from being escaped and read back.
    pub fn check(
        &self,
        call: &str,
        command: Option<String>,
        context: &str,
    ) -> Result<JsValue, String> {
        let mut call: Call = parse("call", call)?;
        call.command = command.or(call.command);
        let context = parse("context", context)?;
        let mut decision = self.0.check(&call, &context).map_err(|error| error.to_string())?;
        utf16::convert_spans(&mut decision, call.text());
        decision.serialize(&Serializer::json_compatible()).map_err(|error| error.to_string())
    }
}

fn parse<T: DeserializeOwned>(name: &str, json: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| format!("{name}.{error}"))
}
