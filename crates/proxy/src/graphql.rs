//! What the body of a GraphQL request asks for.

use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};
use serde_json::Value;

pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;

/// `query`, or `mutation:NAME`, for each operation; and the body written anew, so that a server
/// can't read a repeated key another way. `None` if it is anything but one plain document.
pub(crate) fn read(body: &[u8]) -> Option<(Vec<String>, String)> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let is_known = |key: &String| ["query", "variables", "operationName"].contains(&key.as_str());
    let text = body.as_object().filter(|it| it.keys().all(is_known))?.get("query")?.as_str()?;
    // Parsers disagree on where such a string ends.
    if text.contains("\"\"\"") {
        return None;
    }
    let mut operations = Vec::new();
    for definition in parse_query::<&str>(text).ok()?.definitions {
        match definition {
            Definition::Fragment(_) => {}
            Definition::Operation(OperationDefinition::Subscription(_)) => return None,
            Definition::Operation(OperationDefinition::Mutation(mutation)) => {
                for selection in mutation.selection_set.items {
                    let Selection::Field(field) = selection else { return None };
                    operations.push(format!("mutation:{}", field.name));
                }
            }
            Definition::Operation(_) => operations.push("query".to_owned()),
        }
    }
    Some((operations, body.to_string()))
}
